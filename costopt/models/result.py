"""A chain with its held-out rows: the front, the models on it, and the report."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from costopt.chain.held_out import HeldOut, sweep_of
from costopt.chain.links import Chain
from costopt.chain.points import Request, assess, assess_rival, choose
from costopt.columns.table import Table
from costopt.decisions.costs import CostMatrix
from costopt.decisions.sweep import Sweep
from costopt.errors import InputError
from costopt.hints import FilePath, PerRow
from costopt.metrics.assessment import Rival
from costopt.models.importance import Importance
from costopt.models.model import Model
from costopt.models.reporting import numbered_periods, shared_tables
from costopt.models.summary import describe_data, summarise
from costopt.reports.facts import Facts, plain
from costopt.reports.report import Report
from costopt.reports.words import summary_text
from costopt.validation.problem import Problem

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """Everything that follows from held-out scores, whatever made them.

    Only the process that made it has the user's `table`, for other columns as costs or subgroups.
    """

    def __init__(
        self, problem: Problem, chain: Chain, held_out: HeldOut, table: Table | None
    ) -> None:
        self._problem, self._chain, self._held_out, self._table = problem, chain, held_out, table

    @cached_property
    def best(self) -> Model:
        """The model at the recommended point."""
        return self.select()

    @cached_property
    def front(self) -> pd.DataFrame:
        """One row per deployable operating point, none dominated, by rising sensitivity."""
        return self.best.front

    def select(
        self,
        point: int | None = None,
        *,
        trial: int | None = None,
        threshold: float | None = None,
        cost_matrix: CostMatrix = None,
        prevalence: float | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        min_ppv: float | None = None,
        max_flag_rate: float | None = None,
        confidence: float | None = 0.95,
    ) -> Model:
        """Return another model, with no training.

        Args:
            trial: The number of a kept trial, to be used alone.
            point, threshold, cost_matrix, prevalence: As in `Model.select`.
            min_sensitivity, min_specificity, min_ppv, max_flag_rate, confidence: Likewise, but met
                on the rows themselves, with their own costs.

        >>> model = result.select(min_sensitivity=0.8, max_flag_rate=0.7)
        """
        request = Request.among(locals())
        chain, held_out = (self._chain, self._held_out) if trial is None else self._alone(trial)
        return Model(*choose(chain, held_out, request, lambda: self.best.front))

    def _alone(self, trial: int) -> tuple[Chain, HeldOut]:
        raise InputError("Only the result of a search has trials. Leave out trial= (--trial).")

    @cached_property
    def _sweep(self) -> Sweep:
        return sweep_of(self._held_out.reported, self._chain.calibration, self._problem.cost_values)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each input row's held-out `probability`, its `decision`, its `label` and its `fold`.

        They are those behind `best.performance`. A row that was never held out has NaN.
        """
        problem, scored, policy = self._problem, self._sweep.scored, self.best.policy()
        fold, classes = np.full(len(problem.y), np.nan), problem.classes
        for number, (_, held) in reversed(list(enumerate(problem.folds.splits))):
            fold[held] = number
        decisions = policy.costs.decisions(classes).decode(self._sweep.choices.decide(policy.cut))
        found = pd.DataFrame(
            {"probability": scored.event_probability, "decision": decisions}, scored.rows
        )
        found["fold"] = fold[found.index]
        for code in classes.sorted_codes if len(classes) > 2 else ():
            found[f"probability_{classes.labels[code]}"] = scored.probabilities[:, code]
        if len(found) < len(fold):
            found = found.astype({"decision": object}).reindex(range(len(fold)))
        found.insert(2, "label", classes.decode(problem.y))
        cohort = problem.cohort
        if self._table is not None:
            found.index = self._table.frame.index
        elif cohort and cohort.index is not None:
            found.index = pd.Index(cohort.index)
        if cohort and len(cohort.skipped):
            return found.astype({"decision": object, "label": object}).reindex(
                found.index.union(cohort.skipped)
            )
        return found

    def summary(self) -> Facts:
        """Return the printed summary's facts as plain data, as in a run's summary.json.

        >>> auroc = result.summary()["performance"]["auroc"]["estimate"]
        """
        return plain(self._facts)

    @cached_property
    def _importance(self) -> Importance:
        return Importance(self.best.scorer.chain)

    @cached_property
    def _facts(self) -> Facts:
        model, problem = self.best, self._problem
        figures = (model.performance, model.regret, model.front, self._sweep, problem.cost_values)
        against = problem.against[0] if problem.against else None
        return summarise(
            model.scorer.chain, describe_data(problem), *figures, self._importance.ranking, against
        )

    def _rivals(self) -> list[Rival]:
        return [rival] if (rival := self._held_out.rival()) else []

    def report(self, path: FilePath | None = None, *, by: PerRow | None = None) -> Report:
        """Write one offline HTML file, which holds no row of the data. Return its tables and plots.

        Args:
            path: The file to write, if any.
            by: A column or a value for each row, to add the figures by subgroup or site.

        >>> subgroups = result.report(by="stage").table("subgroups")
        """
        model, chain, subgroups = self.best, self.best.scorer.chain, None
        ours, reported = assess(chain, self._held_out, self._sweep), self._held_out.reported
        if by is not None:
            if self._table is None and isinstance(by, str):
                raise InputError(
                    f"A run holds no copy of {by!r}. Pass its value for each row (--data FILE)."
                )
            table = self._table or Table(np.empty((len(self._problem.y), 0)))
            values = table.per_row(by, "by").to_numpy()[reported.rows]
            subgroups = Table(values[:, None]).subgroups(values, most=len(values))
        rivals = {rival.name: assess_rival(chain, ours, rival) for rival in self._rivals()}
        parts = (rivals, self._problem.cohort, subgroups, numbered_periods(reported.periods))
        makers = shared_tables(chain, self._importance, ours, self._sweep, *parts)
        makers |= {"front": lambda: model.front, "performance": model.performance.copy}
        return Report(self.summary(), makers).written(path)

    @cached_property
    def _report(self) -> Report:
        return self.report()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table of the report, by name."""
        return self._report.tables

    def plot(self, kind: str = "front", *, by: PerRow | None = None) -> "Figure":
        """Return one plot of the report.

        Args:
            kind: As in `Report.plot`.
            by: A column or a value for each row, to add the figures by subgroup or site.

        >>> result.plot("roc").savefig("roc.pdf")
        """
        return (self._report if by is None else self.report(by=by)).plot(kind)

    def __repr__(self) -> str:
        return summary_text(self.summary())
