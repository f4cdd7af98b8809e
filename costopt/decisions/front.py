"""The Pareto front of one model's operating points, and the point to recommend."""

import numpy as np
import pandas as pd

from costopt.decisions.costs import CostTable, cost_ratio
from costopt.decisions.rule import expected_costs, pick, threshold_at
from costopt.decisions.sweep import Sweep

MAX_LEVELS = 500


def dominance(losses: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return whether row i of `losses` dominates row j of `others`; lower is better."""
    no_worse = np.ones((len(losses), len(others)), dtype=bool)
    better = ~no_worse
    for mine, theirs in zip(losses.T, others.T, strict=True):
        no_worse &= mine[:, None] <= theirs
        better |= mine[:, None] < theirs
    return no_worse & better


def undominated(table: pd.DataFrame) -> np.ndarray:
    losses = _losses(table)
    kept: list[int] = []
    # In lexical order a row can only be dominated by an earlier one.
    for row in np.lexsort(losses.T):
        if not dominance(losses[kept], losses[[row]]).any():
            kept.append(row)
    return np.isin(np.arange(len(table)), kept)


def worst_regret(sweep: Sweep, table: CostTable, cuts: np.ndarray) -> np.ndarray:
    """Return the most that each cut can cost per row beyond the best rule for the true costs.

    Regret is convex in the costs, so the worst case lies at a corner of the ranges. It is
    taken from the probabilities, not the labels, so choosing by it fits no noise.
    """
    scored, choices = sweep.scored, sweep.choices
    worst = np.zeros(len(cuts))
    for offset in table.corner_offsets():
        expected = expected_costs(scored.probabilities, sweep.costs + offset)
        passed, flagged = pick(expected, choices.if_passed), pick(expected, choices.if_flagged)
        unflagged = np.average(passed - np.minimum(passed, flagged), weights=scored.weights)
        worst = np.maximum(worst, unflagged + sweep.flagged_mean(flagged - passed, cuts))
    return worst


def recommended_cut(sweep: Sweep, table: CostTable) -> float:
    """Return the break-even cut, or the one of least worst-case regret if costs are ranges."""
    if not table.uncertain:
        return 0.0
    cuts = np.concatenate([[0.0], (sweep.cuts[1:] + sweep.cuts[:-1]) / 2, sweep.cuts[-1:] - 1])
    return float(cuts[worst_regret(sweep, table, cuts).argmin()])


def build_front(sweep: Sweep, table: CostTable, shipped: Sweep | None = None) -> pd.DataFrame:
    """With the `shipped` model's own sweep, only cuts that it can tell apart are offered."""
    levels = _level_cuts(sweep) if shipped is None else _attainable(_level_cuts(sweep), shipped)
    cuts = np.concatenate([[recommended_cut(sweep, table)], levels])
    front = pd.DataFrame(sweep.figures(cuts)).assign(cut=cuts, recommended=False)
    front.loc[0, "recommended"] = True
    # A neighbour that beats the recommended point does so by the luck of a row or two.
    losses = _losses(front)
    front = front[~dominance(losses, losses[:1])[:, 0]].drop_duplicates("sensitivity")
    front = front[undominated(front)].sort_values("cut", ascending=False, ignore_index=True)
    cuts = front.pop("cut").to_numpy()
    front.insert(3, "threshold", threshold_at(cuts, sweep.costs))
    front.insert(4, "cost_multiplier", np.exp(-cuts))
    # Two neighbours cost the same at the multiplier that balances the rows between them.
    alarm, miss = (
        np.diff(sweep.flagged_mean(values, cuts))
        for values in (sweep.choices.alarm, sweep.choices.miss)
    )
    multipliers = np.clip(alarm / np.maximum(miss, 1e-300), np.exp(-cuts[:-1]), np.exp(-cuts[1:]))
    ratios = multipliers * cost_ratio(sweep.costs, sweep.scored.first_event)
    front["cost_ratio_low"], front["cost_ratio_high"] = [0, *ratios], [*ratios, np.inf]
    if table.uncertain:
        front["max_regret"] = worst_regret(sweep, table, cuts)
    return front


def _losses(table: pd.DataFrame) -> np.ndarray:
    return table[["sensitivity", "specificity", "expected_cost"]].to_numpy(float) * [-1, -1, 1]


def _level_cuts(sweep: Sweep) -> np.ndarray:
    """Return a cut for each sensitivity level, midway between neighbouring events' scores.

    A cut that hugged an event's score would promise that event at no price in specificity.
    """
    urgency = sweep.choices.urgency[sweep.scored.is_event]
    scores = np.unique(urgency[np.isfinite(urgency)])
    if len(scores) == 0:
        return scores
    margin = max(scores.std() / 4, 1e-6)
    middles = (scores[1:] + scores[:-1]) / 2
    cuts = np.concatenate([[scores[0] - margin], middles, [scores[-1] + margin]])
    return cuts[np.unique(np.linspace(0, len(cuts) - 1, MAX_LEVELS + 1).round().astype(int))]


def _attainable(cuts: np.ndarray, shipped: Sweep) -> np.ndarray:
    """Move each cut to the middle of its gap between the shipped model's scores.

    Fold models scatter identical rows a little, which suggests points that split them.
    """
    scores = shipped.cuts[:0:-1]
    if len(scores) == 0:
        return cuts
    middles = np.concatenate([scores[:1] - 2, (scores[1:] + scores[:-1]) / 2, scores[-1:] + 2])
    return np.unique([middles[0], *middles[np.searchsorted(scores, cuts)]])
