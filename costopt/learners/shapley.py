"""Learners that read encoded terms, and have no contributions of their own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from costopt.views.encoding import Encoder

_ORDERS = 2


@dataclass(frozen=True)
class OnTerms(ABC):
    encoder: Encoder

    @abstractmethod
    def forward(self, terms: np.ndarray) -> np.ndarray: ...

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self.forward(self.encoder.transform(X, exact=True))

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Reveal features one by one, starting from the training mean, and credit each its step.

        Every order is also walked backwards, which makes it exact for pairwise interactions.
        """
        terms, random = self.encoder.transform(X, exact=True), np.random.default_rng(0)
        orders = [random.permutation(X.shape[1]) for _ in range(_ORDERS)]
        baseline = self.forward(np.zeros_like(terms[:1]))
        found = np.zeros((*X.shape, baseline.shape[1]))
        for order in [*orders, *(order[::-1] for order in orders)]:
            revealed, before = np.zeros_like(terms), baseline
            for feature in order:
                span = slice(*self.encoder.bounds[feature : feature + 2])
                revealed[:, span] = terms[:, span]
                after = self.forward(revealed)
                found[:, feature] += after - before
                before = after
        return found / (2 * _ORDERS)
