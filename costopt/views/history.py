"""Columns from an entity's earlier rows. They use no label, so they can be made before a search."""

import numpy as np
import pandas as pd

from costopt.columns.cells import Spelling
from costopt.columns.numbers import read_numbers
from costopt.columns.table import Table, TableLike
from costopt.decisions.labels import as_list
from costopt.errors import InputError, listing
from costopt.hints import Duration, Missing, Names, PerRow
from costopt.validation.timeline import read_timeline


def add_history(
    X: TableLike,
    *,
    groups: PerRow,
    timestamps: PerRow,
    window: Duration,
    amounts: Names = (),
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Missing = (),
) -> pd.DataFrame:
    """Return the table with columns that sum up each patient's or card's recent rows.

    A row sees its group's rows within `window` before it, and none at or after its own time. Add
    the columns to the whole log, then pick the rows to train on or to score.

    Args:
        X: The rows, in any order.
        groups: Whose row each is: a column's name, or a value for each row. As in `search`, ids
            that differ only by letter case are one.
        timestamps: Dates or numbers, given likewise.
        window: How far to look back: a duration such as `"30d"`, or a number in the timestamps'
            units.
        amounts: Columns of quantities to compare with their mean in the window.
        decimal: As in `search`.
        date_order: As in `search`.
        missing: As in `search`.

    Returns:
        A pandas frame with the rows and columns of `X`, then `recent_rows`, `time_since_last` (in
        days, for dates), and `AMOUNT_usual` and `AMOUNT_over_usual` for each amount.

    Example:
        >>> log = {"card": ["a", "a", "b"], "day": [1, 4, 4], "amount": [10, 30, 5]}
        >>> log = costopt.add_history(
        ...     log, groups="card", timestamps="day", window=30, amounts=["amount"]
        ... )
        >>> log["amount_over_usual"].tolist()
        [nan, 3.0, nan]
    """
    table = Table(X, Spelling.given(decimal, date_order, missing))
    codes = table.groups(groups)
    timeline = None if timestamps is None else read_timeline(table, timestamps, window, "window")
    if codes is None or timeline is None or not timeline.gap or not len(table):
        raise InputError("A history needs rows, groups=, timestamps= and a window= above zero.")
    reach = min(timeline.gap, 2 * np.ptp(timeline.times) + 1)
    order, starts, ends = _windows(codes, timeline.times, reach)
    has_past = ends > starts
    since = np.where(has_past, timeline.times - timeline.times[order][ends - 1], np.nan)
    added = {"recent_rows": ends - starts, "time_since_last": since}

    def summed(values: np.ndarray) -> np.ndarray:
        # Within groups, so that one's huge amounts cannot round away another's small ones.
        ordered = values[order].astype(float)
        running = pd.Series(ordered).groupby(codes[order]).cumsum().to_numpy()
        first, last = running[starts], running[ends - 1]
        total = last - first + ordered[starts]
        # A payment and its refund must make zero, not a residue of rounding to divide by.
        is_residue = np.abs(total) <= 16 * np.spacing(np.maximum(np.abs(first), np.abs(last)))
        return np.where(has_past & ~is_residue, total, 0)

    for name in as_list(amounts):
        column = table.columns[table.position(name, "amounts")]
        values = read_numbers(column, table.context).checked(column, "Correct those cells.")
        with np.errstate(all="ignore"):
            usual = summed(np.nan_to_num(values)) / summed(~np.isnan(values))
            added[f"{column.name}_usual"] = usual
            added[f"{column.name}_over_usual"] = np.where(usual > 0, values / usual, np.nan)
    if clashes := [name for name in added if name in table.names]:
        raise InputError(f"X already has the columns {listing(clashes)}. Rename or drop them.")
    return table.frame.assign(**added)


def _windows(codes: np.ndarray, times: np.ndarray, window: float) -> tuple[np.ndarray, ...]:
    """Return the rows in order of group and time, and where in it each row's window starts and
    ends.
    """
    moments, ranks = np.unique(times, return_inverse=True)
    offsets = codes.astype(np.int64) * len(moments)
    order = np.argsort(offsets + ranks, kind="stable")
    keys = (offsets + ranks)[order]
    # Days are fractions, so a row exactly a window earlier must not fall out by rounding.
    earliest = moments.searchsorted(times - window - 4 * np.spacing(np.abs(times) + window))
    return order, keys.searchsorted(offsets + earliest), keys.searchsorted(offsets + ranks)
