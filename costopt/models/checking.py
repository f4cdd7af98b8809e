"""The input check as a model applies it: only a column that the model relies on can stop it."""

import itertools
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.changes import REMEDIES, Batch, Screen, by_column, sample_of, unusual_cells
from costopt.columns.features import Features
from costopt.columns.kinds import kind_of
from costopt.columns.schema import Columns
from costopt.columns.table import Table
from costopt.errors import InputError
from costopt.models.importance import Importance

# A column is relied on if it moves the log-odds this far, or by this share of their spread.
_RELIED = 0.02
_DRIFTED = 0.1


class Checker:
    def __init__(self, chain: Chain) -> None:
        self._chain, self._screen = chain, Screen(chain.columns)
        self._relied: dict[int, bool] = {}

    @cached_property
    def _importance(self) -> Importance:
        return Importance(self._chain)

    def relies_on(self, position: int) -> bool:
        """Shuffle the column in made-up rows, then empty it, and see whether the scores move."""
        if position not in self._relied:
            found, rows = self._importance, self._importance.rows
            blank = Features(
                rows.values * np.nan, rows.dates * np.nan, [text * 0 for text in rows.texts]
            )
            effect = max(
                found.changes([np.array([position])], other)[0] for other in (rows[::-1], blank)
            )
            self._relied[position] = effect > _RELIED * min(1, found.logits.std(axis=0).max())
        return self._relied[position]

    def refuse_changes(self, table: Table, features: Features) -> None:
        changed = (
            b for position, b in self._screen.changes(table, features) if self.relies_on(position)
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

    def comparison(self, table: Table, features: Features, discreet: bool = False) -> pd.DataFrame:
        columns, records = self._chain.columns, []
        if len(table) == 0:
            raise InputError("X has no rows to check. Pass at least one.")
        changes, unusual = (
            dict(self._screen.changes(table, features)),
            unusual_cells(columns, table, by_column(columns, features)),
        )
        sample = by_column(columns, features[sample_of(len(table))])
        for position, column in enumerate(columns.used):
            batch = changes.get(position) or Batch.of(columns, position, table, sample)
            drifted = batch.drift > _DRIFTED + 1.5 / np.sqrt(len(batch.values))
            training, now = batch.descriptions(discreet)
            records.append(
                {
                    "column": column.name,
                    "kind": kind_of(column),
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


def unusual_names(columns: Columns, table: Table, features: Features) -> np.ndarray:
    """Return for each row the columns with an unseen level or a far value, as one text."""
    marks, names = (
        unusual_cells(columns, table, by_column(columns, features)),
        np.full(len(table), "", dtype=object),
    )
    for position in np.flatnonzero(marks.any(axis=0)):
        rows = marks[:, position]
        names[rows] += (
            np.where(names[rows] == "", "", "; ").astype(object) + columns.used[position].name
        )
    return names
