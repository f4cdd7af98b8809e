"""Columns of dates and times. They become days since 1970 on the local clock."""

import datetime as dt
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from costopt.columns.cells import Context, Doubt, Readings, distinct_words, refuse_cells
from costopt.columns.pieces import pieces
from costopt.columns.profile import GRID, Profile
from costopt.errors import InputError

_REMEDY = (
    "Correct or empty those cells, or name a word that means missing with missing= (--missing)."
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:[ t,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
_YEAR_LAST = rf"^(\d{{1,2}})([-/.])(\d{{1,2}})[-/.](\d{{4}}|\d\d)({_TIME})$"
_NAMED = rf"^(\d{{1,2}}[-/. ]*{_MONTH}[-/., ]*|{_MONTH}\.? \d{{1,2}},? )(\d{{4}}|\d\d)({_TIME})$"
_ZONE = r"^(.*:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([+-])(\d\d):?(\d\d)?)$"
_USUAL_LAST_YEAR = 2039
_DAYS_PER_YEAR = 365.2425
# The days that a part's cycle takes, and how many cycles must lie behind it.
_CALENDAR = {
    "weekday": (7, 4),
    "season, sine": (365, 2),
    "season, cosine": (365, 2),
    "hour": (1, 5),
}
# A column holds dates if this share of its cells does.
DATE_SHARE = 0.8
MOST_FEATURES = 1 + len(_CALENDAR)
_LAST_DAYS = 14
# Zones that are no place: each cell's own clock counts, or UTC whether a zone is given or not.
OWN_CLOCK, UNKNOWN_ZONE = "own clock", "unknown"


@dataclass
class Moments:
    """Each cell's clock in days, and its `offsets` from UTC in minutes, NaN where it has no zone.

    `last_year` ends the hundred years in which two-digit years were read, if there were any.
    """

    clocks: np.ndarray
    offsets: np.ndarray
    strays: np.ndarray
    zone: str | None = None
    order: str | None = None
    last_year: int | None = None

    def instants(self, column: pd.Series, remedy: str = _REMEDY) -> np.ndarray:
        refuse_cells(column, self.strays, "something that is not a date", remedy)
        in_utc = ((self.clocks - self.offsets / 1440) * 864e5).round() / 864e5
        return np.where(np.isnan(self.offsets), self.clocks, in_utc)


@dataclass(frozen=True)
class DateColumn:
    """`zone` is None for times without one. With OWN_CLOCK, `offsets` are those of training.

    The date itself is held within `window`, which ends before training does. Later rows then get
    the score of training's last stretch, and not a trend or the noise of its last few rows.
    """

    name: str
    parts: list[str]
    order: str | None
    zone: str | None
    offsets: list[float]
    last_year: int | None
    window: list[float]
    profile: Profile = field(compare=False)

    @classmethod
    def learn(cls, name: str, column: pd.Series, moments: Moments) -> "DateColumn":
        offsets = np.unique(moments.offsets[~np.isnan(moments.offsets)]).tolist()
        zone = moments.zone or (OWN_CLOCK if offsets else None)
        if zone == OWN_CLOCK and len(offsets) == 1:
            zone = str(dt.timezone(dt.timedelta(minutes=offsets[0])))
        days = _local_days(column, moments, zone, offsets)
        profile, parts, window = Profile.of_quantities(days), [], [0.0, 0.0]
        if len(profile.quantiles):
            first, middle, last = profile.quantiles[[0, len(GRID) // 2, -1]]
            window = [first, max(min(profile.quantiles[-4], last - _LAST_DAYS), middle)]
            window[1] = window[1] if window[1] > first else last
            span, sample = (
                profile.quantiles[-2] - profile.quantiles[1],
                days[:: len(days) // 20_000 + 1],
            )
            parts = [
                part
                for part, (length, cycles) in _CALENDAR.items()
                if span >= 0.95 * length * cycles and np.nanstd(_calendar(sample, part)) > 1e-3
            ]
        return cls(name, parts, moments.order, zone, offsets, moments.last_year, window, profile)

    @property
    def features(self) -> list[tuple[str, int]]:
        return [(self.name, 0), *((f"{self.name} ({part})", 0) for part in self.parts)]

    def read(self, column: pd.Series, context: Context) -> np.ndarray:
        return self.local_days(column, read_moments(column, context, self))

    def local_days(self, column: pd.Series, moments: Moments) -> np.ndarray:
        return _local_days(column, moments, self.zone, self.offsets)

    def encode(self, days: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [
                days.clip(self.window[0], self.window[1]),
                *(_calendar(days, part) for part in self.parts),
            ]
        )


def looks_like_date(words: pd.Series) -> pd.Series:
    lowered = words.str.lower()
    return (
        lowered.str.fullmatch(_YEAR_FIRST)
        | lowered.str.match(_YEAR_LAST)
        | lowered.str.match(_NAMED)
    )


def holds_dates(sample: pd.Series) -> bool:
    """Judge by their form alone, since a sample may leave the order of day and month in doubt."""
    return any(
        kind == "moment"
        or (kind == "text" and looks_like_date(cells.str.strip()).mean() >= DATE_SHARE)
        for _, kind, cells in pieces(sample)
    )


def read_moments(column: pd.Series, context: Context, trained: DateColumn | None = None) -> Moments:
    found = Moments(
        np.full(len(column), np.nan),
        np.full(len(column), np.nan),
        np.zeros(len(column), dtype=bool),
    )
    zones = set()
    for rows, kind, cells in pieces(column):
        if kind == "moment":
            zone = getattr(cells.dtype, "tz", None)
            found.clocks[rows] = _days(cells.dt.tz_localize(None) if zone else cells)
            if zone:
                found.offsets[rows] = (
                    (found.clocks[rows] - _days(cells.dt.tz_convert(None))) * 1440
                ).round()
            zones.add(getattr(zone, "key", None) or getattr(zone, "zone", None))
        elif kind == "text":
            positions, words = distinct_words(cells)
            clocks, offsets = _read_text(words, context, trained, found)
            found.clocks[rows], found.offsets[rows] = clocks[positions], offsets[positions]
            found.strays[rows] = (np.isnan(clocks) & ~context.is_absent(words))[positions]
        else:
            found.strays[rows] = cells.notna() & ~cells.isin(context.missing_numbers)
    found.zone = zones.pop() if len(zones) == 1 else None
    return found


def _read_text(
    words: pd.Series, context: Context, trained: DateColumn | None, found: Moments
) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's clock and offset."""
    text = words.str.lower().where(looks_like_date(words) & ~context.is_absent(words), "")
    offsets = np.full(len(words), np.nan)
    if (zoned := np.array(text.str.match(_ZONE))).any():
        clock, sign, hours, minutes = _groups(text[zoned], _ZONE)
        offsets[zoned] = np.where(sign == "-", -1, 1) * (60 * _whole(hours) + _whole(minutes))
        text[zoned] = clock
    numeric, named = (np.array(text.str.match(pattern)) for pattern in (_YEAR_LAST, _NAMED))
    if numeric.any() or named.any():
        first, _, second, year, time = _groups(text[numeric], _YEAR_LAST)
        start, named_year, named_time = _groups(text[named], _NAMED)
        years = _full_years(pd.concat([year, named_year]).rename(words.name), trained, found)
        order = (trained and trained.order) or (context.trained and context.trained.date_order)
        months, found.order = context.settle(DATE_ORDER, words[numeric], order or None, _alone)
        month = np.nan_to_num(months).astype(int)
        day = (_whole(first) + _whole(second) - month).astype(str)
        text[numeric] = years[year.index] + "-" + month.astype(str) + "-" + day + time
        text[named] = (
            start.str.replace("[-/.,]", " ", regex=True) + " " + years[start.index] + named_time
        )
    text = text.str.upper()
    clocks = _days(
        pd.to_datetime(
            text.mask(named, ""), format="ISO8601", errors="coerce", utc=True
        ).dt.tz_convert(None)
    )
    if (rest := np.isnan(clocks) & np.array(text != "")).any():
        clocks[rest] = _days(
            pd.to_datetime(text[rest], format="mixed", errors="coerce", utc=True).dt.tz_convert(
                None
            )
        )
    return clocks, offsets


def _alone(doubtful: pd.Series, trained: str | None) -> str | None:
    # No country writes the month first with dots.
    if doubtful.str.match(r"\d+\.").all():
        return None if trained == "mdy" else "dmy"
    return trained


def _months(words: pd.Series) -> Readings:
    lowered = words.str.lower()
    first, _, second, *_ = _groups(
        lowered.where(lowered.str.match(_YEAR_LAST), "0/0/00"), _YEAR_LAST
    )
    months = {"dmy": _whole(second), "mdy": _whole(first)}
    return {order: np.where((m >= 1) & (m <= 12), m, np.nan) for order, m in months.items()}


DATE_ORDER = Doubt("date_order", "which could have the day or the month first", _months)


def _full_years(years: pd.Series, trained: DateColumn | None, found: Moments) -> pd.Series:
    numbers, is_short = _whole(years), np.array(years.str.len() == 2)
    if not is_short.any():
        return years
    short = numbers[is_short]
    found.last_year = trained.last_year if trained else _last_year(short, years.name)
    if found.last_year:
        numbers[is_short] = found.last_year - (found.last_year - short) % 100
    elif trained:
        # The century that training saw, unless another is nearly as close to it.
        low, high = 1970 + trained.profile.quantiles[[0, -1]] // _DAYS_PER_YEAR
        options = short[:, None] + np.arange(1500, 2300, 100)
        distances = np.maximum(low - options, options - high).clip(0)
        nearest, next_nearest = np.sort(distances, axis=1).T[:2]
        refuse_cells(
            years[is_short],
            next_nearest < 2 * nearest + 10,
            "a two-digit year that could lie in either of two centuries",
            f"Training ran from {low:.0f} to {high:.0f}. Export the dates with four-digit years.",
        )
        numbers[is_short] = options[np.arange(len(short)), distances.argmin(axis=1)]
    return pd.Series(numbers.astype(str), years.index, dtype="str")


def _last_year(short: np.ndarray, name: object) -> int:
    """Return where the hundred years end: as usual, unless the dates run on through that."""
    seen = np.unique(short)
    gaps = np.diff(seen, append=seen[0] + 100)
    if gaps[np.searchsorted(seen, _USUAL_LAST_YEAR % 100, side="right") - 1] > 5:
        return _USUAL_LAST_YEAR
    if gaps.max() <= 2:
        raise InputError(
            f"Column {name!r} has two-digit years that span a whole century, so the oldest cannot "
            "be told from the youngest. Export the dates with four-digit years."
        )
    end = int(seen[gaps.argmax()] + gaps.max() // 2) % 100
    return end + (2000 if end < 90 else 1900)


def _local_days(
    column: pd.Series, moments: Moments, zone: str | None, offsets: list[float]
) -> np.ndarray:
    instants, present = moments.instants(column), ~np.isnan(moments.clocks)
    # Files of format version 1 stored no zone.
    if zone == UNKNOWN_ZONE:
        return instants
    if zone is None:
        remedy = "Training's times had none. Convert these to that clock, with no zone."
        refuse_cells(column, present & ~np.isnan(moments.offsets), "a time zone", remedy)
        return moments.clocks
    remedy = f"Training's times had one ({zone}), and these could be local or UTC. Add their zone."
    refuse_cells(column, present & np.isnan(moments.offsets), "no time zone", remedy)
    if zone == OWN_CLOCK:
        remedy = "Training had local times with several offsets. Give local times here too."
        refuse_cells(column, present & ~np.isin(moments.offsets, offsets), "another zone", remedy)
        return moments.clocks
    utc = pd.to_datetime((np.nan_to_num(instants) * 86400).round(), unit="s", utc=True)
    local = (_days(utc.tz_convert(zone).tz_localize(None)) - _days(utc.tz_convert(None))) * 1440
    return moments.clocks + (local.round() - moments.offsets) / 1440


def _groups(text: pd.Series, pattern: str) -> list[pd.Series]:
    """Like str.extract for text that matches, but in compiled code."""
    numbers = range(1, re.compile(pattern).groups + 1)
    return [text.str.replace(pattern, rf"\{number}", regex=True) for number in numbers]


def _whole(digits: pd.Series) -> np.ndarray:
    return np.array(digits.mask(digits == "", "0").astype("int64[pyarrow]"), dtype=int)


def _days(moments: pd.Series | pd.Index) -> np.ndarray:
    return (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _calendar(days: np.ndarray, part: str) -> np.ndarray:
    # A little is added, so that rounding cannot put midnight in the day before.
    days = days + 1e-6 / 24
    if part == "weekday":
        return (np.floor(days) + 3) % 7
    if part == "hour":
        return np.floor(days % 1 * 24)
    if part.startswith("season"):
        # Smooth, so that no score jumps at the turn of a month.
        return (np.cos if "cosine" in part else np.sin)(2 * np.pi * np.floor(days) / _DAYS_PER_YEAR)
    # Models of format version 1 read the month.
    dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, dates.astype("datetime64[M]").astype(np.int64) % 12 + 1)
