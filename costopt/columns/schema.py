"""How a table becomes a matrix of numbers, learnt once and applied to every later table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from costopt.columns.cells import Spelling
from costopt.columns.dates import DateColumn
from costopt.columns.features import Features
from costopt.columns.kinds import Column, Values
from costopt.columns.levels import CategoryColumn
from costopt.columns.numbers import NumberColumn
from costopt.columns.table import Table, TableLike, are_names
from costopt.columns.text import TextColumn
from costopt.errors import InputError, listing
from costopt.hints import Plain

_STRETCH_ROWS = 2000


@dataclass(frozen=True)
class Columns:
    """`names` lists every column of the training table; `used` those that the model reads."""

    used: list[Column]
    names: list[str]
    spelling: Spelling

    @cached_property
    def levels(self) -> np.ndarray:
        """Each feature's number of levels, 0 for a quantity."""
        return np.array([levels for column in self.used for _, levels in column.features])

    @cached_property
    def owners(self) -> np.ndarray:
        """Each feature's position in `used`."""
        return np.repeat(np.arange(len(self.used)), [len(c.features) for c in self.used])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each column's first feature."""
        return np.unique(self.owners, return_index=True)[1]

    @cached_property
    def origins(self) -> np.ndarray:
        """What each feature has had subtracted."""
        return np.array([getattr(column, "origin", 0.0) for column in self.used])[self.owners]

    @cached_property
    def has_names(self) -> bool:
        return are_names(self.names)

    def table(self, X: TableLike, options: Spelling | None = None) -> Table:
        """Match X to the training columns: by name, or by position if either side has none."""
        table = Table(X, options, self.spelling)
        numbered = set(table.names) == set(self.names) and table.has_index
        if numbered and self.has_names and isinstance(table.frame.columns, pd.RangeIndex):
            raise InputError(
                f"The model's columns are named {listing(self.names, 4)}, and this table's are "
                "numbered from 0, which could be their names or their places. Pass the columns in "
                "training's order with their names, or as an array."
            )
        subset = not self.has_names and {c.name for c in self.used} <= set(table.names)
        if not (numbered or (table.has_names and (self.has_names or subset))):
            if len(table.names) != len(self.names):
                raise InputError(
                    f"X has {len(table.names)} features, but the model is expecting "
                    f"{len(self.names)} features as input. Pass the columns it was trained with."
                )
            table.rename(self.names)
        absent = [column.name for column in self.used if not self._present(column.name, table)]
        if absent:
            raise InputError(
                f"The table lacks columns that the model needs: {listing(absent)}. "
                "Add them; where a value is unknown the cell may be empty."
            )
        # A code such as 250.83 says nothing about the decimal mark.
        measured = [c.name for c in self.used if isinstance(c, NumberColumn | DateColumn)]
        table.context.measured = [table.position(name, "the model") for name in measured]
        return table

    def _present(self, name: str, table: Table) -> bool:
        """A name in another case will do, unless that was a column of its own in training."""
        position = table.find(name)
        if position is None:
            return False
        found = table.names[position]
        return not table.by_name or found == name or found not in self.names

    def encode(self, table: Table) -> Features:
        read = (column.read(table.column(column.name), table.context) for column in self.used)
        return self._assembled(read, len(table))

    def draw(self, rows: int, seed: int) -> Features:
        """Return made-up rows, whose columns are each spread as in training."""
        random = np.random.default_rng(seed)
        drawn = (
            (c if isinstance(c, TextColumn) else c.profile).draw(rows, random) for c in self.used
        )
        return self._assembled(drawn, rows)

    def mixed(self, features: Features, other: Features, positions: np.ndarray) -> Features:
        """Return `features` with the columns at these positions taken from `other`."""
        values = np.where(np.isin(self.owners, positions), other.values, features.values)
        dates = np.where(
            np.isin(self.positions(DateColumn), positions), other.dates, features.dates
        )
        texts = [
            (other if at in positions else features).texts[n]
            for n, at in enumerate(self.positions(TextColumn))
        ]
        return Features(values, dates, texts)

    def with_value(self, features: Features, position: int, value: float) -> Features:
        """Return `features` with one value, or level's code, in every row of a column."""
        values, dates = features.values.copy(), features.dates.copy()
        values[:, self.owners == position] = encoded(self.used[position], np.array([value]), [], [])
        dates[:, np.equal(self.positions(DateColumn), position)] = value
        return replace(features, values=values, dates=dates)

    def without(self, name: str, features: Features) -> tuple["Columns", Features]:
        """Leave out a column that is neither a date nor text."""
        kept = np.array([column.name != name for column in self.used])[self.owners]
        used = [column for column in self.used if column.name != name]
        return replace(self, used=used), replace(features, values=features.values[:, kept])

    def positions(self, kind: type) -> list[int]:
        return self._by_kind.get(kind, [])

    @cached_property
    def _by_kind(self) -> dict[type, list[int]]:
        kinds = [type(column) for column in self.used]
        return {kind: [n for n, found in enumerate(kinds) if found is kind] for kind in set(kinds)}

    def _assembled(self, read: Iterable[Values], rows: int) -> Features:
        by_feature = np.empty((len(self.levels), rows), dtype=np.float32)
        dates: list[np.ndarray] = []
        texts: list[sparse.csr_array] = []
        for column, start, found in zip(self.used, self.starts, read, strict=True):
            block = encoded(column, found, dates, texts)
            by_feature[start : start + block.shape[1]] = block.T
        return Features(by_row(by_feature), np.reshape(dates, (len(dates), rows)).T, texts)


def by_row(by_feature: np.ndarray) -> np.ndarray:
    """Transpose in stretches that fit the processor's cache, which is several times as fast."""
    values = np.empty(by_feature.shape[::-1], np.float32)
    for start in range(0, len(values), _STRETCH_ROWS):
        values[start : start + _STRETCH_ROWS] = by_feature[:, start : start + _STRETCH_ROWS].T
    return values


def encoded(
    column: Column, found: Plain, dates: list[np.ndarray], texts: list[sparse.csr_array]
) -> np.ndarray:
    """Return a column's plain features, and add what only views read to `dates` or `texts`."""
    if isinstance(column, DateColumn):
        dates.append(found)
    elif isinstance(column, TextColumn):
        texts.append(found.weights)
    return column.encode(found)


def is_empty(column: Column, values: np.ndarray) -> np.ndarray:
    """Mark the empty cells among the first features of a column that had some in training."""
    if isinstance(column, CategoryColumn) and "" in column.levels:
        return values == column.levels.index("")
    return np.isnan(values)
