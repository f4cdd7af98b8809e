"""Choosing an operating point from held-out scores, and its figures. No study is needed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Real

import numpy as np
import pandas as pd

from costopt.chain.held_out import HeldOut, sweep_of
from costopt.chain.links import Chain, Policy
from costopt.decisions.costs import CostMatrix
from costopt.decisions.front import build_front, recommended_cut, worst_regret
from costopt.decisions.labels import Classes
from costopt.decisions.limits import check_limits, cut_within
from costopt.decisions.rule import cut_at
from costopt.decisions.scored import Binned, Scored, check_prevalence
from costopt.decisions.sweep import Sweep
from costopt.errors import InputError
from costopt.hints import Parameters
from costopt.learners.candidate import SCORE
from costopt.metrics.assessment import Assessment, Rival

LIMITS = ("min_sensitivity", "min_specificity", "min_ppv", "max_flag_rate")
# The shipped model is not quite the one that scored the rows, so a cut lands at a slightly
# different place in it. Intervals allow for shifts of this size over the root of the events.
_CUT_SHIFTS = (0.0, -1.0, -0.4, 0.4, 1.0)


@dataclass(frozen=True)
class Request:
    """The arguments of `select`."""

    point: int | None = None
    threshold: float | None = None
    cost_matrix: CostMatrix = None
    prevalence: float | None = None
    limits: dict[str, float] = field(default_factory=dict)
    confidence: float | None = None

    @classmethod
    def among(cls, given: Parameters) -> "Request":
        limits = check_limits({name: given[name] for name in LIMITS}, given["confidence"])
        changes = (given["threshold"], given["cost_matrix"], check_prevalence(given["prevalence"]))
        if given["point"] is not None and (
            limits or any(x is not None for x in (*changes, given.get("trial")))
        ):
            raise InputError("A point of the front settles everything else: pass it alone.")
        if changes[0] is not None and (
            limits or not isinstance(changes[0], Real) or not 0 < float(changes[0]) < 1
        ):
            raise InputError(
                f"threshold is {changes[0]!r}. Give a probability, 10% as 0.1, and no limit "
                "beside it."
            )
        return cls(given["point"], *changes, limits, given["confidence"] if limits else None)

    @property
    def is_empty(self) -> bool:
        changes = (self.point, self.threshold, self.cost_matrix, self.prevalence)
        return not self.limits and all(change is None for change in changes)


@dataclass(frozen=True)
class Figures:
    """What is known of a chain at its point. Each part is worked out when it is first asked for."""

    performance: Callable[[], pd.DataFrame]
    front: Callable[[], pd.DataFrame | None]
    bins: Callable[[], list[Binned]]
    regret: float | None

    @classmethod
    def unknown(cls, classes: Classes) -> "Figures":
        codes = np.arange(len(classes))
        nobody = Scored(
            np.zeros((len(codes), len(codes) - 1)), codes, np.ones(len(codes)), classes.first_event
        )
        return cls(
            lambda: Assessment(nobody, classes, [], None).performance() * np.nan,
            lambda: None,
            list,
            None,
        )


def choose(
    chain: Chain,
    held_out: HeldOut | None,
    request: Request,
    front: Callable[[], pd.DataFrame] = pd.DataFrame,
) -> tuple[Chain, Figures]:
    """Return the chain at the requested point: by default the recommended one."""
    before, costs = chain.calibration.prevalence, chain.policy.costs
    calibration = replace(chain.calibration, prevalence=request.prevalence or before)
    if request.cost_matrix is not None or (costs.assumed and calibration.prevalence != before):
        costs = calibration.read_costs(request.cost_matrix)
        held_out = held_out and replace(held_out, cost_values=held_out.read_costs(costs))
    chain = replace(chain, calibration=calibration, policy=Policy(costs.without_values()))
    sweep, cut = _sweep(chain, held_out), 0.0
    if request.point is not None:
        if request.point not in (points := front()).index:
            raise InputError(
                f"The front has no point {request.point!r}. Choose 0 to {len(points) - 1}."
            )
        cut = float(-np.log(points["cost_multiplier"][request.point]))
    elif request.threshold is not None:
        if costs.per_row or len(calibration.classes) > 2:
            raise InputError(
                "threshold= (--threshold) takes two classes and fixed costs: otherwise no single "
                "probability decides. Give fixed costs beside it, or use a limit."
            )
        cut = cut_at(request.threshold, costs.resolve())
    elif sweep and held_out:
        cut = recommended_cut(sweep, costs)
        if request.limits:
            bounding = held_out.bounding() if request.confidence else []
            bounded = [
                sweep_of(scored, calibration, _values(chain, held_out)) for scored in bounding
            ]
            cut = cut_within(
                sweep, bounded, request.limits, request.confidence, cut, held_out.resolution
            )
    elif request.limits or costs.uncertain:
        raise InputError(
            "A limit or a range of costs takes labelled rows with their costs, which are not held "
            "here. Use the select of the search's own result, or recalibrate(X, y) with fixed "
            "costs."
        )
    chain = replace(
        chain, policy=Policy(chain.policy.costs, cut, request.limits, request.confidence)
    )
    return chain, figures_at(chain, held_out, sweep)


def figures_at(chain: Chain, held_out: HeldOut | None, sweep: Sweep | None = None) -> Figures:
    if held_out is None:
        return Figures.unknown(chain.calibration.classes)
    policy, sweep, regret = chain.policy, sweep or _sweep(chain, held_out), None

    def performance() -> pd.DataFrame:
        ours, rival = assess(chain, held_out, sweep), held_out.rival()
        return ours.performance(assess_rival(chain, ours, rival) if rival else None)

    def front() -> pd.DataFrame | None:
        if sweep is None:
            return None
        own = held_out.bounding()[-1] if held_out.discrete else None
        shipped = sweep_of(own, chain.calibration, _values(chain, held_out)) if own else None
        found, (first, *others) = build_front(sweep, policy.costs, shipped), chain.members.recipe
        is_score = first["classifier"] == SCORE
        name = SCORE if is_score else "blend" if others else f"trial {first['trial']}"
        found.insert(found.columns.get_loc("recommended"), "model", name)
        if is_score:
            found.insert(4, "score_threshold", chain.score_at(found["threshold"].to_numpy()))
        return found.rename_axis("point")

    if sweep and policy.costs.uncertain:
        regret = float(worst_regret(sweep, policy.costs, np.array([policy.cut]))[0])
    return Figures(cache(performance), cache(front), held_out.bins, regret)


def assess(chain: Chain, held_out: HeldOut, sweep: Sweep | None) -> Assessment:
    calibration = chain.calibration
    if sweep is None:
        scored = held_out.reported.moved(calibration.shares, calibration.prevalence)
        return Assessment(scored, calibration.classes, [], None)
    scored = sweep.scored
    size = min(scored.effective_size(rows) for rows in (scored.is_event, ~scored.is_event))
    decisions = [
        sweep.choices.decide(chain.policy.cut + shift / size**0.5) for shift in _CUT_SHIFTS
    ]
    return Assessment(
        scored, calibration.classes, decisions, sweep.costs, chain.policy.costs.actions
    )


def assess_rival(chain: Chain, ours: Assessment, rival: Rival) -> Assessment:
    """A rival on held-out rows is carried to the same event rate, and cut at the same point."""
    shift = chain.calibration.offset - chain.calibration.intercept
    return ours.of_rival(
        replace(rival, logits=rival.logits + shift),
        lambda choices: choices.decide(chain.policy.cut),
    )


def _values(chain: Chain, held_out: HeldOut) -> np.ndarray:
    costs = chain.policy.costs
    return (
        held_out.cost_values
        if costs.per_row and held_out.cost_values is not None
        else costs.resolve()
    )


def _sweep(chain: Chain, held_out: HeldOut | None) -> Sweep | None:
    """There is none if the costs differ by row, and the held-out rows' own are not known."""
    if held_out is None or (chain.policy.costs.per_row and held_out.cost_values is None):
        return None
    return sweep_of(held_out.reported, chain.calibration, _values(chain, held_out))
