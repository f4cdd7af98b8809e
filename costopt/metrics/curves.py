"""The tables behind each plot, thinned to a size that holds no single row."""

import numpy as np
import pandas as pd

from costopt.decisions.costs import cost_ratio, regrets
from costopt.decisions.labels import Classes
from costopt.decisions.rule import pick, threshold_at
from costopt.decisions.scored import Scored
from costopt.decisions.sweep import Sweep, costs_by_decision

NEAR_BEST = 0.05
_POINTS = 200
_CALIBRATION_BINS = 10
_LOG_MULTIPLIERS = np.linspace(-np.log(30), np.log(30), 121)


def curve_tables(sweep: Sweep, cut: float, classes: Classes) -> dict[str, pd.DataFrame]:
    scored = sweep.scored
    events = np.sort(sweep.choices.urgency[scored.is_event])
    marks = [values[:: len(values) // _POINTS + 1] for values in (sweep.cuts, events)]
    cuts = np.unique(np.concatenate([*marks, sweep.cuts[-1:], [cut]]))[::-1]
    cuts = cuts[np.isfinite(cuts)]
    points = pd.DataFrame(sweep.figures(cuts)).assign(
        threshold=threshold_at(cuts, sweep.costs),
        cost_multiplier=np.exp(-cuts),
        recommended=cuts == cut,
    )
    cells = scored.y * len(classes) + sweep.choices.decide(cut)
    confusion = np.bincount(cells, scored.weights, len(classes) ** 2).reshape(len(classes), -1)
    return {
        "points": points,
        "calibration": _calibration(scored),
        "decision_curve": _decision_curve(scored),
        "cost_curve": _cost_curve(sweep, cut),
        "confusion_matrix": pd.DataFrame(confusion, classes.labels, classes.labels),
    }


def near_best_ratios(sweep: Sweep, cut: float) -> tuple[float, float]:
    """Return the cost ratios between which this point costs at most 5% more than the best one.

    The costs are those that the probabilities expect, which unlike observed ones are smooth.
    """
    alarm, miss, logs = sweep.choices.alarm, sweep.choices.miss, _LOG_MULTIPLIERS - cut
    mine, best = _costs_by_multiplier(sweep, cut, logs, alarm, 0 * alarm, miss)
    near = np.exp(logs[mine <= best + NEAR_BEST * np.abs(best) + 1e-12])
    ratio = cost_ratio(sweep.costs, sweep.scored.first_event)
    return float(near.min() * ratio), float(near.max() * ratio)


def _costs_by_multiplier(
    sweep: Sweep,
    cut: float,
    logs: np.ndarray,
    flagged: np.ndarray,
    passed: np.ndarray,
    missed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cost of staying at `cut`, and of moving to break-even, as misses get dearer."""

    def cost(cuts: np.ndarray) -> np.ndarray:
        def unflagged_mean(values: np.ndarray) -> np.ndarray:
            return np.average(values, weights=sweep.scored.weights) - sweep.flagged_mean(
                values, cuts
            )

        return (
            sweep.flagged_mean(flagged, cuts)
            + unflagged_mean(passed)
            + np.exp(logs) * unflagged_mean(missed)
        )

    return cost(np.full(len(logs), cut)), cost(-logs)


def _cost_curve(sweep: Sweep, cut: float) -> pd.DataFrame:
    scored, choices = sweep.scored, sweep.choices
    real = costs_by_decision(scored.y, regrets(sweep.costs))
    flagged, passed = pick(real, choices.if_flagged), pick(real, choices.if_passed)
    parts = (flagged, passed * ~scored.is_event, passed * scored.is_event)
    mine, moved = _costs_by_multiplier(sweep, cut, _LOG_MULTIPLIERS, *parts)
    flag_all, others, misses = (np.average(part, weights=scored.weights) for part in parts)
    multipliers = np.exp(_LOG_MULTIPLIERS)
    constant = np.maximum(np.minimum(flag_all, others + multipliers * misses), 1e-300)
    ratios = multipliers * cost_ratio(sweep.costs, scored.first_event)
    return pd.DataFrame(
        {"cost_ratio": ratios, "recommended": mine / constant, "moved": moved / constant}
    )


def _calibration(scored: Scored) -> pd.DataFrame:
    chances = scored.event_probability
    # Bins of equal expected events, since equal rows would put every event in the last one.
    order = np.argsort(chances)
    mass = np.cumsum(np.sqrt(chances[order]) * scored.weights[order])
    bins = np.empty(len(order), dtype=int)
    bins[order] = np.minimum(mass / mass[-1] * _CALIBRATION_BINS, _CALIBRATION_BINS - 1)
    total, predicted, observed = (
        np.bincount(bins, scored.weights * values) for values in (1, chances, scored.is_event)
    )
    used = total > 0
    table = pd.DataFrame({"predicted": predicted[used], "observed": observed[used]}).div(
        total[used], axis=0
    )
    return table.assign(rows=np.bincount(bins)[used])


def _decision_curve(scored: Scored) -> pd.DataFrame:
    chances, shares = scored.event_probability, scored.weights / scored.weights.sum()
    prevalence = shares @ scored.is_event
    top = np.clip(np.quantile(chances[scored.is_event], 0.9), 2 * prevalence, 0.95)
    thresholds = np.linspace(top / 100, top, 100)
    bins = np.searchsorted(thresholds, chances, side="right")
    caught, alarms = (
        np.bincount(bins, shares * side, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]
        for side in (scored.is_event, ~scored.is_event)
    )
    odds = thresholds / (1 - thresholds)
    benefits = {"model": caught - alarms * odds, "flag_all": prevalence - (1 - prevalence) * odds}
    return pd.DataFrame({"threshold": thresholds} | benefits)
