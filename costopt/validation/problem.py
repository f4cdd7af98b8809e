"""From a user's arguments to checked arrays. Every refusal of bad input happens here, early."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from costopt.columns.cells import Spelling
from costopt.columns.schema import Columns, Findings, learn_columns
from costopt.columns.table import Table, TableLike
from costopt.decisions.costs import (
    CostMatrix,
    Costs,
    CostTable,
    check_trade_off,
    is_matrix,
    read_costs,
)
from costopt.decisions.labels import Classes, as_list, read_labels
from costopt.decisions.scored import Scored, check_prevalence, class_shares, shares_at, thin
from costopt.errors import InputError, listing
from costopt.hints import Duration, Missing, Names, Parameters, PerRow, Plain, Positive
from costopt.validation import guards
from costopt.validation.folds import Folds, Splitter, make_folds, read_timeline

_SAMPLE_ROWS_PER_CLASS = 5000


@dataclass(frozen=True)
class DataOptions:
    """The arguments of `search` that say what the rows and columns are."""

    positive: Positive = None
    cv: Splitter = 5
    groups: PerRow | None = None
    timestamps: PerRow | None = None
    gap: Duration | None = None
    sample_weight: PerRow | None = None
    drop: Names = ()
    keep: Names = ()
    prevalence: float | None = None
    random_state: int | None = 0
    decimal: str | None = None
    date_order: str | None = None
    missing: Missing = ()

    @classmethod
    def among(cls, arguments: Parameters) -> "DataOptions":
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})


@dataclass(frozen=True)
class Problem:
    """All that is known before the search, except the features. A run folder stores this.

    `signature` says what each argument was, so that a resumed run can be compared with it.
    In `discrete` data many rows have the same features.
    """

    columns: Columns
    classes: Classes
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    folds: Folds
    costs: CostTable
    cost_values: np.ndarray
    cost_columns: dict[str, np.ndarray]
    prevalence: float | None
    findings: Findings
    signature: dict[str, Plain]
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
    def sample_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """A fixed sample of the reported rows, with weights, for a shipped model to score."""
        rows = self.folds.scored[self.folds.reported]
        sample, weights = thin(self.y[rows], self.weights[rows], _SAMPLE_ROWS_PER_CLASS)
        return rows[sample], weights

    def scored(self, logits: np.ndarray, positions: np.ndarray) -> Scored:
        """Attach labels to calibrated out-of-fold scores, at the given positions among them."""
        rows, first = self.folds.scored[positions], self.classes.first_event
        weights, groups = self.weights[rows], None if self.groups is None else self.groups[rows]
        weights = weights / weights.mean()
        return Scored(logits[positions], self.y[rows], weights, first, groups, rows=rows)

    def read_costs(self, table: Table | None, costs: CostTable) -> np.ndarray | None:
        """Return the rows' values of other costs, or None if that takes the user's table."""
        if table is None:
            if not set(costs.columns) <= self.cost_columns.keys():
                return None
            table = Table(pd.DataFrame(self.cost_columns, range(len(self.y))))
            table.has_index = False
        return resolve_costs(costs, table, self.y, self.classes)


def prepare(
    X: TableLike,
    y: PerRow,
    cost_matrix: CostMatrix,
    options: DataOptions,
    resumed: Problem | None = None,
) -> tuple[Problem, np.ndarray, Table]:
    """Return the problem, its feature matrix and the user's table.

    A `resumed` problem's columns are read as they were then, so that its signature can be compared.
    """
    spelling = Spelling.given(options.decimal, options.date_order, options.missing)
    table = Table(X, spelling, resumed.columns.spelling if resumed else None)
    if 0 in table.frame.shape:
        raise InputError(
            f"X is empty: {len(table)} rows and {len(table.names)} feature(s) "
            f"(shape={table.frame.shape}) while a minimum of 1 is required. Pass the data."
        )
    random_state = (
        secrets.randbelow(2**30) if options.random_state is None else options.random_state
    )
    groups, timestamps, sample_weight = options.groups, options.timestamps, options.sample_weight
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**31 - 1000:
        raise InputError(f"random_state (--seed) is {random_state!r}. Give a whole number from 0.")
    classes, codes = read_labels(
        table.per_row(y, "y"), options.positive, has_matrix=is_matrix(cost_matrix)
    )
    if not is_matrix(cost_matrix):
        guards.refuse_stray_labels(classes, codes, isinstance(cost_matrix, Costs))
    prevalence = check_prevalence(options.prevalence)
    weights, units = table.weights(sample_weight), table.groups(groups)
    timeline = read_timeline(table, timestamps, options.gap)
    folds = make_folds(options.cv, codes, classes, weights, units, timeline, int(random_state))
    shares = shares_at(class_shares(codes, weights, len(classes)), classes.first_event, prevalence)
    costs = read_costs(cost_matrix, classes, shares)
    cost_values = resolve_costs(costs, table, codes, classes)

    kept, dropped = _positions(table, options.keep, "keep"), _positions(table, options.drop, "drop")
    if both := kept & dropped:
        raise InputError(f"{table.names[both.pop()]!r} is in both drop and keep. Choose one.")
    roles = [name for name in (y, groups, timestamps, sample_weight) if isinstance(name, str)]
    unused = dropped | (_positions(table, roles, "its role") - kept)
    features = kept | _positions(table, costs.columns, "costs") if costs.columns else kept
    if resumed:
        columns, findings, matrix = resumed.columns, resumed.findings, _read_again(resumed, table)
    else:
        columns, matrix, findings = learn_columns(table, unused, features, units is not None)
        guards.refuse_oversampling(matrix, codes, classes, units)
        findings.separating = guards.separating_columns(matrix, columns, codes, classes.first_event)

    signature = {
        "X": fingerprint(matrix, [column.name for column in columns.used]),
        "y": fingerprint(np.argsort(classes.sorted_codes)[codes], sorted(map(str, classes.labels))),
        "cost_matrix": fingerprint(cost_values, costs.without_values()),
        "positive": classes.events,
        "cv": _describe_cv(options.cv, folds),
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
        columns,
        classes,
        codes,
        weights,
        units,
        folds,
        costs.without_values(),
        cost_values,
        {name: table.numbers(name, "costs") for name in costs.columns},
        prevalence,
        findings,
        signature,
        guards.is_discrete(matrix),
    )
    return problem, matrix, table


def _read_again(resumed: Problem, table: Table) -> np.ndarray:
    if changed := set(table.names) ^ set(resumed.columns.names):
        raise InputError(
            f"The folder holds a run that differs in the data (X): see {listing(sorted(changed))}. "
            "Repeat its arguments to resume it, or name a new folder."
        )
    return resumed.columns.encode(table)


def resolve_costs(costs: CostTable, table: Table, y: np.ndarray, classes: Classes) -> np.ndarray:
    """Return the training rows' costs, refusing any that only hindsight could supply."""

    def read(given: PerRow, role: str) -> np.ndarray:
        values = table.numbers(given, role)
        name = f"Column {given!r} ({role})" if isinstance(given, str) else role.capitalize()
        guards.refuse_telling_cost(values, y >= classes.first_event, name)
        return values

    values = costs.resolve(read)
    for offset in costs.corner_offsets():
        check_trade_off(values.mean(axis=0, keepdims=True) + offset, classes)
    return values


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return digest.hexdigest()[:16]


def _positions(table: Table, names: Names, role: str) -> set[int]:
    return {table.position(name, role) for name in as_list(names)}


def _describe_cv(cv: Splitter, folds: Folds) -> int | str:
    if isinstance(cv, Integral):
        return int(cv)
    # An unseeded splitter gives new folds each time; a resumed run then uses the stored ones.
    if getattr(cv, "random_state", 0) is None and "0x" not in repr(cv):
        return " ".join(repr(cv).split())
    return fingerprint(*(rows for split in folds.splits for rows in split))
