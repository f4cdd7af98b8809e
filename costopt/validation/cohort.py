"""Who was studied: each predictor by outcome, in aggregates that describe no small group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from costopt.columns.dates import DateColumn
from costopt.columns.features import Features
from costopt.columns.kinds import Column
from costopt.columns.levels import CategoryColumn
from costopt.columns.schema import Columns, is_empty
from costopt.columns.table import Table
from costopt.columns.text import TextColumn
from costopt.decisions.disclosure import FEWEST_IN_CELL, is_small

_MOST_LEVELS, _MOST_COLUMNS = 8, 300
_HEADINGS = ["column", "level", "measure"]
_FIGURES = [f"{side}{part}" for side in ("others", "events") for part in ("", "_low", "_high")]
Row = list[str | float]


@dataclass(frozen=True)
class Cohort:
    """`index` labels the rows that were used, if by whole numbers, and `skipped` those left out."""

    index: np.ndarray | None
    skipped: np.ndarray
    predictors: list[Row]

    @classmethod
    def of(
        cls, table: Table, columns: Columns, features: Features, is_event: np.ndarray
    ) -> "Cohort":
        index, skipped = table.frame.index, table.context.raw.skipped
        sides = [np.flatnonzero(~is_event), np.flatnonzero(is_event)]
        dates = iter(features.dates.T)
        rows: list[Row] = []
        for column, start in list(zip(columns.used, columns.starts, strict=True))[:_MOST_COLUMNS]:
            values = next(dates) if isinstance(column, DateColumn) else features.values[:, start]
            rows += _described(column, [np.ascontiguousarray(values).take(side) for side in sides])
        is_numbered = index.dtype.kind in "iu" and index.is_unique
        return cls(
            index.to_numpy() if is_numbered else None,
            np.empty(0, int) if skipped is None else skipped,
            rows,
        )

    def columns_unlike(self, other: "Cohort") -> list[str]:
        tables = pd.concat([self.table(), other.table()])
        return tables.drop_duplicates(keep=False)["column"].unique().tolist()

    def table(self) -> pd.DataFrame:
        """A quantity has its quartiles and a level its count. NaN is withheld."""
        return pd.DataFrame(self.predictors, columns=[*_HEADINGS, *_FIGURES])


def _described(column: Column, sides: list[np.ndarray]) -> Iterator[Row]:
    empty = [is_empty(column, side) for side in sides]
    gaps, present = (
        np.array([side.sum() for side in empty]),
        [x[~gone] for x, gone in zip(sides, empty, strict=True)],
    )
    origin = getattr(column, "origin", 0.0)
    levels: Sequence[tuple[str, float]] | None = None
    if isinstance(column, CategoryColumn):
        levels = [(name, code) for code, name in enumerate(column.levels) if name][:_MOST_LEVELS]
        gaps, present = gaps * ("" in column.levels), present if "" in column.levels else sides
    elif 0 < len(column.profile.values) <= 2 and not isinstance(column, DateColumn | TextColumn):
        levels = [
            (f"{value:g}", float(np.float32(value - origin))) for value in column.profile.values
        ]
    if levels is None:
        measure = (
            "date"
            if isinstance(column, DateColumn)
            else "length"
            if isinstance(column, TextColumn)
            else "median"
        )
        marks = [
            np.quantile(x, [0.5, 0.25, 0.75])
            if len(x) >= 2 * FEWEST_IN_CELL
            else np.full(3, np.nan)
            for x in present
        ]
        found = np.concatenate(marks).astype(float)
        yield [
            column.name,
            "",
            measure,
            *(np.exp(found).round() if measure == "length" else found + origin).tolist(),
        ]
        if gaps.any():
            yield _counted(column.name, "(missing)", np.where(is_small(gaps), np.nan, gaps))
        return
    counts = {name: np.array([(x == code).sum() for x in present]) for name, code in levels} | {
        "(missing)": gaps
    }
    counts = {
        name: found for name, found in counts.items() if found.any() and not is_small(found).any()
    }
    # What is left must be no small group either, or a subtraction would give it away.
    while is_small(rest := np.array(list(map(len, sides))) - sum(counts.values())).any() and counts:
        del counts[min(counts, key=lambda name: counts[name].sum())]
    for name, found in counts.items():
        yield _counted(column.name, name, found)
    if rest.any():
        yield _counted(column.name, "(other or withheld)", np.where(is_small(rest), np.nan, rest))


def _counted(column: str, level: str, counts: np.ndarray) -> Row:
    return [
        column,
        level,
        "count",
        float(counts[0]),
        np.nan,
        np.nan,
        float(counts[1]),
        np.nan,
        np.nan,
    ]
