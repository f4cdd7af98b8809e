"""The sample that a model of a binary outcome needs (Riley and others, 2019 and 2020)."""

import math

import numpy as np

from costopt.decisions.scored import Scored

_SHRINKAGE, _MARGIN = 0.9, 0.05


def cox_snell(scored: Scored) -> float:
    """Return the R-squared of the probabilities of an event."""
    chances, rate = scored.event_probability, np.average(scored.is_event, weights=scored.weights)
    fit = np.average(
        np.log(np.where(scored.is_event, chances, 1 - chances) + 1e-15), weights=scored.weights
    )
    return float(1 - np.exp(-2 * (fit - _null_fit(float(rate)))))


def _null_fit(rate: float) -> float:
    return rate * math.log(rate) + (1 - rate) * math.log(1 - rate)


def riley_minimum(parameters: int, prevalence: float, r_squared: float) -> int | None:
    """Return the rows that keep shrinkage, optimism and the error of the overall risk small.

    Their pre-eclampsia example (BMJ 2020;368:m441), and that of their pmsampsize package:

    >>> riley_minimum(30, 0.05, 0.05), riley_minimum(24, 0.174, 0.288)
    (5249, 662)
    """
    if not 0 < r_squared < _SHRINKAGE:
        return None
    ceiling = 1 - math.exp(2 * _null_fit(prevalence))
    factors = (_SHRINKAGE, r_squared / (r_squared + _MARGIN * ceiling))
    sizes = [parameters / ((s - 1) * math.log(1 - r_squared / s)) for s in factors]
    return math.ceil(max(*sizes, (1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence)))
