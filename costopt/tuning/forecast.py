"""How long candidates will take, from the registries' estimates and the trials so far."""

from functools import cache

import numpy as np

from costopt.learners.candidate import Candidate
from costopt.learners.steps import MOST_RELEVANT
from costopt.tuning.ranges import Choice
from costopt.tuning.space import Space
from costopt.validation.problem import Problem

_SCORING_SECONDS_PER_ROW = 3e-6
# How far one trial moves its classifier's pace, on a log scale.
_LEARNING_RATE = 0.3


class Forecast:
    def __init__(self, space: Space, problem: Problem) -> None:
        self._classifiers, self._resamplers = space.classifiers, space.resamplers
        self._searched_resamplers = space.settings["resamplers"]
        self._balance = space.ranges("training")["balance"]
        self._rows, self._features = len(problem.y), len(problem.columns.levels)
        largest = max((train for train, _ in problem.folds.splits), key=len)
        self._counts = np.bincount(problem.y[largest])
        self._fits = len(problem.folds.splits) + self._rows / len(largest)
        self._pace: dict[str, float] = {}
        # Each proposal asks for hundreds of these, while a worker waits.
        self._nominal, self._least = cache(self._estimate), cache(self._least_estimate)

    def seconds(self, candidate: Candidate) -> float:
        balance = candidate.resampler_parameters.get("balance", 1)
        name, focused = candidate.classifier, bool(candidate.focus)
        return self._nominal(name, candidate.resampler, balance, focused) * self._pace.get(name, 1)

    def least_seconds(self, classifier: str, resampler: str | None = None) -> float:
        """Return the time at the quickest balance, and with no `resampler` the quickest of them."""
        return self._least(classifier, resampler) * self._pace.get(classifier, 1)

    def observe(self, candidate: Candidate, seconds: float) -> None:
        """Learn how this machine and this data differ from the registry's estimate."""
        pace, factor = self._pace.get(candidate.classifier), seconds / self.seconds(candidate)
        self._pace[candidate.classifier] = factor if pace is None else pace * factor**_LEARNING_RATE

    def balances(self, resampler: str) -> list[float]:
        if not self._resamplers[resampler].direction:
            return [1.0]
        return self._balance.options if isinstance(self._balance, Choice) else [self._balance.high]

    def _estimate(self, classifier: str, resampler: str, balance: float, focused: bool) -> float:
        features = min(self._features, MOST_RELEVANT) if focused else self._features
        entry = self._resamplers[resampler]
        rows = entry.targets(self._counts, balance).sum()
        per_fit = self._classifiers[classifier].seconds(rows, features)
        per_fit += entry.seconds(self._counts.sum(), features)
        return float(self._fits * per_fit + _SCORING_SECONDS_PER_ROW * self._rows)

    def _least_estimate(self, classifier: str, resampler: str | None) -> float:
        return min(
            self._nominal(classifier, name, balance, False)
            for name in ([resampler] if resampler else self._searched_resamplers)
            for balance in self.balances(name)
        )
