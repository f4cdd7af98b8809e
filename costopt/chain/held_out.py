"""Scores of labelled rows that a chain did not train on, whatever made them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from costopt.chain.links import Calibration
from costopt.chain.rivals import rival_of
from costopt.columns.table import Table
from costopt.decisions.costs import CostTable
from costopt.decisions.scored import FINEST_BIN, Binned, Scored
from costopt.decisions.sweep import Sweep, costs_at
from costopt.metrics.assessment import Rival
from costopt.validation.problem import Problem


@dataclass(frozen=True)
class HeldOut:
    """Scores are calibrated at the chain's class shares.

    `reported` gives every figure. A limit must also hold, with confidence, on each of `bounding`,
    whose last is the shipped model's own. Scores are known to within `resolution`, and many are
    equal if they are `discrete`. `cost_values` are the rows' present costs, and `read_costs` gives
    others; binned scores have neither. `rival` scores the reported rows.
    """

    reported: Scored
    bounding: Callable[[], list[Scored]]
    cost_values: np.ndarray | None = None
    read_costs: Callable[[CostTable], np.ndarray | None] = lambda costs: None
    resolution: float = 0.0
    discrete: bool = False
    rival: Callable[[], Rival | None] = lambda: None

    @classmethod
    def of(
        cls,
        problem: Problem,
        reported: Scored,
        bounding: Callable[[], list[Scored]],
        table: Table | None,
    ) -> "HeldOut":
        """With the user's `table`, any of its columns can serve as a cost later."""

        def rival() -> Rival | None:
            if problem.against is None:
                return None
            folds, name, scores = problem.folds, *problem.against
            rows = (scores[folds.scored], problem.y[folds.scored], problem.weights[folds.scored])
            return rival_of(name, *rows, folds.blocks).take(folds.reported)

        costs = (problem.cost_values, partial(problem.read_costs, table))
        return cls(reported, bounding, *costs, discrete=problem.discrete, rival=cache(rival))

    @classmethod
    def of_bins(cls, bins: list[Binned]) -> "HeldOut | None":
        if not bins:
            return None
        return cls(
            bins[0].expand(),
            lambda: [part.expand() for part in bins[1:] or bins],
            resolution=FINEST_BIN,
        )

    def bins(self) -> list[Binned]:
        """Return the scores as a model carries them: as counts that hold no single row."""
        return [scored.binned for scored in (self.reported, *self.bounding())]


def sweep_of(scored: Scored, calibration: Calibration, costs: np.ndarray) -> Sweep:
    moved = scored.moved(calibration.shares, calibration.prevalence)
    return Sweep(moved, costs if scored.rows is None else costs_at(costs, scored.rows))
