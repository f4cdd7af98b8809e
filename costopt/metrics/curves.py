"""The tables behind each plot, thinned to a size that holds no single row."""

import numpy as np
import pandas as pd
from scipy.special import expit

from costopt.decisions.costs import cost_ratio, regrets
from costopt.decisions.disclosure import FEWEST_IN_CELL
from costopt.decisions.rule import pick, threshold_at
from costopt.decisions.scored import Scored
from costopt.decisions.sweep import Sweep, costs_by_decision
from costopt.metrics.assessment import Assessment
from costopt.metrics.calibration import event_logits
from costopt.metrics.logistic import fit_slopes

NEAR_BEST = 0.05
_POINTS = 200
_CALIBRATION_BINS, _SPREAD_BINS = 10, 30
_LOG_MULTIPLIERS = np.linspace(-np.log(30), np.log(30), 121)


def points(sweep: Sweep, cut: float) -> pd.DataFrame:
    events = np.sort(sweep.choices.urgency[sweep.scored.is_event])
    marks = [values[:: len(values) // _POINTS + 1] for values in (sweep.cuts, events)]
    cuts = np.unique(np.concatenate([*marks, sweep.cuts[-1:], [cut]]))[::-1]
    cuts = cuts[np.isfinite(cuts)]
    return pd.DataFrame(sweep.figures(cuts)).assign(
        threshold=threshold_at(cuts, sweep.costs),
        cost_multiplier=np.exp(-cuts),
        recommended=cuts == cut,
    )


def confusion(found: Assessment) -> pd.DataFrame:
    """Return the rows of each class that get each decision, per 1,000."""
    scored, labels = found.scored, found.classes.labels
    names = found.actions or labels
    cells = np.bincount(
        scored.y * len(names) + found.decisions[0], scored.weights, len(labels) * len(names)
    )
    return pd.DataFrame(1000 * cells.reshape(len(labels), -1) / cells.sum(), labels, names)


def roc(scored: Scored) -> pd.DataFrame:
    levels = np.unique(-scored.ranking, return_inverse=True)[1]
    alarms, caught = (
        np.append(0, np.bincount(levels, scored.weights * side).cumsum())
        for side in (~scored.is_event, scored.is_event)
    )
    alarms, caught = alarms / alarms[-1], caught / caught[-1]
    kept = np.unique(
        np.searchsorted(alarms + caught, np.linspace(0, 2, _POINTS)).clip(max=len(alarms) - 1)
    )
    return pd.DataFrame({"specificity": 1 - alarms[kept], "sensitivity": caught[kept]})


def calibration_bins(scored: Scored) -> pd.DataFrame:
    chances = scored.event_probability
    # Bins of equal expected events, since equal rows would put every event in the last one.
    order = np.argsort(chances)
    mass = np.cumsum(np.sqrt(chances[order]) * scored.weights[order])
    count = int(
        np.clip(min(scored.is_event.sum(), (~scored.is_event).sum()) // 8, 2, _CALIBRATION_BINS)
    )
    bins = np.empty(len(order), dtype=int)
    bins[order] = np.minimum(mass / mass[-1] * count, count - 1)
    total, predicted, observed = (
        np.bincount(bins, scored.weights * x) for x in (1, chances, scored.is_event)
    )
    used = (np.bincount(bins) >= 2 * FEWEST_IN_CELL) & (total > 0)
    table = pd.DataFrame({"predicted": predicted[used], "observed": observed[used]})
    return table.div(total[used], axis=0).assign(rows=np.bincount(bins)[used])


def smooth_calibration(scored: Scored) -> pd.DataFrame:
    """Return the observed rate by a restricted cubic spline of the log-odds, with its 95% band."""
    logits = event_logits(scored.event_probability).clip(-12, 12)
    many = min(scored.is_event.sum(), (~scored.is_event).sum()) >= 100
    knots = np.unique(np.quantile(logits, [0.05, 0.5, 0.85, 0.98] if many else [0.1, 0.6, 0.95]))
    centre, scale = logits.mean(), logits.std() or 1.0

    def basis(x: np.ndarray) -> np.ndarray:
        cubes = [np.maximum(x - knot, 0) ** 3 / scale**3 for knot in knots]
        bent = [
            (cube - cubes[-1]) * scale / (knots[-1] - knot)
            for knot, cube in zip(knots[:-1], cubes, strict=False)
        ]
        return np.array([(x - centre) / scale, *(part - bent[-1] for part in bent[:-1])])

    bands, which = np.unique((logits * 50).round(), return_inverse=True)
    terms, totals = (
        basis(bands / 50),
        np.bincount(2 * which + scored.is_event, scored.weights, 2 * len(bands)),
    )
    ridge, outcomes = 1e-3 * np.eye(len(terms)), np.arange(len(totals)) % 2
    slopes, intercept = fit_slopes(
        terms.repeat(2, axis=1)[..., None], outcomes, totals, np.zeros(len(terms)), ridge
    )
    fitted, design = expit(slopes @ terms + intercept), np.vstack([terms, np.ones(len(bands))])
    information = design * fitted * (1 - fitted) * totals.reshape(-1, 2).sum(axis=1) @ design.T
    # Weighting can make few events look like many, so the size is that of the real ones.
    inflation = scored.weights @ scored.is_event / scored.effective_size(scored.is_event)
    ends = expit(
        np.quantile(
            logits,
            [
                min(0.02, FEWEST_IN_CELL / len(logits)),
                1 - min(0.05, 2 * FEWEST_IN_CELL / len(logits)),
            ],
        )
    )
    grid = np.linspace(ends[0] ** 0.5, ends[1] ** 0.5, 80) ** 2
    at = np.vstack([basis(event_logits(grid)), np.ones(len(grid))])
    error = 1.96 * np.sqrt(
        inflation * (at * (np.linalg.inv(information + 1e-6 * np.eye(len(at))) @ at)).sum(axis=0)
    )
    curve = np.append(slopes, intercept) @ at
    return pd.DataFrame(
        {
            "predicted": grid,
            "observed": expit(curve),
            "low": expit(curve - error),
            "high": expit(curve + error),
        }
    )


def spread(scored: Scored, top: float) -> pd.DataFrame:
    """Return the share of rows in bands of risk up to `top`. Very small bands are left out."""
    edges = np.linspace(0, top, _SPREAD_BINS + 1)
    rows, shares = (
        np.histogram(scored.event_probability, edges, weights=w)[0] for w in (None, scored.weights)
    )
    table = pd.DataFrame(
        {"from": edges[:-1], "to": edges[1:], "share": shares / scored.weights.sum()}
    )
    return table[rows >= FEWEST_IN_CELL].reset_index(drop=True)


def decision_thresholds(scored: Scored, own: float) -> np.ndarray:
    prevalence = np.average(scored.is_event, weights=scored.weights)
    top = np.quantile(scored.event_probability[scored.is_event], 0.8)
    top = min(np.nanmax([top, 2 * prevalence, 1.5 * own]), 0.95)
    return np.linspace(top / 100, top, 100)


def net_benefit(scored: Scored, chances: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the net benefit of flagging the rows whose `chances` reach each threshold."""
    bins, shares = (
        np.searchsorted(thresholds, chances, side="right"),
        scored.weights / scored.weights.sum(),
    )
    caught, alarms = (
        np.bincount(bins, shares * side, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]
        for side in (scored.is_event, ~scored.is_event)
    )
    return caught - alarms * thresholds / (1 - thresholds)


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


def cost_curve(sweep: Sweep, cut: float) -> pd.DataFrame:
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
