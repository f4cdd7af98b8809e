"""Numbers and dates as people spell them."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from costopt.decisions.labels import MISSING_MARKERS
from costopt.errors import InputError, listing

PLAIN_BLANKS = ["", "NA", "?", "N/A"]
# A point in such a number cannot be a thousands separator.
EVIDENT_POINT = r"\.(\d{0,2}|\d{4,})$|^-?0?\.|\d{4}\.|\..*[eE]"
_SAMPLE = 1000
# Not \d: digits of other scripts are left for the error message to name.
_NUMBER = (
    "[+-]?(?:(?:[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[0-9]+)(?:{1}[0-9]*)?|{1}[0-9]+)"
    "(?:[eE][+-]?[0-9]+)?"
)
_READABLE = {".": _NUMBER.format(",", r"\."), ",": _NUMBER.format(r"\.", ",")}
_DECORATION = "^[$€£¥]\\s*|[\\s\u00a0\u202f]*[$€£¥%]$"
_GROUPED = "[+-]?\\d{1,3}(?:[ '\u00a0\u202f\u2019]\\d{3})+(?:[.,]\\d+)?"
_AMONG_NUMBERS = MISSING_MARKERS | {"none", "-", "--", "\u2013", "\u2014", "n.a.", "missing"}
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
_YEAR_LAST = rf"(\d{{1,2}})([-/.])(\d{{1,2}})[-/.](\d{{4}}|\d\d)({_TIME})"
_NAMED = rf"(?:\d{{1,2}}[-/. ]*{_MONTH}[-/., ]*|{_MONTH}\.? \d{{1,2}},? )(?:\d{{4}}|\d\d){_TIME}"
_LAST_YEAR_OF_THIS_CENTURY = 39
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Spelling:
    """What settles text that can be read in two ways, and a user's words for 'missing'."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class RawTable:
    """Cells, with what their source and the user say about how they are spelt."""

    frame: pd.DataFrame
    spelling: Spelling = Spelling()
    floats_had_points: bool = False


@dataclass(frozen=True)
class Parsed:
    """Values, NaN where missing or unreadable; which are unreadable; the reading that was used."""

    values: np.ndarray
    strays: np.ndarray
    reading: str | None = None


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind in "OUS"


