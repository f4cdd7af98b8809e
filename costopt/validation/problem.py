"""All that is known before the search."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.columns.learning import Findings
from costopt.columns.schema import Columns
from costopt.columns.table import Table
from costopt.decisions.costs import CostTable
from costopt.decisions.labels import Classes
from costopt.decisions.scored import Scored, class_shares, thin
from costopt.errors import InputError
from costopt.hints import Duration, Missing, Names, Parameters, PerRow, Plain, Positive
from costopt.validation import guards
from costopt.validation.cohort import Cohort
from costopt.validation.folds import Folds, Splitter

_SAMPLE_ROWS_PER_CLASS, _CODE_ROWS_PER_CLASS = 5000, 600


@dataclass(frozen=True)
class DataOptions:
    """The arguments of `search` that say what the rows and columns are.

    `score` names the only column to use, which `from_scores` takes as it is.
    """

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
    text: Names = ()
    monotone: Mapping[str, int] | None = None
    against: PerRow | None = None
    score: str | None = None

    @classmethod
    def among(cls, arguments: Parameters) -> "DataOptions":
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})


@dataclass(frozen=True)
class Problem:
    """All that is known before the search, except the features. A run folder stores this.

    `signature` says what each argument was, so that a resumed run can be compared with it.
    In `discrete` data many rows have the same features.

    A member's share in the blend's prior falls by `merit` percent for each percent that its loss
    exceeds the best. Where classes nearly separate, so few rows are in doubt that the prior decides
    the blend. It is stored so that a run's blend stays what it was.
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
    monotone: dict[str, int]
    against: tuple[str, np.ndarray] | None
    cohort: Cohort | None
    merit: float = 8.0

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

    @cached_property
    def code_rows(self) -> np.ndarray:
        """A smaller sample of them, in order, for scoring as if their codes were new."""
        rows = self.folds.scored[self.folds.reported]
        return rows[thin(self.y[rows], self.weights[rows], _CODE_ROWS_PER_CLASS)[0]]

    def scored(self, logits: np.ndarray, positions: np.ndarray) -> Scored:
        """Attach labels to calibrated out-of-fold scores, at the given positions among them."""
        rows, first = self.folds.scored[positions], self.classes.first_event
        weights, groups = self.weights[rows], None if self.groups is None else self.groups[rows]
        weights, periods = weights / weights.mean(), self.folds.periods(rows, self.y[rows] >= first)
        return Scored(
            logits[positions], self.y[rows], weights, first, groups, rows=rows, periods=periods
        )

    def read_costs(self, table: Table | None, costs: CostTable) -> np.ndarray | None:
        """Return the rows' values of other costs, or None if that takes the user's table."""
        if table is None:
            if not set(costs.columns) <= self.cost_columns.keys():
                return None
            table = Table(pd.DataFrame(self.cost_columns, range(len(self.y))))
            table.has_index = False
        return resolve_costs(costs, table, self.y, self.classes)


def resolve_costs(costs: CostTable, table: Table, y: np.ndarray, classes: Classes) -> np.ndarray:
    """Return the training rows' costs, refusing any that only hindsight could supply."""

    def read(given: PerRow, role: str) -> np.ndarray:
        values = table.numbers(given, role)
        name = f"Column {given!r} ({role})" if isinstance(given, str) else role.capitalize()
        guards.refuse_telling_cost(values, y >= classes.first_event, name)
        return values

    values = costs.resolve(read)
    costs.check(values, classes)
    return values


def read_rival(table: Table, against: PerRow, classes: int) -> tuple[str, np.ndarray]:
    """Return the name and the values of a score, or of a rule's decisions."""
    if classes > 2:
        raise InputError(
            "against= (--against) takes a score of two classes. For more, pass a model to evaluate."
        )
    if hasattr(against, "predict_proba"):
        raise InputError(
            "against is a model. Here it takes scores: pass its predict_proba(X)[:, 1]."
        )
    scores = table.numbers(against, "against", is_flag=True)
    name = against if isinstance(against, str) else getattr(against, "name", None)
    return name if isinstance(name, str) else "the score in use", scores


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return digest.hexdigest()[:16]
