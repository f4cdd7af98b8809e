"""Any scikit-learn classifier as a learner."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from costopt.decisions.labels import as_list
from costopt.decisions.rule import logits_of
from costopt.errors import Unworkable, library_refusals
from costopt.hints import Estimator, Parameters
from costopt.learners.base import Fold, Predictor, Settings, against_first
from costopt.learners.committees import Committees
from costopt.learners.forests import vote_smoothing
from costopt.learners.kernels import KernelMachine
from costopt.learners.shapley import OnTerms

_ATTEMPTS = 8


@dataclass(frozen=True)
class Wrapped(OnTerms):
    estimator: Estimator
    smoothing: float

    def forward(self, terms: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return logits_of(self.estimator.predict_proba(terms), self.smoothing)
        return against_first(self.estimator.decision_function(terms).reshape(len(terms), -1))


def configured(template: Estimator, parameters: Parameters, seed: int) -> Estimator:
    """Return a seeded, single-threaded copy: the workers already fill the cores."""
    from sklearn.base import clone

    estimator, fixed = clone(template), {}
    for name, value in template.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            fixed[name] = seed
        elif name.rpartition("__")[2] == "n_jobs":
            fixed[name] = 1
    return estimator.set_params(**fixed | parameters)


def fit_estimator(template: Estimator, fold: Fold, settings: Settings) -> Wrapped:
    from sklearn.utils.validation import has_fit_parameter

    estimator = configured(template, dict(settings.parameters), settings.seed)
    encoder, weights = fold.encoder("standard"), fold.train.weights
    terms, y, extras = encoder.transform(fold.train.X), fold.train.y, {}
    if np.ptp(weights) > 0 and has_fit_parameter(estimator, "sample_weight"):
        extras = {"sample_weight": weights}
    elif np.ptp(weights) > 0:
        # Rows are drawn in proportion to their weights instead, evenly and with every class kept.
        marks = (np.arange(len(y)) + 0.5) * weights.mean()
        order = np.lexsort((np.random.default_rng(settings.seed).random(len(y)), y))
        rows = order[np.searchsorted(weights[order].cumsum(), marks)]
        rows = np.append(rows, [(y == code).argmax() for code in set(y) - set(y[rows])]).astype(int)
        terms, y = terms[rows], y[rows]
    with library_refusals():
        estimator.fit(terms, y, **extras)
    return Wrapped(encoder, estimator, vote_smoothing(fold))


def fit_committees(build: type, fold: Fold, settings: Settings) -> Committees:
    """Draw again where an ensemble gives up because one sample of the common class is unlucky."""
    for attempt in range(_ATTEMPTS):
        try:
            found = fit_estimator(build(), fold, replace(settings, seed=settings.seed + attempt))
            return Committees.of(found.estimator, found.encoder, found.smoothing)
        except Unworkable as error:
            refusal = error
    raise refusal


def fit_svc(build: type, fold: Fold, settings: Settings) -> KernelMachine:
    gamma, terms = settings.parameters.get("gamma", "scale"), fold.encoder("standard").bounds[-1]
    if gamma == "scale":
        gamma = 1 / (terms * fold.encoder("standard").transform(fold.train.X).var(dtype=float) or 1)
    parameters = settings.parameters | {"gamma": 1 / terms if gamma == "auto" else gamma}
    found = fit_estimator(build(), fold, replace(settings, parameters=parameters))
    svc = found.estimator
    return KernelMachine.of(svc, found.encoder, svc.gamma, svc.n_support_)


def selects_by_name(estimator: Estimator) -> bool:
    """Return whether a pipeline holds a step that picks columns by name."""
    settings = estimator.get_params()
    selectors = [
        step[2] for key, steps in settings.items() if key.endswith("transformers") for step in steps
    ]
    selectors += [
        v
        for key, v in settings.items()
        if key.rpartition("__")[2] in ("cols", "columns", "variables")
    ]
    return any(callable(s) or any(isinstance(name, str) for name in as_list(s)) for s in selectors)


def why_unsavable(estimator: Estimator) -> str | None:
    import skops.io

    try:
        data = skops.io.dumps(estimator)
        skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:  # skops raises many kinds, depending on what it meets.
        return f"cannot be saved in a model file ({error})"
    return None


def fit_savable(template: Estimator, folds: Iterable[Fold], settings: Settings) -> list[Predictor]:
    """Keep a user's classifier out of the blend if fitting gives it something unsavable."""
    predictors: list[Predictor] = []
    for fold in folds:
        fitted = fit_estimator(template, fold, settings)
        if not predictors and (reason := why_unsavable(fitted.estimator)):
            raise Unworkable(f"once fitted, it {reason}")
        predictors.append(fitted)
    return predictors
