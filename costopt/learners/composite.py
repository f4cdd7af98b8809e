"""Predictors made of other predictors."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from costopt.learners.additive import Additive
from costopt.learners.base import Predictor

_CHUNK_CELLS = 1_000_000
_ROWS_PER_THREAD = 2000


@dataclass(frozen=True)
class Sum:
    """A weighted sum of log-odds, such as a blend of trials."""

    parts: list[Predictor]
    weights: list[float]

    def logits(self, X: np.ndarray) -> np.ndarray:
        terms = (w * part.logits(X) for part, w in zip(self.parts, self.weights, strict=True))
        return sum(terms, np.zeros(1))

    def contributions(self, X: np.ndarray) -> np.ndarray:
        terms = (w * p.contributions(X) for p, w in zip(self.parts, self.weights, strict=True))
        return sum(terms, np.zeros(1))


@dataclass(frozen=True)
class Screened:
    """A predictor that sees only some features."""

    features: np.ndarray
    inner: Predictor

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self.inner.logits(X.take(self.features, axis=1))

    def contributions(self, X: np.ndarray) -> np.ndarray:
        seen = self.inner.contributions(X.take(self.features, axis=1))
        found = np.zeros((*X.shape, seen.shape[2]))
        found[:, self.features] = seen
        return found


def weighted_sum(parts: Sequence[Predictor], weights: Sequence[float]) -> Predictor:
    """Return a flat sum, with all additive parts merged into one."""
    terms: list[tuple[Predictor, float]] = []
    for part, weight in zip(parts, weights, strict=True):
        nested = (
            zip(part.parts, part.weights, strict=True) if isinstance(part, Sum) else [(part, 1)]
        )
        terms += [(inner, float(weight * share)) for inner, share in nested]
    if len(terms) == 1 and isinstance(only := terms[0][0], Screened):
        return Screened(only.features, weighted_sum([only.inner], [terms[0][1]]))
    additive = [(part, weight) for part, weight in terms if isinstance(part, Additive)]
    terms = [(part, weight) for part, weight in terms if not isinstance(part, Additive)]
    if additive:
        terms.append((Additive.total(*zip(*additive, strict=True)), 1.0))
    if len(terms) == 1 and terms[0][1] == 1:
        return terms[0][0]
    return Sum([part for part, _ in terms], [weight for _, weight in terms])


def logits_in_chunks(predictor: Predictor, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """Bound the memory that encoded copies of X can take, and share large batches among threads."""
    threads = max(1, min(threads, len(X) // _ROWS_PER_THREAD))
    chunks = np.array_split(X, max(threads, min(len(X), X.size // _CHUNK_CELLS + 1)))
    if threads == 1:
        return np.concatenate([predictor.logits(chunk) for chunk in chunks])
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(predictor.logits, chunks)))
