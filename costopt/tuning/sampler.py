"""Optuna's TPE, adapted to a space in which most options seldom pay."""

from collections.abc import Sequence

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState

from costopt.hints import Scalar

_KEEP_CHANCE = 0.8


class Sampler(TPESampler):
    """With `learns` false it samples at random.

    Optuna fixes a choice's options for the life of a study, but what is affordable changes with
    the time that is left, and which losses apply changes with the classifier. So the caller says
    before each choice which options are open.
    """

    open_options: Sequence[Scalar] | None = None

    def __init__(self, seed: int, learns: bool) -> None:
        super().__init__(seed=seed, multivariate=False, n_startup_trials=10 if learns else 10**9)
        self.learns, self._random = learns, np.random.default_rng(seed)

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, distribution: BaseDistribution
    ) -> Scalar:
        leader = self._leader(study, param_name, distribution)
        if leader:
            value = leader.params[param_name]
        else:
            value = super().sample_independent(study, trial, param_name, distribution)
        if self.open_options is None or value in self.open_options:
            return value
        return self.open_options[0]

    def _leader(
        self, study: Study, name: str, distribution: BaseDistribution
    ) -> FrozenTrial | None:
        """Return, most of the time, the best trial so far, whose choice is then kept.

        Early on, TPE alone varies each choice about half the time. With a resampler, a loss and
        several switches to choose, nearly every trial would then have a poor option.
        """
        is_switch = isinstance(distribution, CategoricalDistribution) and name != "classifier"
        if not (self.learns and is_switch) or self._random.random() >= _KEEP_CHANCE:
            return None
        done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return min((t for t in done if name in t.params), key=lambda t: t.values, default=None)
