"""A chain with its held-out rows: the front, the models on it, and the report."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from costopt.chain.held_out import HeldOut, choose, sweep_of
from costopt.chain.links import Chain
from costopt.decisions.costs import CostMatrix
from costopt.decisions.front import build_front, recommended_cut
from costopt.decisions.sweep import Sweep
from costopt.errors import InputError
from costopt.files.output import atomic
from costopt.hints import FilePath
from costopt.metrics.curves import curve_tables
from costopt.models.importance import Importance
from costopt.models.model import Model
from costopt.models.summary import summarise
from costopt.reports.facts import Facts, plain
from costopt.reports.words import summary_text
from costopt.validation.problem import Problem

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """Everything that follows from held-out scores, whatever made them."""

    def __init__(self, problem: Problem, chain: Chain, held_out: HeldOut) -> None:
        self._problem, self._chain, self._held_out = problem, chain, held_out

    @cached_property
    def _sweep(self) -> Sweep:
        return sweep_of(self._held_out.reported, self._chain.calibration, self._problem.cost_values)

    @cached_property
    def _front(self) -> pd.DataFrame:
        problem, recipe, shipped = self._problem, self._chain.members.recipe, None
        if problem.discrete:
            own = self._held_out.bounding()[-1]
            shipped = sweep_of(own, self._chain.calibration, problem.cost_values)
        front = build_front(self._sweep, problem.costs, shipped)
        name = "blend" if len(recipe) > 1 else f"trial {recipe[0]['trial']}"
        front.insert(front.columns.get_loc("recommended"), "model", name)
        return front.rename_axis("point")

    @cached_property
    def front(self) -> pd.DataFrame:
        """One row per deployable operating point, none dominated, by rising sensitivity."""
        return self._front.copy()

    @cached_property
    def best(self) -> Model:
        """The model at the recommended point."""
        return self.select()

    def select(
        self,
        point: int | None = None,
        *,
        trial: int | None = None,
        cost_matrix: CostMatrix = None,
        prevalence: float | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        min_ppv: float | None = None,
        max_flag_rate: float | None = None,
        confidence: float | None = 0.95,
    ) -> Model:
        """Return another model, with no training.

        `point` is a row label of the front, and `trial` the number of a kept trial, to be used
        alone. The other arguments are those of `Model.select`.
        """
        limits = {"min_sensitivity": min_sensitivity, "min_specificity": min_specificity}
        limits |= {"min_ppv": min_ppv, "max_flag_rate": max_flag_rate}
        if point is None:
            chain, held_out = (self._chain, self._held_out) if trial is None else self._alone(trial)
            chosen = choose(chain, held_out, cost_matrix, prevalence, confidence, limits)
            return Model.at(held_out, *chosen)
        if any(other is not None for other in (trial, cost_matrix, prevalence, *limits.values())):
            raise InputError("A point of the front settles everything else: pass it alone.")
        if point not in self._front.index:
            raise InputError(
                f"The front has no point {point!r}. Choose 0 to {len(self._front) - 1}."
            )
        policy = replace(self._chain.policy, cut=-np.log(self._front["cost_multiplier"][point]))
        return Model.at(self._held_out, replace(self._chain, policy=policy), self._sweep)

    def _alone(self, trial: int) -> tuple[Chain, HeldOut]:
        raise InputError("Only the result of a search has trials. Leave out trial= (--trial).")

    def summary(self) -> Facts:
        """Return the printed summary's facts as plain data, as in a run's summary.json."""
        return plain(self._facts)

    @cached_property
    def _facts(self) -> Facts:
        return summarise(
            self._problem, self.best, self._front, self._sweep, Importance(self._chain).ranking
        )

    @cached_property
    def _curves(self) -> dict[str, pd.DataFrame]:
        cut = recommended_cut(self._sweep, self._problem.costs)
        return curve_tables(self._sweep, cut, self._problem.classes) | {"front": self._front}

    def plot(self, kind: str = "front") -> "Figure":
        """Return a figure: front, roc, precision_recall, calibration, decision_curve,
        cost_curve, cost_threshold or confusion_matrix.
        """
        from costopt.reports.plots import draw

        return draw(kind, self._curves)

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file, which holds no row of the data."""
        from costopt.reports.page import render

        page = render(self.summary(), self._curves)
        with atomic(path) as file:
            file.write(page.encode())

    def __repr__(self) -> str:
        return summary_text(self.summary())
