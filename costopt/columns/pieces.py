"""A column's cells sorted by their type, so that a typed cell never passes through text."""

import datetime as dt
from collections.abc import Iterator
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from costopt.errors import InputError

Type = Literal["text", "number", "boolean", "moment", "duration"]
# Which rows, the type of their cells, and those cells in that type's usual dtype.
Piece = tuple[slice | np.ndarray, Type, pd.Series]
_ALL = slice(None)
_BY_DTYPE: dict[str, Type] = {"b": "boolean", "M": "moment", "m": "duration"}
_BY_DTYPE |= dict.fromkeys("iuf", "number")
# In order: a boolean is a number too, and NumPy's duration an integer.
_BY_CLASS: list[tuple[type | tuple[type, ...], Type]] = [
    ((str, bytes, dt.time, pd.Period, pd.Interval), "text"),
    ((bool, np.bool_), "boolean"),
    ((dt.timedelta, np.timedelta64), "duration"),
    ((Real, Decimal), "number"),
    ((dt.date, np.datetime64), "moment"),
]


class CellTypeError(InputError, TypeError):
    """A cell holds no single value. scikit-learn expects a TypeError for that."""


def pieces(column: pd.Series) -> Iterator[Piece]:
    """Yield the cells of each type. Empty cells may be in any piece, or in none."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = _from_arrow(column)
    dtype = column.dtype
    if dtype.kind in _BY_DTYPE:
        yield _ALL, _BY_DTYPE[dtype.kind], column
    elif isinstance(dtype, pd.StringDtype):
        yield _ALL, "text", column
    elif dtype.kind == "c":
        raise InputError(f"Complex data not supported: make column {column.name!r} real numbers.")
    else:
        yield from _mixed(column.astype(object))


def _from_arrow(column: pd.Series) -> pd.Series:
    cells = pa.array(column)
    if pa.types.is_boolean(cells.type) or pa.types.is_integer(cells.type):
        return column
    return cells.to_pandas(date_as_object=False).set_axis(column.index).rename(column.name)


def _mixed(column: pd.Series) -> Iterator[Piece]:
    present = np.flatnonzero(column.notna())
    classes, found = pd.factorize(np.frompyfunc(type, 1, 1)(column.to_numpy()[present]))
    for number, held in enumerate(found):
        rows, kind = present[classes == number], type_of(held, column.name)
        cells = column.iloc[rows]
        if kind == "moment":
            # One dtype holds one zone.
            zones = pd.factorize(cells.map(lambda cell: str(getattr(cell, "tzinfo", None))))[0]
            for zone in range(zones.max() + 1):
                yield rows[zones == zone], kind, pd.to_datetime(cells[zones == zone])
        elif kind == "duration":
            yield rows, kind, pd.to_timedelta(cells)
        elif held is bytes:
            yield rows, kind, cells.str.decode("utf-8", "replace").astype("str")
        else:
            yield rows, kind, cells.astype("str" if kind == "text" else float)


def type_of(held: type, name: object) -> Type:
    for classes, kind in _BY_CLASS:
        if issubclass(held, classes):
            return kind
    if issubclass(held, list | tuple | set | frozenset | dict | np.ndarray):
        raise CellTypeError(
            f"Column {name!r} has a {held.__name__} in a cell, but each cell of this argument must "
            "be a string, a number or a date. Spread it over several columns, or leave the column "
            "out with drop= (--drop)."
        )
    # An enum, a UUID or the like is a name for something.
    return "text"
