"""A user's table, with its columns found by name and its per-row arguments lined up."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from costopt.columns.cells import Context, RawTable, Spelling
from costopt.columns.numbers import read_numbers
from costopt.decisions.labels import as_column, label_key
from costopt.errors import InputError, listing, suggestion
from costopt.hints import Label, PerRow, Plain

# A pandas or Polars frame, an array, or rows as dicts.
TableLike: TypeAlias = ArrayLike | RawTable | Mapping[str, Plain] | Sequence[Mapping[str, Plain]]
MAX_COLUMNS = 20_000
MAX_SUBGROUPS = 200


def are_names(names: list[str]) -> bool:
    """Tell real column names from the positions that an array's columns get."""
    return names != [str(position) for position in range(len(names))]


def check_names(names: Iterable[object]) -> None:
    index = pd.Index([str(name) for name in names])
    if len(index) > MAX_COLUMNS:
        raise InputError(
            f"The table has {len(index):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that rows are cases, or screen the columns first."
        )
    if index.has_duplicates:
        raise InputError(
            f"The table has duplicate column names: {listing(index[index.duplicated()].unique())}. "
            "Give each column its own name."
        )


class Table:
    def __init__(
        self, X: TableLike, options: Spelling | None = None, trained: Spelling | None = None
    ) -> None:
        raw = X if isinstance(X, RawTable) else _as_raw(X)
        self.frame, self.has_index = raw.frame, raw.has_index
        self.names = [str(name) for name in self.frame.columns]
        self.has_names = are_names(self.names)
        self._positions = {name: position for position, name in enumerate(self.names)}
        if len(self._positions) < len(self.names) or len(self.names) > MAX_COLUMNS:
            check_names(self.names)
        self.by_name = True
        self.context = Context(raw, options or Spelling(), trained)

    def __len__(self) -> int:
        return len(self.frame)

    def rename(self, names: list[str]) -> None:
        """Find columns by position in `names` from now on."""
        self.by_name = False
        vars(self).pop("_loose_positions", None)
        self._positions = {name: position for position, name in enumerate(names)}

    @cached_property
    def _loose_positions(self) -> dict[str, int]:
        keys = pd.Index([label_key(name) for name in self._positions])
        return {key: i for i, key in enumerate(keys) if keys.is_unique or (keys == key).sum() == 1}

    def find(self, name: object) -> int | None:
        """Return a column's position, forgiving spaces and letter case where that is safe."""
        exact = self._positions.get(str(name))
        return self._loose_positions.get(label_key(name)) if exact is None else exact

    def position(self, name: object, role: str) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(
                f"There is no column {name!r} for {role}. {suggestion(name, self.names)}"
            )
        return position

    @cached_property
    def columns(self) -> list[pd.Series]:
        return [column for _, column in self.frame.items()]

    def column(self, name: str) -> pd.Series:
        return self.columns[self.position(name, "the model")]

    def per_row(self, given: PerRow, role: str) -> pd.Series:
        """Return the column that `given` names, or its own values, checked against the rows."""
        if isinstance(given, str):
            return self.columns[self.position(given, role)]
        values = as_column(given, role)
        if len(values) != len(self):
            raise InputError(
                f"X has {len(self):,} rows but {role} has {len(values):,}: the lengths must match."
            )
        indexed = self.has_index and isinstance(given, pd.Series | pd.DataFrame)
        if indexed and not values.index.equals(self.frame.index):
            raise InputError(
                f"X and {role} have different pandas indexes, so their rows may not line up. "
                f"Reorder {role} with .loc[X.index], or pass .to_numpy() if the order is right."
            )
        return values.set_axis(self.frame.index).rename(role)

    def numbers(self, given: PerRow, role: str, is_flag: bool = False) -> np.ndarray:
        """Return a finite number for every row. A flag may be a word such as yes."""
        column = self.per_row(given, role)
        numbers = read_numbers(column, self.context, is_flag=is_flag)
        values = numbers.checked(column, "Correct those cells.")
        require_present(column, np.isnan(values))
        return values

    def weights(self, given: PerRow | None) -> np.ndarray:
        if given is None:
            return np.ones(len(self))
        weights = self.numbers(given, "sample_weight")
        if (weights < 0).any() or not weights.any():
            raise InputError(
                "sample_weight must not be negative, nor all zero; see row "
                f"{listing(self.frame.index[weights <= 0], 5)}."
            )
        return weights / weights.mean()

    def groups(self, given: PerRow | None) -> np.ndarray | None:
        if given is None:
            return None
        column = self.per_row(given, "groups")
        codes, uniques = pd.factorize(column)
        keys = np.array([label_key(value) for value in uniques] + [""], dtype=object)
        require_present(column, (keys == "")[codes])
        return pd.factorize(keys)[0][codes]

    def subgroups(self, given: PerRow, most: int = MAX_SUBGROUPS) -> dict[Label, np.ndarray]:
        """Return the rows of each value of a column; rows without one form a subgroup too."""
        codes, uniques = pd.factorize(self.per_row(given, "by"))
        if len(uniques) > most:
            raise InputError(
                f"by= (--by) has {len(uniques):,} different values, and the limit is "
                f"{most}. Cut it into bands first."
            )
        values = [value.strip() if isinstance(value, str) else value for value in uniques.tolist()]
        keys = np.array([label_key(value) for value in values] + [""], dtype=object)
        names = dict(zip(keys[-2::-1], values[::-1], strict=True)) | {"": "(missing)"}
        ordered, merged = np.unique(keys.astype(str), return_inverse=True)
        rows = pd.Series(merged[codes]).groupby(merged[codes]).indices
        return {names[ordered[code]]: found for code, found in sorted(rows.items())}


def require_present(column: pd.Series, absent: np.ndarray) -> None:
    if absent.any():
        raise InputError(
            f"{column.name!r} is missing (NaN or empty) in row {listing(column.index[absent], 5)}. "
            "Fill in those rows or leave them out."
        )


def frame_of_arrow(table: pa.Table) -> pd.DataFrame:
    """Keep Arrow's whole numbers and dates, which pandas would turn into floats and times."""

    def exact(kind: pa.DataType) -> pd.ArrowDtype | None:
        return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_date(kind) else None

    return table.to_pandas(types_mapper=exact, ignore_metadata=True)


def _is_arrow(X: object) -> bool:
    is_table = hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")
    return is_table and not isinstance(X, pd.DataFrame)


def _as_raw(X: TableLike) -> RawTable:
    # One kind of sparse matrix is a dict too.
    if isinstance(X, Mapping) and not issparse(X):
        has_rows = len(X) > 0 and all(np.ndim(cell) == 1 for cell in X.values())
        return RawTable(pd.DataFrame(dict(X) if has_rows else [dict(X)]), has_index=False)
    if isinstance(X, list | tuple) and len(X) and all(isinstance(row, Mapping) for row in X):
        # A key that one row lacks is lacking, as it would be for that row alone.
        names = [name for name in X[0] if all(name in row for row in X)]
        return RawTable(pd.DataFrame([dict(row) for row in X], columns=names), has_index=False)
    return RawTable(
        _as_frame(X), from_pandas=not _is_arrow(X), has_index=isinstance(X, pd.DataFrame)
    )


def _as_frame(X: Plain) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if issparse(X):
        raise InputError("X is a sparse matrix, which is not supported. Pass X.toarray().")
    if _is_arrow(X):
        return frame_of_arrow(pa.table(X))
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {array.shape}. "
            "Reshape your data: pass a DataFrame or a two-dimensional array."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass real numbers.")
    return pd.DataFrame(array, copy=False).infer_objects()
