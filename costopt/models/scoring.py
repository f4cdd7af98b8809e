"""Applying a chain to a user's rows: reading, checking, weighing and deciding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np
import pandas as pd

from costopt.chain.links import Chain, Policy
from costopt.columns.cells import Spelling
from costopt.columns.changes import FEWEST_ROWS
from costopt.columns.features import Features
from costopt.columns.table import Table, TableLike
from costopt.decisions.capacity import Capacity, decide_within, read_capacity
from costopt.decisions.labels import Classes
from costopt.decisions.rule import Choices, probabilities_of
from costopt.errors import InputError
from costopt.hints import Missing, PerRow
from costopt.models.checking import Checker


class Reading(TypedDict, total=False):
    """How to read doubtful text, as in `search`. By default it is read as in training."""

    decimal: str | None
    date_order: str | None
    missing: Missing


@dataclass(frozen=True)
class Scorer:
    chain: Chain

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.chain)

    def read(self, X: TableLike, check: bool, reading: Reading) -> tuple[Table, Features]:
        columns = self.chain.columns
        if len(columns.used) == 1 and _is_one_column(X):
            X = pd.DataFrame(
                {columns.used[0].name: X if isinstance(X, pd.Series) else np.asarray(X)}
            )
        table = columns.table(X, Spelling.given(**reading))
        features = columns.encode(table)
        if check and len(features) >= FEWEST_ROWS:
            self.checker.refuse_changes(table, features)
        return table, features

    def weigh(self, policy: Policy, table: Table, logits: np.ndarray) -> Choices:
        first_event = self.chain.calibration.classes.first_event
        return Choices.weigh(
            probabilities_of(logits), policy.costs.resolve(table.numbers), first_event
        )

    def decisions(self, policy: Policy) -> Classes:
        return policy.costs.decisions(self.chain.calibration.classes)

    def rule(
        self, policy: Policy, capacity: Capacity, periods: pd.Series | None
    ) -> Callable[[Choices], np.ndarray]:
        """Return what turns weighed rows into the codes of their decisions."""
        places = read_capacity(capacity, self.decisions(policy))
        codes = None if periods is None else _period_codes(periods, capacity)
        return lambda choices: decide_within(choices, policy.cut, places, codes)


def periods_of(table: Table, per: PerRow | None) -> pd.Series | None:
    return None if per is None else table.per_row(per, "per")


def _period_codes(periods: pd.Series, capacity: Capacity) -> np.ndarray | None:
    if capacity is None:
        raise InputError("per= (--per) says what capacity= (--capacity) counts in. Give both.")
    distinct = pd.Series(periods.unique()[:200]).astype("str")
    if len(distinct) > 24 and distinct.str.contains(r"\d:(?!00|30)\d\d").any():
        raise InputError(
            f"per is {periods.name!r}, which holds times of day, so nearly every row would be a "
            "period of its own. Give the day, or the shift, of each row."
        )
    return Table(periods.to_frame("per")).groups("per")


def _is_one_column(X: object) -> bool:
    """A model of one column, such as an existing score, takes that column's values alone."""
    if isinstance(X, list | tuple):
        return len(X) == 0 or (np.ndim(X[0]) == 0 and not isinstance(X[0], Mapping))
    return len(getattr(X, "shape", ())) == 1
