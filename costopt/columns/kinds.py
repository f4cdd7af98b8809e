"""The three kinds of column, how each is recognised, and how it becomes numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.columns.cells import (
    CellReader,
    Parsed,
    as_text,
    is_text,
    looks_like_date,
    require_clean,
)
from costopt.decisions.labels import MISSING_MARKERS, spelling_of
from costopt.errors import InputError

MAX_LEVELS = 100_000
KEPT_LEVELS = 1000
_FEW_NUMBERS = 12
_REMEDY = (
    "Correct or empty those cells, name a word that means missing (--missing WORD), or, if the "
    "column holds codes, say so (--categorical COLUMN; in Python, the category dtype)."
)
_CALENDAR = ("weekday", "month", "hour")


@dataclass(frozen=True)
class NumberColumn:
    """`origin` is subtracted, so that single precision keeps a large value's last digits."""

    name: str
    origin: float = 0.0
    decimal: str | None = None

    @property
    def features(self) -> list[tuple[str, int]]:
        """The name of each feature, and its number of levels (0 for a quantity)."""
        return [(self.name, 0)]

    def encode(self, column: pd.Series, cells: CellReader) -> np.ndarray:
        values = require_clean(column, cells.numbers(column, self.decimal), "number", _REMEDY)
        return (values - self.origin)[:, None]


@dataclass(frozen=True)
class DateColumn:
    name: str
    parts: list[str]
    order: str | None = None

    @property
    def features(self) -> list[tuple[str, int]]:
        return [(self.name, 0), *((f"{self.name} ({part})", 0) for part in self.parts)]

    def encode(self, column: pd.Series, cells: CellReader) -> np.ndarray:
        days = require_clean(column, cells.dates(column, self.order), "date", _REMEDY)
        return np.column_stack([days, *(_calendar(days, part) for part in self.parts)])


@dataclass(frozen=True)
class CategoryColumn:
    """Levels by falling count. An empty cell is the level ''; an unseen level becomes NaN."""

    name: str
    levels: list[str]
    case_matters: bool = False

    @property
    def features(self) -> list[tuple[str, int]]:
        return [(self.name, max(len(self.levels), 2))]

    def _key(self, value: object) -> str:
        return spelling_of(value) if self.case_matters else spelling_of(value).casefold()

    @cached_property
    def _codes(self) -> dict[str, int]:
        exact = {self._key(level): code for code, level in enumerate(self.levels)}
        # Other programs drop a code's zeros, write booleans as digits, and spell 'missing' anew.
        aliases = {str(int(key)): code for key, code in exact.items() if key.isdecimal()}
        for word, digit in (("false", "0"), ("true", "1")):
            aliases |= {a: exact[b] for a, b in ((word, digit), (digit, word)) if b in exact}
        for marker in sorted(MISSING_MARKERS & exact.keys(), reverse=True):
            aliases |= dict.fromkeys(MISSING_MARKERS, exact[marker])
        return aliases | exact

    def encode(self, column: pd.Series, cells: CellReader) -> np.ndarray:
        # A word that was a level in training stays one, even if it means missing elsewhere.
        rows, words = _words(column, cells.missing.difference(self.levels))
        return self.codes_of(words)[rows, None]

    def codes_of(self, words: list[str]) -> np.ndarray:
        return np.array([self._codes.get(self._key(word), np.nan) for word in words])


Column = NumberColumn | DateColumn | CategoryColumn


