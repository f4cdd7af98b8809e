"""The input check: has a column been recoded, rescaled or emptied since training?

A subgroup, a new site or a later year changes a column too. So a change counts only if it has the
form of an export's: known values swapped for as many new ones, a whole distribution moved by one
factor, or nothing left where there was something.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.columns.dates import DateColumn
from costopt.columns.features import Features
from costopt.columns.kinds import Column
from costopt.columns.levels import CategoryColumn
from costopt.columns.profile import FEW_VALUES, GRID, Profile, on_grid
from costopt.columns.schema import Columns, is_empty
from costopt.columns.table import Table
from costopt.columns.text import TextColumn
from costopt.decisions.disclosure import FEWEST_IN_CELL
from costopt.errors import listing

FEWEST_ROWS = 8
SAMPLE_ROWS = 1000
_QUICK_ROWS = 256
# A value is known to be gone if this many rows should have had it.
_EXPECTED = 4
_FACTOR = 3.0
_TEN_YEARS = 3653
REMEDIES = {
    "recoded": "Recode it to the values of training",
    "rescaled": "Convert it to the unit of training",
    "emptied": "Fill it in, or check that it was exported",
}


def sample_of(rows: int) -> slice:
    return slice(None, None, rows // SAMPLE_ROWS + 1)


def by_column(columns: Columns, features: Features) -> np.ndarray:
    """Return the `matrix` that this module reads: each column's value, code or length."""
    matrix = features.values[:, columns.starts] + columns.origins[columns.starts]
    matrix[:, columns.positions(DateColumn)] = features.dates
    if texts := columns.positions(TextColumn):
        matrix[:, texts] = np.exp(matrix[:, texts]).round()
    return matrix


@dataclass(frozen=True)
class Batch:
    """One column of new rows: its `values` (or codes), and the counts of unseen levels."""

    column: Column
    values: np.ndarray
    empty: np.ndarray
    usually_empty: np.ndarray
    unseen: pd.Series

    @classmethod
    def of(cls, columns: Columns, position: int, table: Table, matrix: np.ndarray) -> "Batch":
        """`matrix` is that of `sample_of` the table's rows."""
        column, rows = columns.used[position], sample_of(len(table))
        values = matrix[:, position].astype(float)
        empty, unseen = is_empty(column, values), pd.Series([], dtype=int)
        if isinstance(column, CategoryColumn):
            found = column.words(table.column(column.name).iloc[rows], table.context)
            words = np.array(found.words, dtype=object)[found.rows]
            empty = (words == "") | (empty & ~np.isnan(values))
            unseen = pd.Series(words[np.isnan(values) & ~empty]).value_counts()
        else:
            if len(known := column.profile.values):
                # The matrix has single precision.
                nearest = known[np.abs(values[:, None] - known).argmin(axis=1)]
                values = np.where(np.isclose(values, nearest, rtol=1e-6, atol=0), nearest, values)
                unseen = pd.Series(values[~np.isin(values, known)]).value_counts()
        name, *codes = column.profile.gaps_with or [column.name]
        others = matrix[:, [other.name for other in columns.used].index(str(name))]
        return cls(column, values, empty, np.isin(others, codes), unseen)

    @cached_property
    def present(self) -> np.ndarray:
        return np.sort(self.values[~self.empty])

    @property
    def change(self) -> str | None:
        """'emptied', 'recoded' or 'rescaled', if that is evident."""
        profile, rows = self.column.profile, (~self.usually_empty).sum()
        if len(self.values) < FEWEST_ROWS:
            return None
        if self.empty.all():
            enough = (
                20
                if profile.missing <= 0.2
                else max(100, 2 * _EXPECTED / (1 - profile.missing + 1e-9))
            )
            return "emptied" if rows >= max(enough, 0.2 * len(self.values)) else None
        if isinstance(self.column, CategoryColumn):
            return "recoded" if self._has_new_names(self.column.levels) else None
        if len(self.present) < FEWEST_ROWS or len(profile.quantiles) == 0:
            return None
        if isinstance(self.column, TextColumn):
            return None
        if isinstance(self.column, DateColumn):
            years = (np.median(self.present) - profile.quantiles[[0, -1]]) / 365
            return "rescaled" if years[0] < -60 or years[1] > 60 else None
        if _is_out_of_reach(profile, self.present) or _is_scaled(profile, self.present):
            return "rescaled"
        # Codes start at 0 or 1. A year or a month moves on by itself.
        is_code = len(profile.values) and profile.values[0] <= 1
        return "recoded" if is_code and self._is_swapped(profile.values, alike=False) else None

    def _is_swapped(self, known: np.ndarray, alike: bool) -> bool:
        """Return whether usual values are gone, and as many new ones, `alike` in share, came."""
        shares, rows = self.column.profile.shares, len(self.values)
        absent = ~np.isin(known, self.values)
        gone = absent & (shares * rows >= _EXPECTED)
        gone_share, new_share = shares[gone].sum(), self.unseen.sum() / rows
        new = (self.unseen >= 2).sum()
        if not gone.any() or new < 0.7 * (absent & (shares * rows >= 1.5)).sum():
            return False
        return bool(
            0.4 < new_share / gone_share < 2.5 if alike else gone_share >= 0.2 or new_share >= 0.2
        )

    def _has_new_names(self, levels: list[str]) -> bool:
        unseen, shares = self.unseen, self.column.profile.shares
        filled = np.arange(len(shares)) != (levels.index("") if "" in levels else -1)
        # A column that training seldom saw filled in has few names to compare with.
        if len(unseen) == 0 or self.column.profile.missing > 0.9:
            return False
        if all(word.isdecimal() for word in [*unseen.index, *filter(None, levels)]):
            known = [int(level) for level in levels if level]
            if min(known, default=0) > 1 and min(map(int, unseen.index)) > max(known):
                return False
        closed = (shares >= 0.001).sum() <= FEW_VALUES and shares[: len(levels)].sum() > 0.9
        if closed and self._is_swapped(
            np.where(filled, np.arange(len(shares)), self.values[0]), alike=True
        ):
            return True
        # Many levels may all be new, as at new sites. But new sites are named like the old ones.
        if (
            unseen.sum() < 0.9 * (~self.empty).sum()
            or shares[: len(levels)][filled[: len(levels)]].sum() * len(self.values) < 2 * _EXPECTED
        ):
            return False
        shapes = set(map(_shape, levels))
        foreign = [_shape(word) not in shapes for word in unseen.index]
        extended = [
            not {*word.split(" ", 1), *word.rsplit(" ", 1)}.isdisjoint(levels)
            for word in unseen.index[:50]
        ]
        return bool(
            len(unseen) >= 3 and max(np.average(foreign, weights=unseen), np.mean(extended)) >= 0.8
        )

    @property
    def drift(self) -> float:
        """The largest change in any share of the rows: with certain levels, or below a value."""
        profile = self.column.profile
        gap = abs(self.empty.mean() - profile.missing)
        if isinstance(self.column, CategoryColumn):
            codes = np.nan_to_num(self.values, nan=len(profile.shares)).astype(int)
            now = np.bincount(codes, minlength=len(profile.shares) + 1)[:-1] / len(codes)
            return float(max(gap, _pooled_distance(profile.shares, now)))
        if len(self.present) == 0 or len(profile.quantiles) == 0:
            return float(gap)
        return float(max(gap, _distance(profile.quantiles, self.present.astype(np.float32))))

    def descriptions(self, discreet: bool = False) -> tuple[str, str]:
        """Say what training saw and what came now; if `discreet`, nothing of few rows."""
        column, profile = self.column, self.column.profile
        if isinstance(column, CategoryColumn):
            codes = pd.Series(self.present).value_counts()
            counts = pd.concat(
                [codes.set_axis([column.label(int(c)) for c in codes.index]), self.unseen]
            )
            counts = counts[counts >= FEWEST_IN_CELL] if discreet else counts
            was = listing(filter(None, column.levels), 4)
            now = listing(
                counts.sort_values(ascending=False, kind="stable").index, 4
            ) or "rare levels" * (not self.empty.all())
        else:
            was, now = (
                _span(column, q, discreet) for q in (profile.quantiles, on_grid(self.present))
            )
        return _with_gaps(was, profile.missing), _with_gaps(now, float(self.empty.mean()))


