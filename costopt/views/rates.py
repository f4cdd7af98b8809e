"""Event rates and counts of levels, and of their pairs and triples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from costopt.threads import ready_index

_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
INNER_FOLDS, PERIODS = 5, 12
_MOST_KEYS = 600_000


def keys_of(values: np.ndarray, crosses: np.ndarray) -> np.ndarray:
    """Hash each row's cells, for each cross. A cross is three features, with -1 for none."""
    used, places = np.unique(crosses, return_inverse=True)
    cells = np.where(np.isnan(values[:, used]), np.float32(-1e30), values[:, used] + np.float32(0))
    mixed = (cells.view(np.uint32) + np.uint64(1)) * _FACTORS[0] * (used >= 0).astype(np.uint64)
    mixed ^= mixed >> np.uint64(29)
    keys = np.arange(len(crosses), dtype=np.uint64)
    for place, factor in zip(places.reshape(-1, 3).T, _FACTORS, strict=True):
        keys = keys + mixed[:, place] * factor
    return keys


@dataclass(frozen=True)
class Lookup:
    """`values` has a row for each of the hashed `keys`, and a last one for any other."""

    crosses: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    @cached_property
    def _index(self) -> pd.Index:
        return ready_index(self.keys)

    def at(self, values: np.ndarray) -> np.ndarray:
        rows = self._index.get_indexer(keys_of(values, self.crosses).ravel())
        return self.values.take(rows, axis=0).reshape(len(values), -1)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Lookup, (self.crosses, self.keys, self.values)


def fit_rates(
    values: np.ndarray,
    crosses: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    parts: np.ndarray,
    forward: bool,
    shrinkage: float,
) -> tuple[Lookup, np.ndarray]:
    """Return the rates and counts for new rows, and those for these rows, which omit their label.

    A row learns from the other `parts`, or if they run `forward` in time, from the earlier ones.
    """
    which, keys = pd.factorize(keys_of(values, crosses).ravel())
    which, classes = which.reshape(len(y), -1), y.max() + 1
    prior = np.bincount(y, weights) / weights.sum()

    def totals(rows: np.ndarray) -> np.ndarray:
        cells = (which[rows] * classes + y[rows, None]).ravel()
        found = np.bincount(cells, np.repeat(weights[rows], len(crosses)), len(keys) * classes)
        return found.reshape(-1, classes).astype(np.float32)

    def rates(sums: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(sums, 0) + (shrinkage * prior).astype(np.float32))
        return logs[..., 1:] - logs[..., :1]

    counts, whole = np.bincount(which.ravel()), totals(np.arange(len(y)))
    own = np.empty((*which.shape, classes), np.float32)
    earlier, own[..., -1] = np.zeros_like(whole), counts[which] - 1
    for part in np.unique(parts):
        rows = np.flatnonzero(parts == part)
        inside = totals(rows)
        own[rows, :, :-1] = rates(
            earlier[which[rows]] if forward else (whole - inside)[which[rows]]
        )
        if forward:
            own[rows, :, -1] = earlier[which[rows]].sum(axis=2)
            earlier += inside
    kept = (
        np.argsort(-counts, kind="stable")[:_MOST_KEYS] if len(keys) > _MOST_KEYS else slice(None)
    )
    sums = np.vstack([whole[kept], np.zeros(classes, np.float32)])
    table = np.column_stack([rates(sums), np.append(counts[kept], 0)]).astype(np.float32)
    return Lookup(crosses, keys[kept], table), own.reshape(len(y), -1)
