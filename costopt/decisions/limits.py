"""Operating points that meet limits on sensitivity, specificity, PPV or flag rate."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TypeVar

import numpy as np
from scipy.special import betaincinv

from costopt.decisions.scored import kish_size, next_period_margin
from costopt.decisions.sweep import Sweep, costs_at
from costopt.errors import InputError

# Bounds at more cuts than this would cost time and move a rate by under a thousandth.
_MAX_CUTS = 3000
# Rounding must not drop the rows that sit exactly on a cut.
_MARGIN = 1e-5
Rate = TypeVar("Rate", float, np.ndarray)


def check_limits(limits: Mapping[str, float | None], confidence: float | None) -> dict[str, float]:
    given = {name: value for name, value in limits.items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"{name} is {value!r}, but must lie between 0 and 1: 90% is 0.9.")
    if confidence is not None and not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise InputError(
            f"confidence is {confidence!r}. Give a value between 0 and 1, such as 0.95, "
            "or None for the point estimate."
        )
    return given


def cut_within(
    reported: Sweep,
    bounded: Sequence[Sweep],
    limits: dict[str, float],
    confidence: float | None,
    wanted: float,
    resolution: float = 0.0,
) -> float:
    """Return the cut nearest to `wanted` that meets every limit.

    The `reported` sweep must meet them by its estimates, and each `bounded` one by its confidence
    bounds. Under calibrated probabilities cost rises on both sides of `wanted`, so the nearest
    cut is the cheapest. The lowest observed cost would be a dip in the noise. Scores that are
    known only to a `resolution` must meet the limits that far on both sides of the cut.
    """
    # The limits share the risk, so that they hold together.
    risk = None if confidence is None else (1 - confidence) / len(limits)
    checks = [(reported, None), *((sweep, risk) for sweep in bounded)]
    shifts = {-resolution, resolution}
    marks = np.concatenate([_candidates(sweep) for sweep, _ in checks])
    cuts = np.concatenate([[wanted], *(marks + shift for shift in shifts)])
    assured = {
        name: np.min([_assured(s, name, cuts + d, r) for s, r in checks for d in shifts], axis=0)
        for name in limits
    }
    met = {name: assured[name] >= _flip(name, limits[name]) - 1e-12 for name in limits}
    feasible = cuts[np.all(list(met.values()), axis=0)]
    if len(feasible) == 0:
        raise InputError(_refusal(reported, limits, confidence, assured, met))
    return float(feasible[np.abs(feasible - wanted).argmin()])


def _flip(name: str, value: Rate) -> Rate:
    """Turn a ceiling into a floor and back."""
    return 1 - value if name.startswith("max_") else value


def _candidates(sweep: Sweep) -> np.ndarray:
    urgency, found = sweep.choices.urgency, [sweep.cuts[:1]]
    for scores in (sweep.cuts, np.sort(urgency[sweep.scored.is_event & np.isfinite(urgency)])):
        found += [scores[:: len(scores) // _MAX_CUTS + 1], scores[:500], scores[-500:]]
    return np.unique(np.concatenate(found)) - _MARGIN


def _lower_bound(hits: np.ndarray, misses: np.ndarray, risk: float) -> np.ndarray:
    """Return Clopper and Pearson's one-sided bound on a proportion."""
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), misses + 1, risk), 0.0)


def _assured(sweep: Sweep, name: str, cuts: np.ndarray, risk: float | None) -> np.ndarray:
    """Return the level of the limited rate that each cut supports, ceilings flipped."""
    found = _within_sample(sweep, name, cuts, risk)
    if risk is None or not (periods := sweep.scored.by_period()):
        return found
    parts = (Sweep(sweep.scored.take(rows), costs_at(sweep.costs, rows)) for rows in periods)
    rates = np.array([_within_sample(part, name, cuts, None) for part in parts])
    return np.minimum(
        found, _within_sample(sweep, name, cuts, None) - next_period_margin(rates, risk)
    ).clip(0)


def _within_sample(sweep: Sweep, name: str, cuts: np.ndarray, risk: float | None) -> np.ndarray:
    scored, figures = sweep.scored, sweep.figures(cuts)
    rate = np.nan_to_num(_flip(name, figures[name[4:]]))
    if risk is None:
        return rate
    events, others = (scored.effective_size(rows) for rows in (scored.is_event, ~scored.is_event))
    if name == "min_ppv":
        caught, alarms = figures["sensitivity"] * events, (1 - figures["specificity"]) * others
        bound = _lower_bound(caught, alarms, risk)
        # The bound is on the mix of rows in hand; carry it to the population's mix.
        share = scored.shares[scored.first_event :].sum()
        true, false = bound * share / events, (1 - bound) * (1 - share) / others
        return true / (true + false)
    everyone = min(events + others, kish_size(scored.weights))
    size = {"min_sensitivity": events, "min_specificity": others}.get(name, everyone)
    return _lower_bound(rate * size, (1 - rate) * size, risk)


def _refusal(
    sweep: Sweep,
    limits: dict[str, float],
    confidence: float | None,
    assured: dict[str, np.ndarray],
    met: dict[str, np.ndarray],
) -> str:
    asked = " and ".join(f"{name}={value:g}" for name, value in limits.items())
    level = "" if confidence is None else f" at {confidence * 100:g}% confidence"
    sentences = [f"The data cannot support {asked}{level}."]
    for name in limits:
        allowed = np.ones(len(met[name]), dtype=bool)
        for other in met.keys() - {name}:
            allowed &= met[other]
        beside = " beside the other limits" if len(limits) > 1 else ""
        if not allowed.any():
            allowed, beside = ~allowed, " alone"
        best = _flip(name, math.floor(assured[name][allowed].max() * 1000) / 1000)
        sentences.append(f"It supports {name}={best:.3f}{beside}.")
    floor = limits.get("min_sensitivity", 0)
    if confidence is not None and 0 < floor < 1:
        needed = math.ceil(math.log((1 - confidence) / len(limits)) / math.log(floor))
        events = sweep.scored.effective_size(sweep.scored.is_event)
        if events < needed:
            sentences.append(
                f"Sensitivity {floor:g} takes at least {needed} independent events, "
                f"and there are {events:.0f}."
            )
    remedy = "Relax a limit or add data"
    if confidence is not None:
        remedy += ", or use the point estimate with confidence=None (--confidence none)"
    return " ".join([*sentences, f"{remedy}."])
