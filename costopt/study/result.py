"""What a search returns."""

import copy
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
import pandas as pd

from costopt.decisions.costs import CostTable, read_costs
from costopt.decisions.front import build_front, recommended_cut
from costopt.decisions.limits import check_limits, cut_within
from costopt.decisions.scored import check_prevalence, shares_at
from costopt.decisions.sweep import Sweep
from costopt.errors import InputError, listing
from costopt.metrics.curves import curve_tables
from costopt.models.model import Model
from costopt.reports.words import summary_text
from costopt.study.assembly import Assembly
from costopt.study.pool import Kept
from costopt.study.problem import Problem, resolve_costs
from costopt.study.records import trial_table
from costopt.study.run_folder import STUDY_NAME, quiet_optuna
from costopt.study.summary import summarise
from costopt.tables.output import atomic
from costopt.tables.rows import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SearchResult:
    """The front, the trials and the models of one search."""

    def __init__(
        self,
        problem: Problem,
        pool: list[Kept],
        trials: list[optuna.trial.FrozenTrial],
        run: dict[str, Any],
        table: Table | None = None,
    ) -> None:
        self._problem, self._pool, self._trials, self._run = problem, pool, trials, run
        # Only the process that ran the search has the user's table, for costs in other columns.
        self._features = table
        self._assembly = self._assemble(pool, single=not run["blend"])

    def _assemble(self, pool: list[Kept], single: bool) -> Assembly:
        opening = [kept for kept in self._pool if kept.opening]
        searched = sum(trial.value is not None for trial in self._trials) - len(opening)
        return Assembly(self._problem, pool, single, opening, searched)

    @cached_property
    def _sweep(self) -> Sweep:
        return self._assembly.sweep(self._problem.cost_values, self._problem.prevalence)

    @cached_property
    def _front(self) -> pd.DataFrame:
        problem, shipped = self._problem, None
        if problem.discrete:
            shipped = self._assembly.own_sweep(problem.cost_values, problem.prevalence)
        front = build_front(self._sweep, problem.costs, shipped)
        front.insert(front.columns.get_loc("recommended"), "model", self._assembly.name)
        return front.rename_axis("point")

    @cached_property
    def front(self) -> pd.DataFrame:
        """One row per deployable operating point, none dominated, by rising sensitivity."""
        return self._front.copy()

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row per trial. The best rows were picked for their luck too: quote `performance`."""
        table = trial_table(self._trials)
        table["kept"] = table.index.isin([kept.number for kept in self._pool])
        return table

    @cached_property
    def study(self) -> optuna.Study:
        """The Optuna study, in memory: changing it does not touch a run folder."""
        with quiet_optuna():
            study = optuna.create_study(study_name=STUDY_NAME)
        study.add_trials(self._trials)
        return study

    @cached_property
    def best(self) -> Model:
        """The model at the recommended point."""
        return self.select()

    def select(
        self,
        point: int | None = None,
        *,
        trial: int | None = None,
        cost_matrix: Any = None,
        prevalence: float | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        min_ppv: float | None = None,
        max_flag_rate: float | None = None,
        confidence: float | None = 0.95,
    ) -> Model:
        """Return another model, with no training.

        `point` is a row label of the front, and `trial` the number of a kept trial, to be used
        alone. With limits, the result is the cheapest point that meets them all with
        approximately the given confidence; `confidence=None` trusts the point estimates.
        """
        asked = {"min_sensitivity": min_sensitivity, "min_specificity": min_specificity}
        asked |= {"min_ppv": min_ppv, "max_flag_rate": max_flag_rate}
        limits, problem = check_limits(asked, confidence), self._problem
        unchanged = trial is None and cost_matrix is None and prevalence is None
        if point is not None and (limits or not unchanged):
            raise InputError("A point of the front settles everything else: pass it alone.")
        assembly = self._assembly if trial is None else self._assemble([self._kept(trial)], True)
        prevalence = check_prevalence(prevalence) or problem.prevalence
        costs, values = problem.costs, problem.cost_values
        if cost_matrix is not None or (costs.assumed and prevalence != problem.prevalence):
            shares = shares_at(problem.shares, problem.classes.first_event, prevalence)
            costs = read_costs(cost_matrix, problem.classes, shares)
            if not limits and not self._can_read(costs):
                return self.select(trial=trial, prevalence=prevalence).select(
                    cost_matrix=cost_matrix
                )
            values = resolve_costs(costs, self._table(), problem.y, problem.classes)
        sweep = self._sweep if unchanged else assembly.sweep(values, prevalence)
        cut = recommended_cut(sweep, costs) if point is None else self._cut_of(point)
        if limits:
            bounded = []
            if confidence is not None:
                bounded = [
                    assembly.matched_sweep(values, prevalence),
                    assembly.own_sweep(values, prevalence),
                ]
            cut = cut_within(sweep, bounded, limits, confidence, cut)
        return Model.at(assembly.scorer, costs, sweep, cut, prevalence)

    def _kept(self, number: int) -> Kept:
        pool = {kept.number: kept for kept in self._pool}
        if number not in pool:
            raise InputError(f"Trial {number!r} was not kept. Choose from {listing(pool, 30)}.")
        return pool[number]

    def _cut_of(self, point: int) -> float:
        if point not in self._front.index:
            raise InputError(
                f"The front has no point {point!r}. Choose 0 to {len(self._front) - 1}."
            )
        return float(-np.log(self._front["cost_multiplier"][point]))

    def _table(self) -> Table:
        if self._features is not None:
            return self._features
        table = Table(pd.DataFrame(self._problem.cost_columns, range(len(self._problem.y))))
        table.has_index = False
        return table

    def _can_read(self, costs: CostTable) -> bool:
        stored = set(costs.columns) <= self._problem.cost_columns.keys()
        return stored or self._features is not None

    def summary(self) -> dict[str, Any]:
        """Return the printed summary's facts as plain data, as in a run's summary.json."""
        return copy.deepcopy(self._facts)

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return summarise(
            self._problem, self._pool, self._trials, self._run, self.best, self._front, self._sweep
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

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one offline HTML file, which holds no row of the data."""
        from costopt.reports.page import render

        page = render(self._facts, self._curves)
        with atomic(path) as file:
            file.write(page.encode())

    def __repr__(self) -> str:
        return summary_text(self._facts)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_features": None}
