"""The classifier registry. Ranges for each entry's parameters live in search_spaces/."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from costopt.hints import Estimator
from costopt.learners import boosting, networks, settings
from costopt.learners.additive import fit_logistic, fit_spline_logistic
from costopt.learners.base import Fit, Fold, Predictor, Settings, fold_by_fold
from costopt.learners.estimators import fit_committees, fit_savable, fit_svc
from costopt.learners.forests import fit_forests
from costopt.learners.settings import Check, check_estimator

Seconds = Callable[[float, float], float]
# A stored model could not follow these, or they name features by places that users never see.
_WITHOUT_EFFECT = {"probability", "decision_function_shape", "monotonic_cst", "warm_start"}
Build = Callable[[type, Fold, Settings], Predictor]


@dataclass(frozen=True)
class Classifier:
    """`seconds` is a rough time for one fit, by rows and features. `check` refuses a bad value.

    A classifier that does not itself accept missing values or categories asks its fold for imputed
    and one-hot terms. One that does not accept weights is only tried with the plain loss.
    """

    fit: Fit
    parameters: Callable[[], Collection[str]]
    check: Check
    seconds: Seconds
    accepts_missing: bool = False
    accepts_categories: bool = False
    accepts_weights: bool = True
    accepts_focal: bool = False
    accepts_monotone: bool = False
    requires: str | None = None


def _defaults_of(path: str) -> set[str]:
    return set(resolve_name(path)().get_params()) - _WITHOUT_EFFECT


def _forest_seconds(factor: float) -> Seconds:
    return lambda rows, features: 0.02 + factor * 1.5e-7 * rows * features * math.log2(rows + 2)


def _forest(path: str, seconds: Seconds) -> Classifier:
    return Classifier(
        lambda folds, given: fit_forests(resolve_name(path), folds, given),
        partial(_defaults_of, path),
        partial(check_estimator, path),
        seconds,
        accepts_missing=True,
    )


def _network(fit: Fit, seconds: Seconds) -> Classifier:
    path = "sklearn.neural_network:MLPClassifier"

    def parameters() -> set[str]:
        names = _defaults_of(path) | networks.OWN_PARAMETERS
        return names - {"hidden_layer_sizes", "early_stopping"}

    return Classifier(fit, parameters, partial(check_estimator, path), seconds)


def _estimator(fit: Build, path: str, seconds: Seconds, *, weights: bool) -> Classifier:
    return Classifier(
        fold_by_fold(lambda fold, given: fit(resolve_name(path), fold, given)),
        partial(_defaults_of, path),
        partial(check_estimator, path),
        seconds,
        accepts_weights=weights,
    )


def _balancing(name: str) -> Classifier:
    """These balance the classes themselves, so a class weight is no dependable lever on them."""
    path = f"imblearn.ensemble:{name}Classifier"
    return _estimator(fit_committees, path, _forest_seconds(0.3), weights=False)


def own_classifier(template: Estimator) -> Classifier:
    """Return the entry for a user's scikit-learn classifier."""
    from sklearn.utils.validation import has_fit_parameter

    return Classifier(
        partial(fit_savable, template),
        template.get_params,
        partial(check_estimator, template),
        lambda rows, features: 0.0,
        accepts_weights=has_fit_parameter(template, "sample_weight"),
    )


CLASSIFIERS = {
    "lightgbm": Classifier(
        partial(boosting.fit_in_lockstep, boosting.LightGBMRun),
        settings.lightgbm_names,
        settings.check_lightgbm,
        lambda rows, features: 0.01 + 2.5e-7 * (rows + 200) * (features + 20),
        accepts_missing=True,
        accepts_categories=True,
        accepts_focal=True,
        accepts_monotone=True,
    ),
    "xgboost": Classifier(
        partial(boosting.fit_in_lockstep, boosting.XGBoostRun),
        settings.xgboost_names,
        settings.check_xgboost,
        lambda rows, features: 0.03 + 4e-7 * (rows + 500) * (features + 20),
        accepts_missing=True,
        accepts_focal=True,
        accepts_monotone=True,
        requires="xgboost",
    ),
    "logistic": Classifier(
        fold_by_fold(fit_logistic),
        lambda: {"C", "scaling"},
        settings.check_own,
        lambda rows, features: 1e-7 * (rows + 500) * features,
        accepts_monotone=True,
    ),
    "spline_logistic": Classifier(
        fold_by_fold(fit_spline_logistic),
        lambda: {"C", "bend"},
        settings.check_own,
        lambda rows, features: 4e-7 * (rows + 500) * features,
        accepts_monotone=True,
    ),
    "random_forest": _forest("sklearn.ensemble:RandomForestClassifier", _forest_seconds(2)),
    "extra_trees": _forest("sklearn.ensemble:ExtraTreesClassifier", _forest_seconds(0.6)),
    "svc": _estimator(
        fit_svc,
        "sklearn.svm:SVC",
        lambda rows, features: 1e-9 * rows**2 * (features + 20),
        weights=True,
    ),
    "mlp": _network(
        fold_by_fold(networks.fit_mlp), lambda rows, features: 2e-7 * rows * (features + 50)
    ),
    "dnn": _network(networks.fit_dnns, lambda rows, features: 1e-6 * rows * (features + 200)),
    "balanced_random_forest": _balancing("BalancedRandomForest"),
    "easy_ensemble": _balancing("EasyEnsemble"),
    "rus_boost": _balancing("RUSBoost"),
    "balanced_bagging": _balancing("BalancedBagging"),
}