def as_text(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").str.strip()


class CellReader:
    """Reads the columns of one table.

    Where text is ambiguous it follows, in turn: the user's option, the rest of the column, the
    table's other columns, and what training decided. If none of them tells, it refuses.
    """

    def __init__(self, raw: RawTable, trained: Spelling | None = None) -> None:
        self.raw, self.frame, self.options = raw, raw.frame, raw.spelling
        self.trained = trained or Spelling()
        # The columns that may show the table's conventions; None for all.
        self.measured: list[int] | None = None
        self.missing = {*self.options.missing, *self.trained.missing}
        self._markers = _AMONG_NUMBERS | {word.strip().lower() for word in self.missing}

    @cached_property
    def _sample(self) -> pd.Series:
        head = self.frame.iloc[:200, self.measured or slice(None)]
        texts = [as_text(column) for _, column in head.items() if is_text(column)]
        return pd.concat([pd.Series([], dtype="str"), *texts]).drop_duplicates()

    def parsed_mark(self) -> str | None:
        """Return '.' if the file's reader has already parsed a column of plain decimals."""
        kinds = self.frame.dtypes.iloc[self.measured or slice(None)]
        parsed = self.raw.floats_had_points and any(k.kind == "f" for k in kinds)
        return "." if parsed else None

    def numbers(self, column: pd.Series, trained: str | None = None) -> Parsed:
        parsed = self._numbers(column, trained)
        # A word for 'missing' can itself be a number, such as 999.
        codes = [float(w) for w in self.missing if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", w)]
        if not codes:
            return parsed
        return replace(
            parsed, values=np.where(np.isin(parsed.values, codes), np.nan, parsed.values)
        )

    def _numbers(self, column: pd.Series, trained: str | None) -> Parsed:
        none = np.zeros(len(column), dtype=bool)
        if column.dtype.kind in "biuf":
            return Parsed(column.to_numpy(float, na_value=np.nan), none)
        if column.dtype.kind == "m":
            return Parsed((column / _DAY).to_numpy(float, na_value=np.nan), none)
        if (plain := _plain_numbers(column.astype("str"))) is not None:
            return Parsed(plain[0], none, plain[1])
        codes, uniques = pd.factorize(as_text(column))
        words = _undecorated(pd.Series(uniques))
        readings = {mark: _read_numbers(words, mark) for mark in _READABLE}
        mark = self._decimal_mark(column.name, words, readings, trained)
        values = readings[mark or "."].fillna(readings["," if mark != "," else "."])
        lowered = words.str.lower()
        values[lowered.str.fullmatch("[+-]?inf(inity)?")] = np.inf
        absent = lowered.isin(self._markers) | uniques.str.lower().isin(self._markers)
        strays = values.isna() & ~absent
        return Parsed(values.mask(absent).to_numpy()[codes], strays.to_numpy()[codes], mark)

    def _decimal_mark(
        self, name: object, words: pd.Series, readings: dict[str, pd.Series], trained: str | None
    ) -> str | None:
        mark = self.options.decimal or _evident_mark(readings)
        doubtful = words[(readings["."] - readings[","]).abs() > 0]
        if mark or doubtful.empty:
            return mark
        sample = _undecorated(self._sample)
        mark = _evident_mark({mark: _read_numbers(sample, mark) for mark in _READABLE})
        if mark := mark or self.parsed_mark() or trained or self.trained.decimal:
            return mark
        # 1.234 is a plain decimal unless it stands among whole numbers and never gets shorter.
        among_whole = len(doubtful) >= 3 and words.str.fullmatch(r"\d{2,3}").any()
        if among_whole or doubtful.str.contains(",", regex=False).any():
            raise InputError(
                f"Column {name!r} holds {doubtful.iloc[0]!r}, whose separator could mark decimals "
                "or thousands. Say which character marks decimals with --decimal . or --decimal , "
                "(in Python, convert the column to numbers)."
            )
        return "."

    def dates(self, column: pd.Series, trained: str | None = None) -> Parsed:
        """Return days since 1970, in UTC where a zone is given."""
        if column.dtype.kind == "M":
            return Parsed(_days(column), np.zeros(len(column), dtype=bool))
        codes, uniques = pd.factorize(as_text(column))
        words = pd.Series(uniques)
        lowered = words.str.lower()
        readable = words.where(looks_like_date(words))
        order, year_last = None, lowered.str.fullmatch(_YEAR_LAST)
        if year_last.any():
            parts = lowered[year_last].str.extract(_YEAR_LAST)
            order = self._date_order(column.name, parts, trained)
            day, month = (parts[0], parts[2]) if order == "dmy" else (parts[2], parts[0])
            readable[year_last] = (
                _full_year(parts[3]) + "-" + month + "-" + day + parts[4].str.upper()
            )
        moments = pd.to_datetime(readable, format="ISO8601", errors="coerce", utc=True)
        days, rest = _days(moments), (moments.isna() & readable.notna()).to_numpy()
        short_year = r"(?<=[A-Za-z,])([-/. ]*)(\d\d)$"
        named = readable[rest].str.replace(
            short_year, lambda m: m[1] + _full_year(pd.Series([m[2]]))[0], regex=True
        )
        days[rest] = _days(pd.to_datetime(named, format="mixed", errors="coerce", utc=True))
        strays = np.isnan(days) & ~lowered.isin(self._markers).to_numpy()
        return Parsed(days[codes], strays[codes], order)

    def _date_order(self, name: object, parts: pd.DataFrame, trained: str | None) -> str:
        order = self.options.date_order or _evident_order(parts)
        order = order or _evident_order(self._sample.str.lower().str.extract(f"^{_YEAR_LAST}$"))
        if order := order or trained or self.trained.date_order:
            return order
        raise InputError(
            f"Column {name!r} holds dates such as {''.join(parts.iloc[0, [0, 1, 2, 1, 3]])!r}, "
            "which could have the day or the month first. Say which with --date-order dmy or "
            "--date-order mdy (in Python, convert the column with pandas.to_datetime)."
        )

    def is_absent(self, words: pd.Series) -> pd.Series:
        return words.str.lower().isin(self._markers)


def looks_like_date(words: pd.Series) -> pd.Series:
    return words.str.lower().str.fullmatch(f"(?:{_YEAR_FIRST})|(?:{_YEAR_LAST})|(?:{_NAMED})")


def require_clean(column: pd.Series, parsed: Parsed, kind: str, remedy: str) -> np.ndarray:
    """Return the values, or name the rows that hold something else."""
    for wrong, problem in (
        (parsed.strays, f"text that is not a {kind}"),
        (np.abs(parsed.values) > 1e37, "an infinite value"),
    ):
        if wrong.any():
            found = column[wrong]
            raise InputError(
                f"Column {column.name!r} has {problem} in {len(found):,} of its rows: "
                f"{listing(found.unique(), 5)} (row {listing(found.index, 5)}). {remedy}"
            )
    return parsed.values


def _plain_numbers(text: pd.Series) -> tuple[np.ndarray, str | None] | None:
    """Return the values and their decimal mark if the column is clean, which is the usual case."""
    cells = pa.chunked_array(pa.array(text))
    blank = pc.is_in(cells, pa.array(PLAIN_BLANKS, cells.type))
    if pc.any(blank).as_py():
        cells = pc.if_else(blank, None, cells)
    with suppress(pa.ArrowInvalid):
        if not pc.any(pc.match_substring_regex(cells[:_SAMPLE], "[^-0-9]")).as_py():
            return pc.cast(cells, pa.int64()).to_numpy().astype(float), None
    try:
        values = pc.cast(cells, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    for part in (cells[:_SAMPLE], cells):
        if pc.any(pc.match_substring(part, ".")).as_py():
            evident = pc.match_substring_regex(part, EVIDENT_POINT)
            return (values, ".") if pc.any(evident).as_py() else None
    return values, None


def _undecorated(words: pd.Series) -> pd.Series:
    words = words.str.replace("\u2212", "-").str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    words = words.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    words = words.str.replace("^-[$€£¥]", "-", regex=True).str.replace(_DECORATION, "", regex=True)
    return words.mask(
        words.str.fullmatch(_GROUPED), words.str.replace(r"[^\d.,+-]", "", regex=True)
    )


def _read_numbers(words: pd.Series, mark: str) -> pd.Series:
    readable = words.where(words.str.fullmatch(_READABLE[mark]))
    plain = readable.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return pd.Series(pc.cast(pa.array(plain), pa.float64()).to_numpy(zero_copy_only=False))


def _evident_mark(readings: dict[str, pd.Series]) -> str | None:
    point, comma = readings["."].notna(), readings[","].notna()
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "." if only_point else ","


def _evident_order(parts: pd.DataFrame) -> str | None:
    day_first, day_second = ((parts[position].astype(float) > 12).sum() for position in (0, 2))
    if day_first != day_second:
        return "dmy" if day_first > day_second else "mdy"
    # No country writes the month first with dots.
    return "dmy" if (parts[1] == ".").any() else None


def _full_year(years: pd.Series) -> pd.Series:
    century = np.where(years.astype(int) <= _LAST_YEAR_OF_THIS_CENTURY, "20", "19")
    return years.where(years.str.len() == 4, century + years)


def _days(moments: pd.Series) -> np.ndarray:
    naive = moments.dt.tz_convert(None) if moments.dt.tz is not None else moments
    return (naive.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / _DAY
