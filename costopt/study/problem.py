"""From a user's arguments to checked arrays. Every refusal of bad input happens here, early."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from costopt.decisions.costs import Costs, CostTable, check_trade_off, is_matrix, read_costs
from costopt.decisions.labels import Classes, read_labels
from costopt.decisions.scored import Scored, check_prevalence, class_shares, shares_at, thin
from costopt.errors import InputError
from costopt.learners.fitting import Dataset
from costopt.models.scorer import synthetic_rows
from costopt.tables import checks
from costopt.tables.folds import Folds, make_folds, read_timeline
from costopt.tables.rows import Table
from costopt.tables.schema import Schema, learn_schema

_PROBE_ROWS_PER_CLASS = 5000


@dataclass(frozen=True)
class Problem:
    """All that is known before the search, except the features. A run folder stores this.

    `signature` says what each argument was, so that a resumed run can be compared with it.
    In `discrete` data many rows have the same features.
    """

    schema: Schema
    classes: Classes
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    folds: Folds
    costs: CostTable
    cost_values: np.ndarray
    cost_columns: dict[str, np.ndarray]
    prevalence: float | None
    findings: dict[str, list[str]]
    check_rows: np.ndarray
    signature: dict[str, Any]
    discrete: bool

    @property
    def seed(self) -> int:
        return int(self.signature["random_state"])

    @cached_property
    def shares(self) -> np.ndarray:
        """Class frequencies among the rows that calibration is fitted on."""
        rows = self.folds.scored
        return class_shares(self.y[rows], self.weights[rows], len(self.classes))

    @cached_property
    def imbalance_ratio(self) -> float:
        events = self.weights @ (self.y >= self.classes.first_event)
        return float((self.weights.sum() - events) / events)

    @cached_property
    def probe_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """A fixed sample of the reported rows, with weights, for a shipped model to score."""
        rows = self.folds.scored[self.folds.reported]
        sample, weights = thin(self.y[rows], self.weights[rows], _PROBE_ROWS_PER_CLASS)
        return rows[sample], weights

    def scored(self, logits: np.ndarray, prevalence: float | None, positions: np.ndarray) -> Scored:
        """Attach labels to calibrated out-of-fold scores, at the given positions among them."""
        rows = self.folds.scored[positions]
        weights, groups = self.weights[rows], None if self.groups is None else self.groups[rows]
        scored = Scored(
            logits[positions],
            self.y[rows],
            weights / weights.mean(),
            self.classes.first_event,
            groups,
        )
        return scored.moved(self.shares, prevalence)

    def dataset(self, matrix: np.ndarray) -> Dataset:
        levels, first_event = self.schema.levels, self.classes.first_event
        return Dataset(
            matrix,
            self.y,
            self.weights,
            self.groups,
            levels,
            self.cost_values,
            first_event,
            self.folds,
        )


def prepare(
    X: Any,
    y: Any,
    cost_matrix: Any = None,
    *,
    positive: Any = None,
    cv: Any = 5,
    groups: Any = None,
    timestamps: Any = None,
    gap: Any = None,
    sample_weight: Any = None,
    drop: Iterable[Any] = (),
    keep: Iterable[Any] = (),
    prevalence: float | None = None,
    random_state: int | None = 0,
) -> tuple[Problem, np.ndarray, Table]:
    """Return the problem, its feature matrix and the user's table."""
    table = Table(X)
    if 0 in table.frame.shape:
        raise InputError(
            f"X is empty: {len(table)} rows and {len(table.names)} feature(s) "
            f"(shape={table.frame.shape}) while a minimum of 1 is required. Pass the data."
        )
    random_state = secrets.randbelow(2**30) if random_state is None else random_state
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**31 - 1000:
        raise InputError(f"random_state (--seed) is {random_state!r}. Give a whole number from 0.")
    classes, codes = read_labels(table.per_row(y, "y"), positive, has_matrix=is_matrix(cost_matrix))
    if not is_matrix(cost_matrix):
        checks.refuse_stray_labels(classes, codes, isinstance(cost_matrix, Costs))
    prevalence = check_prevalence(prevalence)
    weights, units = table.weights(sample_weight), table.groups(groups)
    timeline = read_timeline(table, timestamps, gap)
    folds = make_folds(cv, codes, classes, weights, units, timeline, int(random_state))
    shares = shares_at(class_shares(codes, weights, len(classes)), classes.first_event, prevalence)
    costs = read_costs(cost_matrix, classes, shares)
    cost_values = resolve_costs(costs, table, codes, classes)

    kept, dropped = _positions(table, keep, "keep"), _positions(table, drop, "drop")
    if both := kept & dropped:
        raise InputError(f"{table.names[both.pop()]!r} is in both drop and keep. Choose one.")
    roles = [name for name in (y, groups, timestamps, sample_weight) if isinstance(name, str)]
    unused = dropped | (_positions(table, roles, "its role") - kept)
    features = kept | _positions(table, costs.columns, "costs") if costs.columns else kept
    schema, matrix, left_out = learn_schema(table, unused, features, units is not None)
    checks.refuse_oversampling(matrix, codes, classes, units)
    separating = checks.separating_columns(matrix, schema, codes, classes.first_event)

    signature = {
        "X": fingerprint(matrix, [column.name for column in schema.columns]),
        "y": fingerprint(np.argsort(classes.sorted_codes)[codes], sorted(map(str, classes.labels))),
        "cost_matrix": fingerprint(cost_values, costs.without_values()),
        "positive": classes.events,
        "cv": _describe_cv(cv, folds),
        "groups": None if units is None else fingerprint(units),
        "timestamps": timeline and fingerprint(timeline.times),
        "gap": timeline and timeline.gap,
        "sample_weight": None if sample_weight is None else fingerprint(weights),
        "drop": [table.names[position] for position in sorted(dropped)],
        "keep": [table.names[position] for position in sorted(kept)],
        "prevalence": prevalence,
        "random_state": int(random_state),
    }
    problem = Problem(
        schema,
        classes,
        codes,
        weights,
        units,
        folds,
        costs.without_values(),
        cost_values,
        {name: table.numbers(name, "costs") for name in costs.columns},
        prevalence,
        vars(left_out) | {"separating": separating},
        synthetic_rows(matrix, schema.levels),
        signature,
        checks.is_discrete(matrix),
    )
    return problem, matrix, table


def resolve_costs(costs: CostTable, table: Table, y: np.ndarray, classes: Classes) -> np.ndarray:
    """Return the training rows' costs, refusing any that only hindsight could supply."""

    def read(given: Any, role: str) -> np.ndarray:
        values = table.numbers(given, role)
        name = f"Column {given!r} ({role})" if isinstance(given, str) else role.capitalize()
        checks.refuse_telling_cost(values, y >= classes.first_event, name)
        return values

    values = costs.resolve(read)
    for offset in costs.corner_offsets():
        check_trade_off(values.mean(axis=0, keepdims=True) + offset, classes)
    return values


def fingerprint(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return digest.hexdigest()[:16]


def _positions(table: Table, names: Any, role: str) -> set[int]:
    names = names if pd.api.types.is_list_like(names) else [] if names is None else [names]
    return {table.position(name, role) for name in names}


def _describe_cv(cv: Any, folds: Folds) -> Any:
    if isinstance(cv, Integral):
        return int(cv)
    # An unseeded splitter gives new folds each time; a resumed run then uses the stored ones.
    if getattr(cv, "random_state", 0) is None and "0x" not in repr(cv):
        return " ".join(repr(cv).split())
    return fingerprint(*(rows for split in folds.splits for rows in split))
