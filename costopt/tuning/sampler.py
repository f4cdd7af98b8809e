"""The sampler: steps away from the best trial of a family, and Optuna's TPE on that family."""

import math
from collections.abc import Sequence

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial

from costopt.hints import Plain, Scalar
from costopt.tuning.history import new_study

_TPE_SHARE, _TPE_FROM = 0.3, 10
_KEEP_CHOICE, _KEEP_NUMBER, _STEP = 0.85, 0.5, 0.2
# Once the shape of a model is settled, smaller steps are the surest way to spend time on it.
_SLOWER = 0.15


class Sampler(TPESampler):
    """With `learns` false it samples at random.

    Optuna fixes a choice's options for the life of a study, but what is affordable changes with
    the time that is left, and which losses apply changes with the classifier. So the caller says
    before each choice which options are open.
    """

    open_options: Sequence[Scalar] | None = None

    def __init__(self, seed: int, learns: bool) -> None:
        super().__init__(
            seed=seed, multivariate=False, n_startup_trials=_TPE_FROM if learns else 10**9
        )
        self.learns, self._random = learns, np.random.default_rng(seed)
        self._nothing = self._history = new_study()
        self._leader: dict[str, Plain] = {}
        self._has_moved = False

    def follow(self, family: Sequence[FrozenTrial]) -> None:
        """Learn the next trial from these alone, which keeps its cost flat as the study grows."""
        self._history, self._leader, self._has_moved = self._nothing, {}, False
        if complete := [trial for trial in family if trial.value is not None and self.learns]:
            self._leader = min(complete, key=lambda trial: trial.values).params
        if len(complete) >= _TPE_FROM and self._random.random() < _TPE_SHARE:
            self._history = new_study()
            self._history.add_trials(family)

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, distribution: BaseDistribution
    ) -> Scalar:
        is_choice, known = (
            isinstance(distribution, CategoricalDistribution),
            param_name in self._leader,
        )
        # With a resampler, a loss and several switches, free choices would nearly always hold a
        # poor one.
        if known and is_choice and self._random.random() < _KEEP_CHOICE:
            value = self._leader[param_name]
        elif known and not is_choice and self._history is self._nothing:
            value = self._step(param_name, distribution)
        else:
            value = super().sample_independent(self._history, trial, param_name, distribution)
        if self.open_options is None or value in self.open_options:
            return value
        return self.open_options[
            int(self._random.integers(len(self.open_options))) * (not self.learns)
        ]

    def _step(self, name: str, span: Plain) -> float:
        to_scale, back = (math.log, math.exp) if span.log else (float, float)
        step, moves = self._random.normal(0, _STEP), self._random.random() >= _KEEP_NUMBER
        # The first number always moves, or a model with few would often be fitted twice.
        step *= moves or not self._has_moved
        self._has_moved = True
        step -= _SLOWER * name.endswith(".learning_rate")
        value = back(
            to_scale(self._leader[name]) + step * (to_scale(span.high) - to_scale(span.low))
        )
        value = min(max(value, span.low), span.high)
        return round(value) if isinstance(span, IntDistribution) else value
