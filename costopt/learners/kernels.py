"""A support vector machine, stored as plain arrays."""

from dataclasses import dataclass

import numpy as np

from costopt.hints import Estimator
from costopt.learners.base import against_first
from costopt.learners.shapley import OnTerms
from costopt.views.encoding import Encoder

_CHUNK_CELLS = 250_000


@dataclass(frozen=True)
class KernelMachine(OnTerms):
    """`weights` and `intercepts` have a column for each pair of classes."""

    vectors: np.ndarray
    weights: np.ndarray
    intercepts: np.ndarray
    kernel: str
    gamma: float
    degree: int
    coef0: float

    def forward(self, terms: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import pairwise_kernels

        settings = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        count = min(len(terms), len(terms) * len(self.vectors) // _CHUNK_CELLS + 1)
        kernels = (
            pairwise_kernels(chunk, self.vectors, self.kernel, filter_params=True, **settings)
            for chunk in np.array_split(terms.astype(float), count)
        )
        margins = np.concatenate([kernel @ self.weights for kernel in kernels]) + self.intercepts
        if len(self.intercepts) == 1:
            return margins
        # A class scores the pairs that it wins, and its margins break ties, as in scikit-learn.
        classes = np.eye(int((2 * len(self.intercepts)) ** 0.5) + 1)
        first, second = (classes[side] for side in np.triu_indices(len(classes), 1))
        wins, lead = (margins >= 0) @ first + (margins < 0) @ second, margins @ (first - second)
        return against_first(wins + lead / (3 * (np.abs(lead) + 1)))

    @classmethod
    def of(
        cls, svc: Estimator, encoder: Encoder, gamma: float, sizes: np.ndarray
    ) -> "KernelMachine":
        """`sizes` counts the support vectors of each class."""
        owner, dual = np.repeat(np.arange(len(sizes)), sizes), svc.dual_coef_
        pairs = zip(*np.triu_indices(len(sizes), 1), strict=True)
        weights = np.column_stack(
            [(owner == i) * dual[j - 1] + (owner == j) * dual[i] for i, j in pairs]
        )
        kernel = (svc.kernel, float(gamma), svc.degree, svc.coef0)
        return cls(encoder, svc.support_vectors_, weights, svc.intercept_, *kernel)
