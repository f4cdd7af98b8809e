"""Held-out scores, and choosing an operating point from them. No study is needed for either."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from costopt.chain.links import Calibration, Chain, Policy
from costopt.decisions.costs import CostMatrix, CostTable
from costopt.decisions.front import recommended_cut
from costopt.decisions.limits import check_limits, cut_within
from costopt.decisions.scored import FINEST_BIN, Binned, Scored, check_prevalence
from costopt.decisions.sweep import Sweep, costs_at
from costopt.errors import InputError


@dataclass(frozen=True)
class HeldOut:
    """Scores of labelled rows, calibrated at the chain's class shares.

    `reported` gives every figure. A limit must also hold, with confidence, on each of `bounding`,
    whose last is the shipped model's own. Scores are known to within `resolution`. `cost_values`
    are the rows' present costs, and `read_costs` gives others; binned scores have neither.
    """

    reported: Scored
    bounding: Callable[[], list[Scored]]
    cost_values: np.ndarray | None = None
    read_costs: Callable[[CostTable], np.ndarray | None] = lambda costs: None
    resolution: float = 0.0

    @classmethod
    def of_bins(cls, bins: list[Binned]) -> "HeldOut":
        reported, *bounding = bins
        return cls(
            reported.expand(),
            lambda: [part.expand() for part in bounding or bins],
            resolution=FINEST_BIN,
        )

    @cached_property
    def bins(self) -> list[Binned]:
        """The scores as counts that hold no single row, which is how a model carries them."""
        return [scored.binned() for scored in (self.reported, *self.bounding())]


def sweep_of(scored: Scored, calibration: Calibration, costs: np.ndarray) -> Sweep:
    moved = scored.moved(calibration.shares, calibration.prevalence)
    return Sweep(moved, costs if scored.rows is None else costs_at(costs, scored.rows))


def choose(
    chain: Chain,
    held_out: HeldOut,
    cost_matrix: CostMatrix,
    prevalence: float | None,
    confidence: float | None,
    asked: Mapping[str, float | None],
) -> tuple[Chain, Sweep | None]:
    """Return the chain at the recommended point, or at the nearest that meets the `asked` limits.

    There is no sweep if the costs differ by row and the held-out rows' own are not known.
    """
    limits, before = check_limits(asked, confidence), chain.calibration.prevalence
    calibration = replace(chain.calibration, prevalence=check_prevalence(prevalence) or before)
    costs, values = chain.policy.costs, held_out.cost_values
    if cost_matrix is not None or (costs.assumed and calibration.prevalence != before):
        costs = calibration.read_costs(cost_matrix)
        values = held_out.read_costs(costs)
    if not costs.per_row:
        values = costs.resolve()
    sweep, cut = None, 0.0
    if values is not None:
        sweep = sweep_of(held_out.reported, calibration, values)
        cut = recommended_cut(sweep, costs)
        if limits:
            bounding = held_out.bounding() if confidence else []
            bounded = [sweep_of(scored, calibration, values) for scored in bounding]
            cut = cut_within(sweep, bounded, limits, confidence, cut, held_out.resolution)
    elif limits or costs.uncertain:
        raise InputError(
            "A limit or a range beside a per-row cost needs the training rows' costs, which are "
            "not held here. Use the select of the search's own result, or give fixed costs."
        )
    policy = Policy(costs.without_values(), cut, limits, confidence if limits else None)
    return replace(chain, calibration=calibration, policy=policy), sweep
