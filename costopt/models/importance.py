"""Which columns a model uses, judged on made-up rows, so that no training row is needed."""

from functools import cached_property

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.features import Features

_ROWS, _MOST_GROUPS = 128, 48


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