def _is_out_of_reach(profile: Profile, present: np.ndarray) -> bool:
    (low, high), middle = profile.quantiles[[0, -1]], np.median(present)
    above = middle > high + 3 * (high - low) and abs(middle) > 1.5 * abs(high)
    return bool(
        above
        or (low > 0 and middle < low / _FACTOR)
        or middle < low - 3 * (high - low) - abs(low) / 2
    )


def _is_scaled(profile: Profile, present: np.ndarray) -> bool:
    """Return whether one large factor turns training's distribution into this one."""
    sizes = np.sort(np.abs(present[present != 0]))
    if len(sizes) < FEWEST_ROWS or len(profile.sizes) == 0:
        return False
    shifts = np.log(on_grid(sizes) / profile.sizes)[3:-3]
    shift, noise = np.median(shifts), 1 / np.sqrt(len(sizes))
    if abs(shift) < np.log(_FACTOR):
        return False
    # A small batch may be one customer's or one ward's, so it must leave training's range.
    outside = ((sizes > 1.5 * profile.sizes[-1]) | (sizes < profile.sizes[0] / 1.5)).mean()
    if len(present) < 100 and outside < 0.5:
        return False
    # Dividing whole numbers leaves fractions, so small whole ones are a subgroup, such as children.
    if shift < 0 and outside == 0 and not (sizes % 1).any():
        return False
    if sizes[int(0.99 * (len(sizes) - 1))] > 2 * np.exp(shift) * profile.sizes[-1]:
        return False
    spread = np.log(profile.sizes[-4] / profile.sizes[3])
    is_even = np.abs(shifts - shift).mean() < 0.1 * abs(shift) + spread * noise * 0.6
    return bool(is_even and _distance(profile.sizes, sizes) > 2 * noise)