def parse(column: pd.Series, cells: CellReader) -> tuple[str, Parsed | None]:
    """Return 'number' or 'date' with the values, or 'category'."""
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: make column {column.name!r} real numbers.")
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return "category", None
    if column.dtype.kind == "M":
        return "date", cells.dates(column)
    if not is_text(column):
        return "number", cells.numbers(column)
    sample = as_text(column.iloc[:: len(column) // 1000 + 1])
    sample = sample[~cells.is_absent(sample)]
    if len(sample) and not sample.str.contains(r"\d").any():
        return "category", None
    if looks_like_date(sample).mean() >= 0.8:
        return "date", cells.dates(column)
    numbers = cells.numbers(column)
    return ("category", None) if _holds_codes(column, numbers) else ("number", numbers)


def _holds_codes(column: pd.Series, numbers: Parsed) -> bool:
    """Tell codes such as 007, or grades such as 1, 2, 3, IV, from numbers with a few typos."""
    if numbers.strays.any():
        readable = numbers.values[~np.isnan(numbers.values)]
        share = len(readable) / (len(readable) + numbers.strays.sum())
        distinct = len(pd.unique(readable))
        return not (share >= 0.8 and distinct > _FEW_NUMBERS) and not (
            share > 0.3 and distinct > 100
        )
    if numbers.reading is not None:
        return False
    # Only a cell that is longer than its number needs a closer look.
    sizes, text = np.abs(numbers.values), column.astype("str")
    digits = np.floor(np.log10(np.fmax(sizes, 1))) + 1 + (numbers.values < 0)
    padded = text[(text.str.len().to_numpy() > digits) | (sizes >= 1e15)]
    return bool(as_text(padded.drop_duplicates()).str.fullmatch(r"0\d+|\d{16,}").any())


def learn_column(
    name: str, column: pd.Series, kind: str, parsed: Parsed | None, cells: CellReader
) -> tuple[Column, np.ndarray]:
    """Return how to read this column from now on, and its features."""
    if parsed is None:
        rows, words = _words(column, cells.missing)
        category = _learn_levels(name, rows, words)
        return category, category.codes_of(words)[rows, None]
    values = require_clean(column, parsed, kind, _REMEDY)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if kind == "number":
        origin = float(low) if abs(low) > 100 * (high - low) else 0.0
        return NumberColumn(name, origin, parsed.reading), (values - origin if origin else values)[
            :, None
        ]
    calendar = {part: _calendar(values, part) for part in _CALENDAR}
    varying = {
        part: found
        for part, found in calendar.items()
        if np.fmax.reduce(found) > np.fmin.reduce(found)
    }
    date = DateColumn(name, list(varying), parsed.reading)
    return date, np.column_stack([values, *varying.values()])


def _words(column: pd.Series, missing: set[str]) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into the column's distinct words, the last being '' for missing."""
    rows, uniques = pd.factorize(column.astype("str") if column.dtype == object else column)
    words = [spelling_of(value) for value in uniques.tolist()]
    return rows % (len(words) + 1), ["" if w in missing else w for w in words] + [""]


def _learn_levels(name: str, rows: np.ndarray, words: list[str]) -> CategoryColumn:
    if len(words) > MAX_LEVELS + 1:
        raise InputError(
            f"Column {name!r} has {len(words) - 1:,} different values, and the limit for a "
            f"category is {MAX_LEVELS:,}. Group them, or leave it out with drop= (--drop)."
        )
    order = pd.unique(rows)
    seen = pd.Series(np.bincount(rows)[order], np.array(words, dtype=object)[order])
    seen = seen.groupby(level=0, sort=False).sum()
    spellings = seen.index.to_series()
    folded = spellings.str.casefold()
    # In codes as short as the genotypes AA, Aa and aa, case is the meaning and not a typo.
    clashes = folded[folded.duplicated()]
    case_matters = any(len(key) <= 2 and key not in {"no", "n", "y", "m", "f"} for key in clashes)
    merged = seen.groupby(spellings if case_matters else folded, sort=False)
    counts = pd.Series(merged.sum().to_numpy(), merged.idxmax().to_numpy())
    # A level seen once teaches nothing, and could name a person.
    common = counts[counts > 1] if (counts > 1).any() else counts
    levels = common.sort_values(ascending=False, kind="stable").index[:KEPT_LEVELS]
    return CategoryColumn(name, levels.tolist(), case_matters)


def _calendar(days: np.ndarray, part: str) -> np.ndarray:
    if part == "weekday":
        return (np.floor(days) + 3) % 7
    if part == "hour":
        return np.floor(days % 1 * 24 + 1e-6)
    dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, dates.astype("datetime64[M]").astype(np.int64) % 12 + 1)
