"""What to try next: the opening, then Optuna's sampler, within the time there is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from optuna import Study, Trial
from optuna.trial import FrozenTrial, TrialState

from costopt.chain.assembly import Kept
from costopt.hints import Scalar
from costopt.learners.candidate import Candidate, family_of
from costopt.tuning.drawing import Drawer
from costopt.tuning.families import Families
from costopt.tuning.history import was_stopped
from costopt.tuning.opening import Opening
from costopt.tuning.ranges import Range
from costopt.tuning.sampler import Sampler
from costopt.tuning.space import Space
from costopt.validation.problem import Problem
from costopt.views.registry import PLAIN

_VIEWS_LEAD, _VIEWS_AT_MOST = 0.5, 0.9


class Proposer:
    """`promises` says whether a view deserves an opening trial."""

    def __init__(
        self,
        space: Space,
        problem: Problem,
        study: Study,
        seed: int,
        promises: Callable[[str], bool] = lambda view: True,
    ) -> None:
        self.problem, self.study = problem, study
        self._drawer, self._families = Drawer(space, problem), Families(problem)
        self.forecast = self._drawer.forecast
        trials = study.get_trials(deepcopy=False)
        used = {t.user_attrs.get("opening") for t in trials if not was_stopped(t)}
        self.opening = Opening(self._drawer, used, cache(promises))
        # A sampler's state is not stored, so a resumed study needs a new seed or it replays itself.
        resumed_seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        self._sampler = study.sampler = Sampler(resumed_seed, space.settings["sampler"] == "tpe")
        # Since the views were tried: the time of opening trials, and of searched ones among them.
        self._seconds = [0.0, 0.0]
        for trial in trials:
            self.observe(trial)

    def propose(
        self, allowance: float, needed: bool, pool: Sequence[Kept] = ()
    ) -> tuple[Trial, Candidate] | None:
        """Start a trial that fits in `allowance` seconds, or if one is `needed`, the cheapest."""
        seconds = {family: self.forecast.least_seconds(family) for family in self._drawer.families}
        if needed:
            allowance = max(allowance, min(seconds.values()))
        affordable = {family: time for family, time in seconds.items() if time <= allowance}
        viewed = {family: time for family, time in affordable.items() if family[0] != PLAIN}
        is_early = bool(self.opening.waiting and viewed and self._views_are_due(pool))
        affordable = viewed if is_early else affordable
        if entry := None if is_early else self.opening.take(allowance):
            self.study.enqueue_trial(entry[1], {"opening": entry[0]})
        elif not affordable:
            return None
        open_families = list(affordable)
        if not entry and self._sampler.learns:
            usual = {family: self.forecast.usual_seconds(family) for family in affordable}
            open_families = [self._families.next(usual, list(pool))]
            self._sampler.follow(self._families.trials(open_families[0]))
        trial = self.study.ask()

        def choose(name: str, span: Range, open_options: Sequence[Scalar] | None) -> Scalar:
            self._sampler.open_options = open_options
            return span.suggest(trial, name)

        candidate = self._drawer.draw(choose, [] if entry else open_families, allowance)
        self._families.charge(candidate.family, self.forecast.seconds(candidate))
        if self.opening.has_tried_views:
            self._seconds[is_early] += self.forecast.seconds(candidate)
        # With seeds of their own, good trials that are alike average each other's noise away.
        return trial, candidate if entry else replace(candidate, seed=trial.number % 997)

    def _views_are_due(self, pool: Sequence[Kept]) -> bool:
        """Where views carry the blend, they need not wait for all of the opening's plain trials."""
        if not (self._sampler.learns and self.opening.has_tried_views):
            return False
        if all(family_of(kept.recipe)[0] == PLAIN for kept in pool):
            return False
        # The opening keeps some of the time, or it might never end.
        share = min(self._families.share_of_views(list(pool)), _VIEWS_AT_MOST)
        return (
            share > _VIEWS_LEAD and self._seconds[True] * (1 - share) < self._seconds[False] * share
        )

    def observe(self, trial: FrozenTrial) -> None:
        if trial.state in (TrialState.COMPLETE, TrialState.PRUNED) and "recipe" in trial.user_attrs:
            self._families.observe(trial)

    def observe_time(self, candidate: Candidate, seconds: float) -> None:
        self._families.charge(candidate.family, seconds - self.forecast.seconds(candidate))
        self.forecast.observe(candidate, seconds)
