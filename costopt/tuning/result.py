"""What a search returns: a result, with the trials and the study attached."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from costopt.chain.assembly import Kept, assemble
from costopt.chain.held_out import HeldOut
from costopt.chain.links import Chain
from costopt.chain.points import assess, assess_rival
from costopt.columns.table import Table
from costopt.decisions.scored import Scored
from costopt.decisions.sweep import point_figures
from costopt.errors import InputError, listing
from costopt.hints import Plain
from costopt.learners.candidate import family_of
from costopt.metrics.assessment import Rival
from costopt.metrics.performance import auroc_and_auprc
from costopt.models.result import Result
from costopt.reports.facts import Facts, SearchFacts
from costopt.tuning.budget import Spent
from costopt.tuning.history import failures_by_cause, new_study, treatment_effects, trial_table
from costopt.validation.problem import Problem
from costopt.views.registry import PLAIN

_LEANS = 0.005


@dataclass(frozen=True)
class RunSettings:
    """What was fixed when the search began. `space` is the space's description."""

    space_name: str
    space: dict[str, Plain]
    blend: bool
    versions: dict[str, str]


class SearchResult(Result):
    """The front, the trials and the models of one search."""

    def __init__(
        self,
        problem: Problem,
        pool: list[Kept],
        trials: list[FrozenTrial],
        settings: RunSettings,
        spent: Spent,
        table: Table | None = None,
    ) -> None:
        self._problem, self._pool, self._trials = problem, pool, trials
        self._settings, self._spent, self._table = settings, spent, table
        super().__init__(problem, *self._assemble(pool, single=not settings.blend), table)

    def _assemble(self, pool: list[Kept], single: bool) -> tuple[Chain, HeldOut]:
        opening = [kept for kept in self._pool if kept.opening]
        searched = sum(trial.value is not None for trial in self._trials) - len(opening)
        return assemble(self._problem, pool, single, opening, searched, self._table)

    def _alone(self, trial: int) -> tuple[Chain, HeldOut]:
        pool = {kept.number: kept for kept in self._pool}
        if trial not in pool:
            raise InputError(f"Trial {trial!r} was not kept. Choose from {listing(pool, 30)}.")
        return self._assemble([pool[trial]], single=True)

    @property
    def ended_by(self) -> str | None:
        """Why the search ended, such as "time budget" or "interrupted"; None while it runs."""
        return self._spent.ended_by

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row per trial. The best rows were picked for their luck too: quote `performance`."""
        table = trial_table(self._trials)
        return table.assign(kept=table.index.isin([kept.number for kept in self._pool]))

    @cached_property
    def study(self) -> optuna.Study:
        """The Optuna study, in memory: changing it does not touch a run folder."""
        study = new_study()
        study.add_trials(self._trials)
        return study

    @cached_property
    def _facts(self) -> Facts:
        facts, trials, folds = super()._facts, self._trials, self._problem.folds
        facts["baselines"]["logistic"] = self._logistic_cost()
        facts["new_levels"] = self._new_level_aurocs(facts["performance"]["auroc"]["estimate"])
        facts["treatments"] = treatment_effects(trials)
        facts["search"] = SearchFacts(
            trials=len(trials),
            complete=sum(trial.state == TrialState.COMPLETE for trial in trials),
            failures=failures_by_cause(trials),
            seconds=self._spent.elapsed,
            ended_by=self._spent.ended_by,
            space=os.path.basename(self._settings.space_name),
            sampler=self._settings.space["sampler"],
            folds=len(folds.splits),
            forward=folds.forward,
            reported_rows=len(folds.reported),
            seed=self._problem.seed,
            versions=self._settings.versions,
        )
        return facts

    def _new_level_aurocs(self, overall: float) -> dict[str, float]:
        """Return the AUROC for rows with a new level, of each code that the model leans on."""
        problem, pool, found = (
            self._problem,
            {kept.number: kept for kept in self._pool},
            dict[str, float](),
        )
        members = [pool[member["trial"]] for member in self._chain.members.recipe]
        rows, calibration = problem.code_rows, self._chain.calibration

        def auroc(scores: list[Plain]) -> float:
            logits = np.tensordot(calibration.slopes, scores, 1) + calibration.intercept
            scored = Scored(
                logits, problem.y[rows], problem.weights[rows], problem.classes.first_event
            )
            return auroc_and_auprc(scored.event_probability, scored.is_event, scored.weights)[0]

        names = [
            column.name for column in problem.columns.used if column.name in problem.findings.codes
        ]
        for n, name in enumerate(names):
            usual = auroc(
                [kept.logits[np.searchsorted(problem.folds.scored, rows)] for kept in members]
            )
            new = auroc([np.asarray(kept.new_level_logits)[n] for kept in members])
            found |= {name: overall - (usual - new)} if usual - new >= _LEANS else {}
        return found

    @cached_property
    def _logistic(self) -> Rival | None:
        """The opening's plain logistic regression, on the same held-out rows."""
        for kept in self._pool:
            if kept.opening and (*family_of(kept.recipe), kept.recipe["loss"]) == (
                PLAIN,
                "logistic",
                "plain",
            ):
                logits = assemble(self._problem, [kept], single=True)[1].reported.logits
                return Rival("plain logistic regression", logits)
        return None

    def _rivals(self) -> list[Rival]:
        return super()._rivals() + ([self._logistic] if self._logistic else [])

    def _logistic_cost(self) -> float | None:
        if self._logistic is None:
            return None
        chain, sweep = self.best.scorer.chain, self._sweep
        found = assess_rival(chain, assess(chain, self._held_out, sweep), self._logistic)
        return point_figures(found.scored, found.decisions[0], sweep.costs)["expected_cost"]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self._problem, self._pool, self._trials, self._settings, self._spent)
