"""The one decision rule: the cheapest expected decision under calibrated probabilities.

An operating point multiplies the cost of a miss. Its `cut` is minus the log of that multiplier,
and a row is flagged when its `urgency` reaches the cut. Fixed costs, per-row costs and any
number of classes all reduce to this, so one sweep serves them all.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from costopt.decisions.costs import cost_ratio, regrets

# Beyond this a probability would round to exactly 1.
LOGIT_LIMIT = 30.0


def probabilities_of(logits: np.ndarray) -> np.ndarray:
    """Turn log-odds against class 0, shaped [row, class - 1], into [row, class] probabilities."""
    odds = np.ones((logits.shape[1] + 1, len(logits)))
    np.exp(np.clip(logits.T, -LOGIT_LIMIT, LOGIT_LIMIT), out=odds[1:])
    odds /= odds.sum(axis=0)
    return odds.T


def logits_of(probabilities: np.ndarray, smoothing: float) -> np.ndarray:
    logs = np.log(probabilities + smoothing)
    return logs[:, 1:] - logs[:, :1]


def expected_costs(probabilities: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return each decision's expected cost, shaped [row, decision]."""
    if len(costs) == 1:
        return probabilities @ costs[0]
    return np.einsum("na,nap->np", probabilities, costs)


def pick(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return table[np.arange(len(columns)), columns]


@dataclass(frozen=True)
class Choices:
    """Each row's best decision if flagged and if not, and what is at stake between the two."""

    if_flagged: np.ndarray
    if_passed: np.ndarray
    alarm: np.ndarray
    miss: np.ndarray
    regrets: np.ndarray

    @classmethod
    def weigh(cls, probabilities: np.ndarray, costs: np.ndarray, first_event: int) -> "Choices":
        regret = regrets(costs)
        total = expected_costs(probabilities, regret)
        passed = total[:, :first_event].argmin(axis=1)
        flagged = total[:, first_event:].argmin(axis=1) + first_event
        miss, rest = (
            pick(expected_costs(probabilities[:, side], regret[:, side]), passed)
            for side in (slice(first_event, None), slice(first_event))
        )
        return cls(flagged, passed, pick(total, flagged) - rest, miss, total)

    @classmethod
    def joined(cls, parts: list["Choices"]) -> "Choices":
        columns = zip(
            *((p.if_flagged, p.if_passed, p.alarm, p.miss, p.regrets) for p in parts), strict=True
        )
        return cls(*map(np.concatenate, columns))

    @cached_property
    def urgency(self) -> np.ndarray:
        """Infinite for rows whose decision no multiplier can change."""
        contested = (self.alarm > 0) & (self.miss > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_ratio = np.log(self.miss / self.alarm)
        return np.where(contested, log_ratio, np.where(self.miss > self.alarm, np.inf, -np.inf))

    def decide(self, cut: float) -> np.ndarray:
        return np.where(self.urgency >= cut, self.if_flagged, self.if_passed)

    def costs_at(self, cut: float) -> np.ndarray:
        """Return each decision's expected regret, with a miss counted as this cut counts it."""
        found = self.regrets.copy()
        found[np.arange(len(found)), self.if_passed] += np.expm1(-cut) * self.miss
        return found


def threshold_at(cuts: np.ndarray | float, costs: np.ndarray) -> np.ndarray:
    """Return the probability from which a row is flagged; NaN where no single one exists.

    >>> round(float(threshold_at(0.0, np.array([[[0, 1], [9, 0]]]))), 6)
    0.1
    """
    if costs.shape[:2] != (1, 2):
        return np.full(np.shape(cuts), np.nan)
    if costs.shape[2] == 2:
        return expit(cuts - np.log(cost_ratio(costs, 1)))
    alarms, (miss, *leftovers) = regrets(costs)[0]
    saved = np.maximum(np.exp(-np.asarray(cuts))[..., None] * miss - leftovers, 0)
    return (alarms[1:] / np.maximum(alarms[1:] + saved, 1e-300)).min(axis=-1)


def cut_at(threshold: float, costs: np.ndarray) -> float:
    return float(Choices.weigh(np.array([[1 - threshold, threshold]]), costs, 1).urgency[0])


def bands(cut: float, costs: np.ndarray) -> list[tuple[int, float, float]]:
    """Return each decision that two classes can get, with the probabilities that lead to it."""
    alarms, misses = regrets(costs)[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        rises = np.subtract.outer(alarms, alarms)
        crossings = rises / (rises - np.subtract.outer(misses, misses))
    edges = np.unique(
        [0, 1, float(threshold_at(cut, costs)), *crossings[(crossings > 0) & (crossings < 1)]]
    )
    middles = (edges[1:] + edges[:-1]) / 2
    chosen = Choices.weigh(np.column_stack([1 - middles, middles]), costs, 1).decide(cut)
    return [
        (int(d), edges[:-1][chosen == d].min(), edges[1:][chosen == d].max())
        for d in dict.fromkeys(chosen)
    ]
