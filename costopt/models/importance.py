"""Which columns a model uses, judged on made-up rows, so that no training row is needed."""

from functools import cached_property

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.features import Features
from costopt.columns.kinds import kind_of
from costopt.columns.levels import CategoryColumn
from costopt.decisions.rule import probabilities_of

_ROWS, _MOST_GROUPS = 128, 48
_SHAPES, _LEVELS = 6, 8


class Importance:
    def __init__(self, chain: Chain) -> None:
        self._chain, self._columns = chain, chain.columns
        self.rows = chain.columns.draw(_ROWS, 0)
        self.logits = chain.predictor.logits(self.rows)

    def changes(self, groups: list[np.ndarray], other: Features) -> np.ndarray:
        """Return how far the log-odds move, on average, when each group of columns is `other`'s."""
        mixed = [self._columns.mixed(self.rows, other, group) for group in groups]
        after = self._chain.predictor.logits(Features.joined(mixed))
        return np.abs(after.reshape(len(groups), *self.logits.shape) - self.logits).mean(
            axis=(1, 2)
        )

    @cached_property
    def ranking(self) -> pd.Series:
        """The effect of shuffling each column, largest first, less a wide table's weakest."""
        positions = np.arange(len(self._columns.used))
        while True:
            groups = np.array_split(positions, min(len(positions), _MOST_GROUPS))
            changes = self.changes(groups, self.rows[::-1])
            order = np.argsort(-changes, kind="stable")
            if len(groups) == len(positions):
                names = [self._columns.used[position].name for position in positions[order]]
                return pd.Series(changes[order], pd.Index(names, name="column"), name="importance")
            kept = max(_MOST_GROUPS // len(groups[0]), _MOST_GROUPS // 4)
            positions = np.concatenate([groups[group] for group in order[:kept]])

    def effects(self) -> pd.DataFrame:
        """Return the mean event probability as each leading column moves and the rest stay."""
        columns, calibration, records = self._columns, self._chain.calibration, []
        positions = {c.name: n for n, c in enumerate(columns.used) if kind_of(c) != "text"}
        for name in [name for name in self.ranking[self.ranking > 0].index if name in positions][
            :_SHAPES
        ]:
            column = columns.used[positions[name]]
            if isinstance(column, CategoryColumn):
                grid = dict(enumerate(column.levels[:_LEVELS]))
            else:
                marks = column.profile.quantiles[3:-3]
                grid = {
                    value: value
                    for value in np.unique(marks if len(set(marks)) > 1 else column.profile.values)
                }
            for value, shown in grid.items():
                logits = self._chain.logits(columns.with_value(self.rows, positions[name], value))
                chance = (
                    probabilities_of(logits)[:, calibration.classes.first_event :]
                    .sum(axis=1)
                    .mean()
                )
                records.append((name, kind_of(column), shown, chance))
        return pd.DataFrame(records, columns=["column", "kind", "value", "probability"])
