"""Predictors made of other predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from costopt.columns.features import Features
from costopt.learners.additive import Additive, SparseLinear
from costopt.learners.base import Predictor
from costopt.threads import threaded_map
from costopt.views.base import View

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


@dataclass(frozen=True)
class Viewed:
    """A predictor that reads a view of the features."""

    view: View
    inner: Predictor

    def logits(self, features: Features) -> np.ndarray:
        return self.inner.logits(self.view.transform(features))

    def contributions(self, features: Features) -> np.ndarray:
        matrix, credit = self.view.transform(features), self.view.credit
        if isinstance(self.inner, SparseLinear):
            return self.inner.contributions(matrix, credit)
        return np.stack([part.T @ credit for part in self.inner.contributions(matrix).T], axis=2)


Member = Predictor | Viewed


@dataclass(frozen=True)
class Blended:
    """A weighted sum of members' log-odds."""

    members: Sequence[Member]
    weights: Sequence[float]

    @classmethod
    def merged(cls, members: Sequence[Member], weights: Sequence[float]) -> "Blended":
        pairs = list(zip(members, weights, strict=True))
        parts: list[tuple[Member, float]] = [pair for pair in pairs if isinstance(pair[0], Viewed)]
        if plain := [
            (member, weight) for member, weight in pairs if not isinstance(member, Viewed)
        ]:
            parts.append((weighted_sum(*zip(*plain, strict=True)), 1.0))
        return cls(*zip(*parts, strict=True))

    @property
    def only(self) -> Member | None:
        return self.members[0] if len(self.members) == 1 else None

    def logits(self, features: Features, threads: int = 1) -> np.ndarray:
        """Bound the memory that encoded copies can take, and share large batches among threads."""
        threads = max(1, min(threads, len(features) // _ROWS_PER_THREAD))
        chunks, score = features.chunks(_CHUNK_CELLS, threads), partial(self._sum, "logits")
        return np.concatenate(list(threaded_map(score, chunks, threads)))

    def contributions(self, features: Features) -> np.ndarray:
        return self._sum("contributions", features)

    def _sum(self, method: str, features: Features) -> np.ndarray:
        terms = (
            weight
            * getattr(member, method)(features if isinstance(member, Viewed) else features.values)
            for member, weight in zip(self.members, self.weights, strict=True)
        )
        return sum(terms, np.zeros(1))
