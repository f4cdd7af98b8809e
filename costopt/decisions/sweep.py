"""Every operating point of one set of scores, from one sort."""

from functools import cached_property

import numpy as np

from costopt.decisions.costs import correct_costs
from costopt.decisions.rule import Choices, pick
from costopt.decisions.scored import Scored

# A cut this far beyond the scores flags all of them or none, in new data too.
_FAR = 40.0


def costs_at(costs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return costs if len(costs) == 1 else costs[rows]


def costs_by_decision(y: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return what each decision would really have cost, shaped [row, decision]."""
    return costs[0][y] if len(costs) == 1 else pick(costs, y)


def correct_by_row(y: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return what each row would have cost had its class been known."""
    return costs_by_decision(y, correct_costs(costs))


class Sweep:
    def __init__(self, scored: Scored, costs: np.ndarray) -> None:
        self.scored, self.costs = scored, costs
        self.choices = Choices.weigh(scored.probabilities, costs, scored.first_event)
        self._order = np.argsort(-self.choices.urgency)
        self._rising = -self.choices.urgency[self._order]
        self._shares = scored.weights / scored.weights.sum()
        real = costs_by_decision(scored.y, costs)
        self._if_passed = pick(real, self.choices.if_passed)
        self._flagging_adds = pick(real, self.choices.if_flagged) - self._if_passed

    def flagged_mean(self, values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Return, for each cut, the weighted mean of `values` with unflagged rows counted as 0."""
        running = np.concatenate([[0], np.cumsum((values * self._shares)[self._order])])
        return running[np.searchsorted(self._rising, -cuts, side="right")]

    @cached_property
    def cuts(self) -> np.ndarray:
        """A cut for each distinct set of flagged rows, from none to all; ties stay together."""
        scores = np.unique(self._rising[np.isfinite(self._rising)])
        return -np.concatenate([[scores.min(initial=0) - _FAR], scores])

    def figures(self, cuts: np.ndarray) -> dict[str, np.ndarray]:
        is_event = self.scored.is_event
        caught, alarms = self.flagged_mean(is_event, cuts), self.flagged_mean(~is_event, cuts)
        events = self._shares @ is_event
        with np.errstate(invalid="ignore"):
            ppv = caught / (caught + alarms)
        # Rounding removes the dust of running sums, which would make equal rates differ.
        return {
            "sensitivity": (caught / events).round(12).clip(0, 1),
            "specificity": (1 - alarms / (1 - events)).round(12).clip(0, 1),
            "expected_cost": self._shares @ self._if_passed
            + self.flagged_mean(self._flagging_adds, cuts),
            "ppv": ppv,
            "flag_rate": (caught + alarms).round(12),
        }

    def cheapest_cut(self, rows: np.ndarray | bool = True) -> float:
        """Return the cut with the lowest observed cost on the masked rows."""
        cuts = self.cuts
        best = int(self.flagged_mean(self._flagging_adds * rows, cuts).argmin())
        return float(cuts[best : best + 2].mean())

    def cross_fitted_decisions(self, blocks: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Decide each block's rows at the cut that is cheapest on the rows it may learn from."""
        decisions = self.choices.decide(0.0)
        for fitted, held in blocks:
            mask = np.zeros(len(decisions), dtype=bool)
            mask[fitted] = True
            decisions[held] = self.choices.decide(self.cheapest_cut(mask))[held]
        return decisions


def point_figures(scored: Scored, decisions: np.ndarray, costs: np.ndarray) -> dict[str, float]:
    flags, is_event, weights = decisions >= scored.first_event, scored.is_event, scored.weights
    real = costs_by_decision(scored.y, costs)
    incurred, perfect = weights @ pick(real, decisions), weights @ correct_by_row(scored.y, costs)
    return {
        "sensitivity": float(np.average(flags, weights=weights * is_event)),
        "specificity": float(np.average(~flags, weights=weights * ~is_event)),
        "expected_cost": float(incurred / weights.sum()),
        "relative_cost": float(
            (incurred - perfect) / max((weights @ real).min() - perfect, 1e-300)
        ),
    }
