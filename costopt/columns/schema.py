"""How a table becomes a matrix of numbers, learnt once and applied to every later table."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from costopt.columns.cells import Spelling
from costopt.columns.identifiers import Identifier, classify
from costopt.columns.kinds import CategoryColumn, Column, learn_column, parse
from costopt.columns.table import Table, TableLike, are_names
from costopt.errors import InputError, listing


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
    def has_names(self) -> bool:
        return are_names(self.names)

    def table(self, X: TableLike) -> Table:
        """Match X to the training columns: by name, or by position if either side has none."""
        table = Table(X, self.spelling)
        numbered = not self.has_names and {c.name for c in self.used} <= set(table.names)
        if not (table.has_names and (self.has_names or numbered)):
            if len(table.names) != len(self.names):
                raise InputError(
                    f"X has {len(table.names)} features, but the model is expecting "
                    f"{len(self.names)} features as input. Pass the columns it was trained with."
                )
            if set(table.names) != set(self.names):
                table.rename(self.names)
        absent = [column.name for column in self.used if not self._present(column.name, table)]
        if absent:
            raise InputError(
                f"The table lacks columns that the model needs: {listing(absent)}. "
                "Add them; where a value is unknown the cell may be empty."
            )
        # A code such as 250.83 says nothing about the decimal mark.
        measured = [c.name for c in self.used if not isinstance(c, CategoryColumn)]
        table.cells.measured = [table.position(name, "the model") for name in measured]
        return table

    def _present(self, name: str, table: Table) -> bool:
        """A name in another case will do, unless that was a column of its own in training."""
        position = table.find(name)
        if position is None:
            return False
        return (
            not table.by_name
            or table.names[position] == name
            or table.names[position] not in self.names
        )

    def encode(self, table: Table) -> np.ndarray:
        matrix = np.empty((len(table), len(self.levels)), dtype=np.float32)
        start = 0
        for column in self.used:
            found = table.columns[table.position(column.name, "the model")]
            block = column.encode(found, table.cells)
            matrix[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return matrix


@dataclass
class LeftOut:
    constant: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)


def learn_columns(
    table: Table, drop: Collection[int], keep: Collection[int], grouped: bool
) -> tuple[Columns, np.ndarray, LeftOut]:
    """Return the columns, the matrix and the columns left out. No label is looked at."""
    columns, blocks, left_out, readings = [], [], LeftOut(), set()
    for position, (name, values) in enumerate(zip(table.names, table.columns, strict=True)):
        if position in drop:
            continue
        kind, parsed = parse(values, table.cells)
        identifier = None if position in keep or kind == "date" else classify(name, values, parsed)
        if identifier is Identifier.REPEATING and not grouped:
            raise InputError(
                f"Column {name!r} looks like an identifier, and it repeats. Rows of one patient on "
                f"both sides of a split would flatter every figure. Pass groups={name!r} "
                "(--groups) to keep them together. If the rows are independent, name the column "
                "in drop= (--drop), or in keep= (--keep) to use it as a feature."
            )
        if identifier:
            left_out.identifiers.append(name)
            continue
        column, block = learn_column(name, values, kind, parsed, table.cells)
        block = block.astype(np.float32)
        if _is_constant(block[:, 0]) and position not in keep:
            left_out.constant.append(name)
            continue
        columns.append(column)
        blocks.append(block)
        readings.add(parsed.reading if parsed else None)
    if not columns:
        raise InputError(
            "No usable column is left: each is dropped, constant or an identifier. "
            "Add features, or name an identifier that is one in keep= (--keep)."
        )

    def agreed(choices: set[str]) -> str | None:
        return (choices & readings).pop() if len(choices & readings) == 1 else None

    options = table.cells.options
    spelling = Spelling(
        options.decimal or agreed({".", ","}) or table.cells.parsed_mark(),
        options.date_order or agreed({"dmy", "mdy"}),
        options.missing,
    )
    return (
        Columns(columns, table.names, spelling),
        np.concatenate(blocks, axis=1),
        left_out,
    )


def _is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())
