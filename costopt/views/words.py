"""The words view: the terms of free text, beside flags for levels and for bands of quantities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from costopt.columns.features import Features
from costopt.columns.text import TextColumn
from costopt.hints import Parameters
from costopt.views.base import Fitted, Training

_BANDS, _MOST_FLAGGED = 8, 60


@dataclass(frozen=True)
class Words:
    """Each of the `flagged` features has a flag of size `scale` between each two of its `edges`.

    `texts` pairs the plain feature of each text column with its number of terms.
    """

    texts: np.ndarray
    flagged: np.ndarray
    edges: list[np.ndarray]
    scale: float
    plain_features: int

    @cached_property
    def _widths(self) -> np.ndarray:
        # One flag more than bands, for 'missing'.
        return np.array([len(edges) + 2 for edges in self.edges], int)

    @property
    def credit(self) -> sparse.csr_array:
        plain = np.concatenate([np.repeat(*self.texts.T), np.repeat(self.flagged, self._widths)])
        shape = (len(plain), self.plain_features)
        return sparse.csr_array((np.ones(len(plain)), plain, np.arange(len(plain) + 1)), shape)

    def transform(self, features: Features) -> sparse.csr_array:
        bands = np.empty((len(features), len(self.flagged)), np.int32)
        for n, (feature, edges) in enumerate(zip(self.flagged, self.edges, strict=True)):
            x = features.values[:, feature]
            bands[:, n] = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x))
        bands += np.cumsum(self._widths) - self._widths
        starts = np.arange(len(features) + 1, dtype=np.int32) * len(self.flagged)
        flags = np.full(bands.size, self.scale, np.float32), bands.ravel(), starts
        block = sparse.csr_array(flags, (len(features), self._widths.sum()))
        return sparse.hstack([*features.texts, block], format="csr")


def fit_words(training: Training, settings: Parameters) -> Fitted:
    columns, values = training.columns, training.features.values
    starts = columns.starts[columns.positions(TextColumn)]
    texts = np.column_stack([starts, [text.shape[1] for text in training.features.texts]])
    flagged, edges = np.flatnonzero(training.free), []
    if len(flagged) > _MOST_FLAGGED:
        flagged = np.sort(flagged[np.argsort(-training.residuals().gains[flagged])[:_MOST_FLAGGED]])
    for feature in flagged:
        x = np.sort(values[~np.isnan(values[:, feature]), feature])
        marks = x[np.arange(1, _BANDS) * len(x) // _BANDS] if len(x) else x
        edges.append(
            np.arange(count - 1.0) if (count := columns.levels[feature]) else np.unique(marks)
        )
    view = Words(texts, flagged, edges, settings["flag_size"], len(columns.levels))
    return Fitted(view, np.empty(0, int), np.empty(0, int))
