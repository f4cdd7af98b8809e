"""How a table becomes a matrix of numbers, learnt once and applied to every later table."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.columns.cells import Spelling
from costopt.columns.dates import DateColumn
from costopt.columns.identifiers import Identifier, classify
from costopt.columns.kinds import Column, learn_column, recognise
from costopt.columns.levels import CategoryColumn
from costopt.columns.numbers import NumberColumn, Numbers
from costopt.columns.table import Table, TableLike, are_names
from costopt.errors import InputError, listing

_SUBGROUP_ROWS, _SUBGROUP_LEVELS, _SAMPLE_ROWS = 20, 200, 5000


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
        measured = [c.name for c in self.used if not isinstance(c, CategoryColumn)]
        table.context.measured = [table.position(name, "the model") for name in measured]
        return table

    def _present(self, name: str, table: Table) -> bool:
        """A name in another case will do, unless that was a column of its own in training."""
        position = table.find(name)
        if position is None:
            return False
        found = table.names[position]
        return not table.by_name or found == name or found not in self.names

    def encode(self, table: Table) -> np.ndarray:
        matrix = np.empty((len(table), len(self.levels)), dtype=np.float32)
        for column, start in zip(self.used, self.starts, strict=True):
            block = column.encode(column.read(table.column(column.name), table.context))
            matrix[:, start : start + block.shape[1]] = block
        return matrix

    def draw(self, rows: int, seed: int) -> np.ndarray:
        """Return features of made-up rows, whose columns are each spread as in training."""
        random = np.random.default_rng(seed)
        blocks = [column.encode(column.profile.draw(rows, random)) for column in self.used]
        return np.concatenate(blocks, axis=1, dtype=np.float32)


@dataclass
class Findings:
    """Columns that were left out, those that may be leaks, and values beyond a detection limit."""

    constant: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    separating: list[str] = field(default_factory=list)
    beyond_limits: dict[str, int] = field(default_factory=dict)


def learn_columns(
    table: Table, drop: Collection[int], keep: Collection[int], grouped: bool
) -> tuple[Columns, np.ndarray, Findings]:
    """Return the columns, the matrix and what was found. No label is looked at."""
    used, blocks, findings, has_thousands = [], [], Findings(), False
    for position, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
        if position in drop:
            continue
        cells = recognise(values, table.context)
        identifier = None if position in keep else classify(name, cells)
        if identifier is Identifier.REPEATING and not grouped:
            raise InputError(
                f"Column {name!r} looks like an identifier, and it repeats. Rows of one patient on "
                f"both sides of a split would flatter every figure. Pass groups={name!r} "
                "(--groups) to keep them together. If the rows are independent, name the column "
                "in drop= (--drop), or in keep= (--keep) to use it as a feature."
            )
        if identifier:
            findings.identifiers.append(name)
            continue
        column, read = learn_column(name, values, cells, table.context)
        block = column.encode(read).astype(np.float32)
        if _is_constant(block[:, 0]) and position not in keep:
            findings.constant.append(name)
            continue
        if isinstance(cells, Numbers):
            has_thousands |= cells.grouped
            findings.beyond_limits |= {name: int(cells.limits.sum())} if cells.limits.any() else {}
        used.append(column)
        blocks.append(block)
    if not used:
        raise InputError(
            "No usable column is left: each is dropped, constant or an identifier. "
            "Add features, or name an identifier that is one in keep= (--keep)."
        )
    options, matrix = table.context.options, np.concatenate(blocks, axis=1)
    marks = {c.decimal for c in used if isinstance(c, NumberColumn) and c.decimal} or {"."}
    orders = {c.order for c in used if isinstance(c, DateColumn) and c.order}
    mark, order = (found.pop() if len(found) == 1 else None for found in (marks, orders))
    spelling = Spelling(
        options.decimal or mark, options.date_order or order, options.missing, has_thousands
    )
    return _with_usual_gaps(Columns(used, table.names, spelling), matrix), matrix, findings


def _is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())


def is_empty(column: Column, values: np.ndarray) -> np.ndarray:
    """Mark the empty cells among the first features of a column that had some in training."""
    if isinstance(column, CategoryColumn) and "" in column.levels:
        return values == column.levels.index("")
    return np.isnan(values)


def _with_usual_gaps(columns: Columns, matrix: np.ndarray) -> Columns:
    """Note for each column the subgroups in which it is empty anyway, such as pregnancy in men."""
    sample, used = matrix[:: len(matrix) // _SAMPLE_ROWS + 1][:, columns.starts], list(columns.used)
    gappy = [
        n for n, column in enumerate(used) if column.profile.missing * len(sample) >= _SUBGROUP_ROWS
    ]
    if not gappy:
        return columns
    gaps = pd.DataFrame({n: is_empty(used[n], sample[:, n]) for n in gappy})
    best = pd.Series(0, gaps.columns)
    splitters = [
        n for n, column in enumerate(used) if 0 < len(column.profile.shares) <= _SUBGROUP_LEVELS
    ]
    for n in splitters[:_SUBGROUP_LEVELS]:
        grouped = gaps.groupby(sample[:, n])
        sizes = grouped.size()
        always = (grouped.mean() >= 0.95).mul(sizes.where(sizes >= _SUBGROUP_ROWS, 0), axis=0)
        for other in best.index[always.sum() > best].difference([n]):
            best[other], column = always[other].sum(), used[other]
            where = [int(columns.starts[n]), *always.index[always[other] > 0].tolist()]
            used[other] = replace(column, profile=replace(column.profile, gaps_with=where))
    return replace(columns, used=used)
