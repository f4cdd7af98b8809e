"""A Bayesian bootstrap of weighted sums, whose cost barely grows with the number of rows."""

import numpy as np

from costopt.decisions.scored import Scored

REPLICATES = 1000
_MAX_BUCKETS = 1000


class Bootstrap:
    """Sums shaped [replicate, class, ...]. Replicate 0 is the data as observed.

    Patients (or rows) are dealt at random into buckets, and the buckets are reweighted. A
    bucket is a union of independent units, so the variance is that of resampling the units.
    """

    def __init__(self, scored: Scored, replicates: int = REPLICATES) -> None:
        self._replicates = replicates
        self.scored, self.classes = scored, scored.logits.shape[1] + 1
        self._random = np.random.default_rng(0)
        units = np.arange(len(scored.y))
        if scored.groups is not None:
            units = np.unique(scored.groups, return_inverse=True)[1]
        buckets = self._random.permutation(units.max() + 1)[units] % _MAX_BUCKETS
        self._keys = buckets * self.classes + scored.y
        self._draws = self._gamma(1.0, (int(buckets.max()) + 1,))
        self._draws[0] = 1
        self.totals = self.sums(1.0)

    def _gamma(self, count: float, shape: tuple[int, ...]) -> np.ndarray:
        effect = self.scored.design_effect
        return self._random.gamma(count / effect, effect, (self._replicates + 1, *shape))

    def sums(self, values: np.ndarray | float) -> np.ndarray:
        return self._resample(self._keys, self.scored.weights * values, 1)[..., 0]

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.sums(values) * self.scale(self.totals)).sum(axis=1)

    def counts(self, bins: np.ndarray, size: int) -> np.ndarray:
        return self._resample(self._keys * size + bins, self.scored.weights, size)

    def _resample(self, keys: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
        buckets = self._draws.shape[1]
        table = np.bincount(keys, values, buckets * self.classes * size).reshape(buckets, -1)
        return (self._draws @ table).reshape(-1, self.classes, size)

    def pseudo_counts(self, decisions: int) -> np.ndarray:
        """Return Jeffreys' prior for a confusion matrix, so that 30 of 30 is not a certainty."""
        right = np.eye(self.classes, decisions)
        draws = self._gamma(0.5, right.shape) * right
        draws += self._gamma(0.5 / (decisions - 1), right.shape) * (1 - right)
        draws[0] = 0
        squares = self.sums(self.scored.weights)[0]
        return draws * (squares / np.maximum(self.totals[0], 1e-300))[:, None]

    def scale(self, totals: np.ndarray) -> np.ndarray:
        """Return factors by class that make `totals` sum to 1 and honour a stated prevalence."""
        prevalence, first = self.scored.prevalence, self.scored.first_event
        if prevalence is None:
            return np.ones_like(totals) / totals.sum(axis=1, keepdims=True)
        factors = np.empty_like(totals)
        for side, share in ((slice(first), 1 - prevalence), (slice(first, None), prevalence)):
            factors[:, side] = share / totals[:, side].sum(axis=1, keepdims=True)
        return factors
