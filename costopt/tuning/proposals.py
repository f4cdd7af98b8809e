"""What to try next: the opening, then Optuna's sampler, within the time there is."""

import math
from collections.abc import Sequence

import numpy as np
from optuna import Study, Trial

from costopt.hints import Scalar
from costopt.learners.candidate import Candidate
from costopt.tuning.drawing import Drawer
from costopt.tuning.opening import Opening
from costopt.tuning.ranges import Range
from costopt.tuning.sampler import Sampler
from costopt.tuning.space import Space
from costopt.validation.problem import Problem


class Proposer:
    def __init__(self, space: Space, problem: Problem, study: Study, seed: int) -> None:
        self.problem, self.study = problem, study
        self._drawer = Drawer(space, problem)
        self.forecast = self._drawer.forecast
        trials = study.get_trials(deepcopy=False)
        self.opening = Opening(self._drawer, {trial.user_attrs.get("opening") for trial in trials})
        # A sampler's state is not stored, so a resumed study needs a new seed or it replays itself.
        resumed_seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        self._sampler = study.sampler = Sampler(resumed_seed, space.settings["sampler"] == "tpe")
        self._spent = dict.fromkeys(self._drawer.classifiers, 0.0)
        self._best: dict[str, float] = {}

    def propose(self, allowance: float, needed: bool) -> tuple[Trial, Candidate] | None:
        """Start a trial that fits in `allowance` seconds, or if one is `needed`, the cheapest."""
        seconds = {name: self.forecast.least_seconds(name) for name in self._drawer.runnable}
        if needed:
            allowance = max(allowance, min(seconds.values()))
        affordable = [name for name in seconds if seconds[name] <= allowance]
        if entry := self.opening.take(allowance):
            number, parameters = entry
            self.study.enqueue_trial(parameters, {"opening": number})
        elif not affordable:
            return None
        trial = self.study.ask()

        def choose(name: str, span: Range, open_options: Sequence[Scalar] | None) -> Scalar:
            self._sampler.open_options = open_options
            return span.suggest(trial, name)

        return trial, self._drawer.draw(choose, self._worth_their_time(affordable), allowance)

    def observe(self, candidate: Candidate, seconds: float, objective: float) -> None:
        name = candidate.classifier
        self.forecast.observe(candidate, seconds)
        self._spent[name] += seconds
        self._best[name] = min(objective, self._best.get(name, math.inf))

    def _worth_their_time(self, names: list[str]) -> list[str]:
        """Let only the leading classifier take more than an equal share of the time.

        TPE counts trials, not seconds, so a slow classifier that trails would take most of them.
        """
        if not (self._sampler.learns and self._best):
            return names
        leader = min(self._best, key=self._best.__getitem__)
        share = sum(self._spent.values()) / len(self._spent)
        worthy = [name for name in names if name == leader or self._spent[name] <= share]
        return sorted(worthy or names, key=lambda name: self._best.get(name, 0))
