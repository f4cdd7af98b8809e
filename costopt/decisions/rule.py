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
    """Each row's best class if flagged and if not, and what is at stake between the two."""

    if_flagged: np.ndarray
    if_passed: np.ndarray
    alarm: np.ndarray
    miss: np.ndarray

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
        return cls(flagged, passed, pick(total, flagged) - rest, miss)

    @classmethod
    def joined(cls, parts: list["Choices"]) -> "Choices":
        columns = zip(*((p.if_flagged, p.if_passed, p.alarm, p.miss) for p in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @cached_property
    def urgency(self) -> np.ndarray:
        """Infinite for rows whose decision no multiplier can change."""
        contested = (self.alarm > 0) & (self.miss > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_ratio = np.log(self.miss / self.alarm)
        return np.where(contested, log_ratio, np.where(self.miss > self.alarm, np.inf, -np.inf))

    def decide(self, cut: float, capacity: int | None = None) -> np.ndarray:
        flags = self.urgency >= cut
        if capacity is not None:
            wanted = np.flatnonzero(flags)
            # A stable sort gives a tie to the earlier row.
            by_saving = np.argsort((self.alarm - self.miss)[wanted], kind="stable")
            flags[wanted[by_saving[capacity:]]] = False
        return np.where(flags, self.if_flagged, self.if_passed)


def threshold_at(cuts: np.ndarray | float, costs: np.ndarray) -> np.ndarray:
    """Return the probability from which a row is flagged; NaN where no single one exists.

    >>> round(float(threshold_at(0.0, np.array([[[0, 1], [9, 0]]]))), 6)
    0.1
    """
    if costs.shape != (1, 2, 2):
        return np.full(np.shape(cuts), np.nan)
    return expit(cuts - np.log(cost_ratio(costs, 1)))
