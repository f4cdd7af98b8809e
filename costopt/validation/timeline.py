"""Reading timestamps, and the gap before labels arrive."""

import re
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from costopt.columns.dates import Moments, read_moments
from costopt.columns.kinds import recognise
from costopt.columns.numbers import Numbers
from costopt.columns.table import Table, require_present
from costopt.errors import InputError
from costopt.hints import Duration, PerRow, Plain

_DAYS = {
    "mo": 30.4375,
    "month": 30.4375,
    "y": 365.25,
    "yr": 365.25,
    "year": 365.25,
    "w": 7,
    "week": 7,
}


@dataclass(frozen=True)
class Timeline:
    times: np.ndarray
    gap: float


def read_timeline(
    table: Table, timestamps: PerRow | None, gap: Duration | None, role: str = "gap"
) -> Timeline | None:
    """`role` is the argument that gave the `gap`."""
    if timestamps is None:
        if gap is not None:
            raise InputError("gap= (--gap) needs timestamps= (--timestamps) to measure it on.")
        return None
    column = table.per_row(timestamps, "timestamps")
    cells, remedy = recognise(column, table.context), "Timestamps must be dates or numbers."
    if isinstance(cells, Numbers):
        kind, times = "number", cells.checked(column, remedy)
    else:
        moments = cells if isinstance(cells, Moments) else read_moments(column, table.context)
        kind, times = "date", moments.instants(column, remedy)
    require_present(column, np.isnan(times))
    return Timeline(times, 0.0 if gap is None else _read_gap(gap, kind, role))


def _read_gap(gap: Plain, kind: str, role: str) -> float:
    is_number = isinstance(gap, Real) and not isinstance(gap, np.timedelta64)
    length = np.nan
    if is_number and (kind == "number" or gap == 0):
        length = float(gap)
    elif not is_number and kind == "date":
        length = _days_in(gap, role)
    if not length >= 0:
        wanted = "a duration such as '30d'" if kind == "date" else "a number in their units"
        raise InputError(f"{role} is {gap!r}, but the timestamps are {kind}s: give {wanted}.")
    return length


def _days_in(gap: Plain, role: str) -> float:
    if isinstance(gap, str):
        if re.fullmatch(r"[\d.\s]*|.*\d\s*[mM]\b.*", gap) and not gap.startswith("P"):
            raise InputError(
                f"{role} is {gap!r}, whose unit is missing or ambiguous. Give a duration such as "
                "'30d', '6 months' or '6min'."
            )
        long = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]+?)s?\s*", gap.lower())
        if long and long[2] in _DAYS:
            return float(long[1]) * _DAYS[long[2]]
        gap = re.sub(r"(?<![a-z])d(?![a-z])", "D", gap)
    return float(pd.to_timedelta(gap, errors="coerce") / pd.Timedelta(days=1))
