"""Any scikit-learn classifier as a learner."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from costopt.decisions.rule import logits_of
from costopt.learners.base import Fold, Predictor, Settings, Unworkable, against_first
from costopt.learners.encoding import Encoder
from costopt.learners.forests import vote_smoothing
from costopt.learners.shapley import sampled_shapley


@dataclass(frozen=True)
class Wrapped:
    estimator: Any
    encoder: Encoder
    smoothing: float

    def forward(self, terms: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return logits_of(self.estimator.predict_proba(terms), self.smoothing)
        return against_first(self.estimator.decision_function(terms).reshape(len(terms), -1))

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self.forward(self.encoder.transform(X))

    def contributions(self, X: np.ndarray) -> np.ndarray:
        return sampled_shapley(self.forward, self.encoder, X)


def configured(template: Any, parameters: dict[str, Any], seed: int) -> Any:
    """Return a seeded, single-threaded copy: the workers already fill the cores."""
    from sklearn.base import clone

    estimator, fixed = clone(template), {}
    for name, value in template.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            fixed[name] = seed
        elif name.rpartition("__")[2] == "n_jobs":
            fixed[name] = 1
    return estimator.set_params(**fixed | parameters)


def fit_estimator(template: Any, fold: Fold, settings: Settings) -> Wrapped:
    from sklearn.utils.validation import has_fit_parameter

    estimator = configured(template, dict(settings.parameters), settings.seed)
    encoder, weights = fold.encoder("standard"), fold.train.weights
    weighted = np.ptp(weights) > 0 and has_fit_parameter(estimator, "sample_weight")
    extras = {"sample_weight": weights} if weighted else {}
    estimator.fit(encoder.transform(fold.train.X), fold.train.y, **extras)
    return Wrapped(estimator, encoder, vote_smoothing(fold))


def why_unsavable(estimator: Any) -> str | None:
    import skops.io

    try:
        data = skops.io.dumps(estimator)
        skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:  # skops raises many kinds, depending on what it meets.
        return f"cannot be saved in a model file ({error})"
    return None


def fit_savable(template: Any, folds: Iterable[Fold], settings: Settings) -> list[Predictor]:
    """Keep a user's classifier out of the blend if fitting gives it something unsavable."""
    predictors: list[Predictor] = []
    for fold in folds:
        fitted = fit_estimator(template, fold, settings)
        if not predictors and (reason := why_unsavable(fitted.estimator)):
            raise Unworkable(f"once fitted, it {reason}")
        predictors.append(fitted)
    return predictors
