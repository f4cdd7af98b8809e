"""Contributions for learners that have none of their own."""

from collections.abc import Callable

import numpy as np

from costopt.learners.encoding import Encoder

_ORDERS = 2


def sampled_shapley(
    forward: Callable[[np.ndarray], np.ndarray], encoder: Encoder, X: np.ndarray
) -> np.ndarray:
    """Reveal features one by one, starting from the training mean, and credit each its step.

    Every order is also walked backwards, which makes the result exact for pairwise interactions.
    """
    terms, random = encoder.transform(X), np.random.default_rng(0)
    orders = [random.permutation(X.shape[1]) for _ in range(_ORDERS)]
    baseline = forward(np.zeros_like(terms[:1]))
    found = np.zeros((*X.shape, baseline.shape[1]))
    for order in [*orders, *(order[::-1] for order in orders)]:
        revealed, before = np.zeros_like(terms), baseline
        for feature in order:
            span = slice(*encoder.bounds[feature : feature + 2])
            revealed[:, span] = terms[:, span]
            after = forward(revealed)
            found[:, feature] += after - before
            before = after
    return found / (2 * _ORDERS)
