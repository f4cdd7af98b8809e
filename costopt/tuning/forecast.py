"""How long candidates will take, from the registries' estimates and the trials so far."""

from functools import cache

import numpy as np

from costopt.learners.candidate import Candidate, Family
from costopt.learners.steps import MOST_RELEVANT
from costopt.tuning.ranges import Choice
from costopt.tuning.space import Space
from costopt.validation.problem import Problem
from costopt.views.encoding import MAX_ONE_HOT
from costopt.views.registry import PLAIN, VIEWS

_SCORING_SECONDS_PER_ROW = 3e-6
_VIEW_SECONDS_PER_CELL, _VIEW_ROWS = 6e-8, 150_000
# How far one trial moves its family's pace, on a log scale.
_LEARNING_RATE = 0.3


class Forecast:
    def __init__(self, space: Space, problem: Problem) -> None:
        self._classifiers, self._resamplers = space.classifiers, space.resamplers
        self._searched_resamplers = space.settings["resamplers"]
        self._balance, levels = space.ranges("training")["balance"], problem.columns.levels
        # A category of many levels becomes many flags.
        self._rows, self._features = (
            len(problem.y),
            len(levels) + 8 * int((levels > MAX_ONE_HOT).sum()),
        )
        self._plain_features = len(levels)
        largest = max((train for train, _ in problem.folds.splits), key=len)
        self._counts = np.bincount(problem.y[largest])
        self._fits = (sum(len(train) for train, _ in problem.folds.splits) + self._rows) / len(
            largest
        )
        self._pace: dict[Family, float] = {}
        self._last: dict[Family, Candidate] = {}
        # Each proposal asks for hundreds of these, while a worker waits.
        self._nominal, self._least = cache(self._estimate), cache(self._least_estimate)

    def seconds(self, candidate: Candidate) -> float:
        family, focused = candidate.family, bool(candidate.focus)
        nominal = self._nominal(family, candidate.resampler, candidate.balance, focused)
        return nominal * self._pace.get(family, 1)

    def rows(self, resampler: str, balance: float) -> int:
        """Return how many rows the largest fold trains on."""
        return int(self._resamplers[resampler].targets(self._counts, balance).sum())

    def least_seconds(self, family: Family, resampler: str | None = None) -> float:
        """Return the time at the quickest balance, and with no `resampler` the quickest of them."""
        return self._least(family, resampler) * self._pace.get(family, 1)

    def usual_seconds(self, family: Family) -> float:
        return self.seconds(self._last.get(family, Candidate(family[1], view=family[0])))

    def observe(self, candidate: Candidate, seconds: float) -> None:
        """Learn how this machine and this data differ from the registry's estimate."""
        family = candidate.family
        pace, factor = self._pace.get(family), seconds / self.seconds(candidate)
        self._pace[family] = factor if pace is None else pace * factor**_LEARNING_RATE
        self._last[family] = candidate

    def balances(self, resampler: str) -> list[float]:
        if not self._resamplers[resampler].direction:
            return [1.0]
        return self._balance.options if isinstance(self._balance, Choice) else [self._balance.high]

    def _estimate(self, family: Family, resampler: str, balance: float, focused: bool) -> float:
        (view, classifier), entry = family, self._resamplers[resampler]
        added = 0 if view == PLAIN else VIEWS[view].width
        features = self._plain_features + added if added else self._features
        features = min(features, MOST_RELEVANT) if focused else features
        per_fit = self._classifiers[classifier].seconds(self.rows(resampler, balance), features)
        per_fit += entry.seconds(self._counts.sum(), features)
        per_fit += _VIEW_SECONDS_PER_CELL * added * min(self._counts.sum(), _VIEW_ROWS)
        return float(
            self._fits * per_fit + _SCORING_SECONDS_PER_ROW * self._rows * (1 + added / 40)
        )

    def _least_estimate(self, family: Family, resampler: str | None) -> float:
        return min(
            self._nominal(family, name, balance, False)
            for name in ([resampler] if resampler else self._searched_resamplers)
            for balance in self.balances(name)
        )
