"""The input check as a model applies it: only a column that the model relies on can stop it."""

import itertools
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.changes import REMEDIES, Batch, Screen, unusual_cells
from costopt.columns.dates import DateColumn
from costopt.columns.numbers import NumberColumn
from costopt.columns.schema import Columns
from costopt.columns.table import Table
from costopt.errors import InputError

_ROWS = 200
# A column is relied on if it moves the log-odds this far, or by this share of their spread.
_RELIED = 0.05
_DRIFTED = 0.1
_KINDS = {NumberColumn: "number", DateColumn: "date"}


class Checker:
    def __init__(self, chain: Chain) -> None:
        self._chain, self._screen = chain, Screen(chain.columns)
        self._relied: dict[int, bool] = {}

    @cached_property
    def _made_up(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._chain.columns.draw(_ROWS, 0)
        return rows, self._chain.predictor.logits(rows)

    def relies_on(self, position: int) -> bool:
        """Shuffle the column in made-up rows, then empty it, and see whether the scores move."""
        if position not in self._relied:
            (rows, before), own = self._made_up, self._chain.columns.owners == position
            changed = np.concatenate(
                [np.where(own, other, rows) for other in (rows[::-1], np.float32("nan"))]
            )
            after = self._chain.predictor.logits(changed).reshape(2, *before.shape)
            effect = np.sqrt(((after - before) ** 2).mean(axis=1)).max()
            self._relied[position] = effect > _RELIED * min(1, before.std(axis=0).max())
        return self._relied[position]

    def refuse_changes(self, table: Table, matrix: np.ndarray) -> None:
        changed = (
            b for position, b in self._screen.changes(table, matrix) if self.relies_on(position)
        )
        findings = [
            f"Column {batch.column.name!r} seems to have been {batch.change}: training saw {was}, "
            f"and these rows have {now}. {REMEDIES[str(batch.change)]}."
            for batch in itertools.islice(changed, 3)
            for was, now in [batch.descriptions()]
        ]
        if findings:
            remedy = "If the rows are right as they are, score them with check=False (--no-check)."
            raise InputError(" ".join([*findings, remedy]))

    def comparison(self, table: Table, matrix: np.ndarray) -> pd.DataFrame:
        columns, records = self._chain.columns, []
        changes, unusual = (
            dict(self._screen.changes(table, matrix)),
            unusual_cells(columns, table, matrix),
        )
        for position, column in enumerate(columns.used):
            batch = changes.get(position) or Batch.of(columns, position, table, matrix)
            drifted = batch.drift > _DRIFTED + 1.5 / np.sqrt(len(batch.values))
            training, now = batch.descriptions()
            records.append(
                {
                    "column": column.name,
                    "kind": _KINDS.get(type(column), "category"),
                    "status": batch.change
                    if position in changes
                    else "drifted"
                    if drifted
                    else "ok",
                    "refused": position in changes and self.relies_on(position),
                    "drift": batch.drift,
                    "unusual": unusual[:, position].mean(),
                    "missing_in_training": column.profile.missing,
                    "missing_now": batch.empty.mean(),
                    "training": training,
                    "now": now,
                }
            )
        return pd.DataFrame(records).set_index("column")


def unusual_names(columns: Columns, table: Table, matrix: np.ndarray) -> np.ndarray:
    """Return for each row the columns with an unseen level or a far value, as one text."""
    marks, names = unusual_cells(columns, table, matrix), np.full(len(matrix), "", dtype=object)
    for position in np.flatnonzero(marks.any(axis=0)):
        rows = marks[:, position]
        names[rows] += (
            np.where(names[rows] == "", "", "; ").astype(object) + columns.used[position].name
        )
    return names