def _distance(quantiles: np.ndarray, ordered: np.ndarray) -> float:
    """Kolmogorov's distance, at the quantiles, giving ties the benefit of the doubt."""
    marks = quantiles.astype(ordered.dtype)
    below, upto = (
        np.searchsorted(ordered, marks, side) / len(ordered) for side in ("left", "right")
    )
    return float(np.maximum(below - GRID, GRID - upto).clip(0).max())


def _pooled_distance(before: np.ndarray, now: np.ndarray) -> float:
    """Total variation, with rare levels pooled, since their noise alone would add up to much."""
    common = before >= 0.02
    change = np.append((now - before)[common], (now - before)[~common].sum())
    return float((np.abs(change).sum() + abs(change.sum())) / 2)


def _shape(word: str) -> str:
    """
    >>> _shape("Ward 12-B")
    'a 9-a'
    """
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+(?:[ .']+[^\W\d_]+)*", "a", word))


def _span(column: Column, quantiles: np.ndarray, discreet: bool) -> str:
    if len(quantiles) == 0:
        return ""
    end = 7 if discreet else 1
    marks = quantiles[[end, len(GRID) // 2, -1 - end]]
    is_date = isinstance(column, DateColumn)
    low, middle, high = (np.datetime64(int(x), "D") if is_date else f"{x:.4g}" for x in marks)
    unit = " characters" * isinstance(column, TextColumn)
    return f"{'quartiles ' * discreet}{low} to {high}{unit}, median {middle}"


def _with_gaps(text: str, missing: float) -> str:
    return (
        "only empty cells"
        if not text
        else f"{text}, {missing:.0%} empty"
        if missing >= 0.005
        else text
    )


class Screen:
    """A few sums over a whole matrix that clear most columns, so that the check costs little."""

    def __init__(self, columns: Columns) -> None:
        self._columns, used = columns, columns.used
        profiles = [column.profile for column in used]
        self._is_category = np.array([isinstance(column, CategoryColumn) for column in used])
        self._sizes = np.array(
            [np.log(p.sizes[1:-1]).mean() if len(p.sizes) else np.nan for p in profiles]
        )
        self._blanks = np.array(
            [
                c.levels.index("") if isinstance(c, CategoryColumn) and "" in c.levels else np.nan
                for c in used
            ]
        )
        # More unseen levels than this are worth a look.
        self._unseen = np.array(
            [0 if len(p.shares) <= FEW_VALUES else 0.5 * (1 - p.missing) for p in profiles]
        )
        ends = np.array(
            [p.quantiles[[0, -1]] if len(p.quantiles) else [-np.inf, np.inf] for p in profiles]
        ).T
        self._low, self._high = ends + np.array([[-1], [1]]) * (
            1e-6 * np.abs(ends) + [_TEN_YEARS * isinstance(c, DateColumn) for c in used]
        )
        self._outside = np.array([0 if len(p.values) else 0.3 for p in profiles])

    def suspects(self, matrix: np.ndarray) -> np.ndarray:
        values = matrix[:: len(matrix) // _QUICK_ROWS + 1]
        gaps, sizes = np.isnan(values), np.abs(values)
        counted = sizes > 0
        logs = np.log(sizes, where=counted, out=np.zeros_like(sizes)).sum(axis=0)
        moved = np.abs(logs - self._sizes * counted.sum(axis=0)) > 0.7 * counted.sum(axis=0)
        outside = ((values < self._low) | (values > self._high)).sum(axis=0) > self._outside * (
            ~gaps
        ).sum(axis=0)
        unseen = self._is_category & (gaps.sum(axis=0) > 1 + self._unseen * len(values))
        return np.flatnonzero(
            moved | outside | unseen | (gaps | (values == self._blanks)).all(axis=0)
        )

    def changes(self, table: Table, features: Features) -> Iterator[tuple[int, Batch]]:
        rows = sample_of(len(features))
        matrix = by_column(self._columns, Features(features.values[rows], features.dates[rows]))
        for position in self.suspects(matrix) if len(matrix) >= FEWEST_ROWS else ():
            if (batch := Batch.of(self._columns, position, table, matrix)).change:
                yield position, batch


def unusual_cells(columns: Columns, table: Table, matrix: np.ndarray) -> np.ndarray:
    """Mark, by row and column, the unseen levels and the values far outside training."""
    marks = np.zeros((len(matrix), len(columns.used)), dtype=bool)
    for position, column in enumerate(columns.used):
        values = matrix[:, position]
        if isinstance(column, CategoryColumn):
            if len(rows := np.flatnonzero(np.isnan(values))):
                found = column.words(table.column(column.name).iloc[rows], table.context)
                marks[rows, position] = (np.array(found.words) != "")[found.rows]
        elif isinstance(column, DateColumn):
            low, high = (
                column.profile.quantiles[[0, -1]] if len(column.profile.quantiles) else (0, 0)
            )
            marks[:, position] = (values < low - _TEN_YEARS) | (values > high + _TEN_YEARS)
        elif not isinstance(column, TextColumn):
            marks[:, position] = column.profile.is_far(values)
    return marks
