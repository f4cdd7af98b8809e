"""The file format: each kind of record, the class that it opens as, and its keys.

The strings are the format. Keys are matched to a class's fields by position, so classes and fields
can be renamed or moved freely. Changing a string, or what it means, takes a migration.
"""

from dataclasses import dataclass

import numpy as np

from costopt.chain import assembly, links
from costopt.columns import cells, dates, features, levels, numbers, profile, schema, text
from costopt.decisions import costs, labels, scored
from costopt.learners import (
    additive,
    boosters,
    committees,
    composite,
    estimators,
    forests,
    kernels,
    networks,
    trees,
)
from costopt.validation import folds, problem
from costopt.views import derived, encoding, rates, words


@dataclass(frozen=True)
class ModelFile:
    """`figures` has a row for each of `metrics`; `check_logits` are the check rows' scores."""

    versions: dict[str, str]
    chain: links.Chain
    bins: list[scored.Binned]
    metrics: list[str]
    figures: np.ndarray
    regret: float | None
    check_logits: np.ndarray


class Kind:
    def __init__(self, build: type, keys: str) -> None:
        self.build, self.keys = build, keys.split()


KINDS = {
    "model": Kind(ModelFile, "versions chain held_out metrics figures regret check_logits"),
    "trial": Kind(
        assembly.Kept,
        "number objective opening recipe predictor logits own_logits new_level_logits",
    ),
    "problem": Kind(
        problem.Problem,
        "columns classes y weights groups folds costs cost_values cost_columns prevalence "
        "findings signature discrete monotone",
    ),
    "findings": Kind(
        schema.Findings, "constant identifiers separating beyond_limits grouped_by codes"
    ),
    "folds": Kind(folds.Folds, "splits forward order"),
    "chain": Kind(links.Chain, "columns members calibration policy"),
    "members": Kind(links.Members, "predictors recipe check_rows"),
    "calibration": Kind(links.Calibration, "classes slopes intercept shares prevalence"),
    "policy": Kind(links.Policy, "costs cut limits confidence"),
    "classes": Kind(labels.Classes, "labels first_event"),
    "costs": Kind(costs.CostTable, "cells assumed"),
    "between": Kind(costs.Between, "low high"),
    "binned": Kind(scored.Binned, "logits y counts weights first_event design_effect periods"),
    "columns": Kind(schema.Columns, "used names spelling"),
    "spelling": Kind(cells.Spelling, "decimal date_order missing grouped"),
    "number_column": Kind(numbers.NumberColumn, "name origin decimal unit profile"),
    "date_column": Kind(dates.DateColumn, "name parts order zone offsets last_year window profile"),
    "category_column": Kind(
        levels.CategoryColumn, "name levels hashes case_matters gaps_were_text profile"
    ),
    "text_column": Kind(text.TextColumn, "name terms shares has_pieces profile"),
    "features": Kind(features.Features, "values dates texts"),
    "derived": Kind(derived.Derived, "kept origins stages contrasts usual rates sources"),
    "lookup": Kind(rates.Lookup, "crosses keys values"),
    "words": Kind(words.Words, "texts flagged edges scale plain_features"),
    "viewed": Kind(composite.Viewed, "view inner"),
    "sparse_linear": Kind(additive.SparseLinear, "weights intercept"),
    "profile": Kind(profile.Profile, "missing quantiles sizes values shares gaps_with"),
    "curve": Kind(encoding.Curve, "knots values"),
    "encoder": Kind(encoding.Encoder, "curves"),
    "tree_view": Kind(encoding.TreeView, "sources levels"),
    "sum": Kind(composite.Sum, "parts weights"),
    "screened": Kind(composite.Screened, "features inner"),
    "additive": Kind(additive.Additive, "curves intercept"),
    "lightgbm": Kind(boosters.LightGBMTrees, "text view offset"),
    "xgboost": Kind(boosters.XGBoostTrees, "ubjson view offset"),
    "network": Kind(networks.Network, "encoder weights biases activation"),
    "trees": Kind(
        trees.Trees, "starts children features thresholds missing_goes_left values width"
    ),
    "forest": Kind(forests.Forest, "trees view smoothing"),
    "committees": Kind(committees.Committees, "encoder trees sizes boosted smoothing"),
    "kernel_machine": Kind(
        kernels.KernelMachine, "encoder vectors weights intercepts kernel gamma degree coef0"
    ),
    "wrapped": Kind(estimators.Wrapped, "encoder estimator smoothing"),
}
KIND_OF = {kind.build: name for name, kind in KINDS.items()}
