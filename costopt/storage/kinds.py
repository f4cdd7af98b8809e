"""The file format: each kind of record, the class that it opens as, and its keys.

The strings are the format. Keys are matched to a class's fields by position, so classes and fields
can be renamed or moved freely. Changing a string, or what it means, takes a migration.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from costopt.chain import assembly, links
from costopt.columns import cells, dates, features, learning, levels, numbers, profile, schema, text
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
from costopt.validation import cohort, folds, problem
from costopt.views import derived, encoding, rates, words


@dataclass(frozen=True)
class StoredTable:
    """A DataFrame's columns by name, the first being its index."""

    columns: dict[str, np.ndarray | list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "StoredTable":
        columns = frame.reset_index().items()
        return cls(
            {name: x.to_numpy() if x.dtype.kind in "bif" else x.tolist() for name, x in columns}
        )

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns).set_index(next(iter(self.columns)))


@dataclass(frozen=True)
class ModelFile:
    """`check_logits` are the scores of the chain's check rows."""

    versions: dict[str, str]
    chain: links.Chain
    bins: list[scored.Binned]
    performance: StoredTable
    front: StoredTable | None
    regret: float | None
    check_logits: np.ndarray


class Kind:
    def __init__(self, build: type, keys: str) -> None:
        self.build, self.keys = build, keys.split()


KINDS = {
    "model": Kind(ModelFile, "versions chain held_out performance front regret check_logits"),
    "table": Kind(StoredTable, "columns"),
    "cohort": Kind(cohort.Cohort, "index skipped predictors"),
    "trial": Kind(
        assembly.Kept,
        "number objective opening recipe predictor logits own_logits new_level_logits",
    ),
    "problem": Kind(
        problem.Problem,
        "columns classes y weights groups folds costs cost_values cost_columns prevalence "
        "findings signature discrete monotone against cohort merit",
    ),
    "findings": Kind(
        learning.Findings, "constant identifiers separating beyond_limits grouped_by codes"
    ),
    "folds": Kind(folds.Folds, "splits forward order"),
    "chain": Kind(links.Chain, "columns members calibration policy"),
    "members": Kind(links.Members, "predictors recipe check_rows"),
    "calibration": Kind(links.Calibration, "classes slopes intercept shares prevalence"),
    "policy": Kind(links.Policy, "costs cut limits confidence"),
    "classes": Kind(labels.Classes, "labels first_event"),
    "costs": Kind(costs.CostTable, "cells assumed actions"),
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
    "sparse_linear": Kind(additive.SparseLinear, "weights means intercept"),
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
