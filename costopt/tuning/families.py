"""Where the search spends its time. A family is a view with a classifier."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np
from optuna.trial import FrozenTrial, create_trial

from costopt.chain.assembly import Kept
from costopt.chain.blending import fit_blend
from costopt.learners.candidate import Family, family_of
from costopt.validation.problem import Problem
from costopt.views.registry import PLAIN

_BEST, _RECENT = 8, 24
# What a family is worth whatever the blend thinks of it, so that none is given up for good.
_EXPLORATION = 0.02
# A view has more to gain from its settings than a classifier from its parameters.
_VIEW_BONUS = 2.0


@dataclass
class _Record:
    spent: float = 0.0
    best: list[FrozenTrial] = field(default_factory=list)
    recent: deque[FrozenTrial] = field(default_factory=lambda: deque(maxlen=_RECENT))


class Families:
    """A better member improves the blend in proportion to its weight, so time follows weight."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._records: dict[Family, _Record] = defaultdict(_Record)
        self._weights: dict[Family, float] = {}
        self._weighed: list[int] = []
        self._seen = self._next_weighing = 0

    def charge(self, family: Family, seconds: float) -> None:
        self._records[family].spent += seconds

    def observe(self, trial: FrozenTrial) -> None:
        """Remember a trial that completed or was pruned, without its notes."""
        record = self._records[family_of(trial.user_attrs["recipe"])]
        shape = {"params": trial.params, "distributions": trial.distributions}
        record.recent.append(create_trial(state=trial.state, value=trial.value, **shape))  # type: ignore[arg-type]
        if trial.value is not None:
            record.best = sorted([*record.best, record.recent[-1]], key=lambda t: t.values)[:_BEST]
        self._seen += 1

    def trials(self, family: Family) -> list[FrozenTrial]:
        record = self._records[family]
        return list({id(trial): trial for trial in (*record.best, *record.recent)}.values())

    def next(self, seconds: dict[Family, float], pool: list[Kept]) -> Family:
        """Return the family that is furthest below its share. `seconds` are a trial's of each."""
        self._weigh(pool)

        def claim(family: Family) -> float:
            weight = self._weights.get(family, 0) * (_VIEW_BONUS if family[0] != PLAIN else 1)
            return (weight + _EXPLORATION) ** 1.5 / (self._records[family].spent + seconds[family])

        return max(seconds, key=claim)

    def share_of_views(self, pool: list[Kept]) -> float:
        self._weigh(pool)
        return sum(weight for (view, _), weight in self._weights.items() if view != PLAIN)

    def _weigh(self, pool: list[Kept]) -> None:
        numbers = [kept.number for kept in pool]
        if not pool or numbers == self._weighed or self._seen < self._next_weighing:
            return
        rows, scores = self._problem.folds.scored, np.stack([kept.logits for kept in pool])
        y, weights = self._problem.y[rows], self._problem.weights[rows]
        # Nobody is favoured here: what counts is what the rows say.
        blend = fit_blend(scores, y, weights, np.arange(len(y)), np.zeros(len(pool), dtype=bool))
        self._weights = defaultdict(float)
        for kept, weight in zip(pool, blend.weights, strict=True):
            self._weights[family_of(kept.recipe)] += weight
        self._weighed, self._next_weighing = numbers, self._seen + math.ceil(self._seen / 4)
