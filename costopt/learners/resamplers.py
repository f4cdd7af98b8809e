"""The resampler registry: imbalanced-learn's samplers, sized to the fold at hand."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

import numpy as np

from costopt.errors import Unworkable
from costopt.hints import Estimator, Parameters
from costopt.learners.classifiers import Seconds
from costopt.learners.estimators import configured
from costopt.learners.settings import Check, check_estimator, check_own


@dataclass(frozen=True)
class Request:
    """`counts` are the fold's rows by class, and `targets` the counts that are wanted."""

    counts: np.ndarray
    targets: np.ndarray
    parameters: Parameters
    seed: int


@dataclass(frozen=True)
class Resampler:
    """`direction` is 1 to add rare rows, -1 to drop common ones, 0 where no ratio can be set.

    A sampler that reads the features accepts neither missing values nor categories; it is given
    imputed, scaled, one-hot terms. `seconds` is a rough time by rows and features.
    """

    build: Callable[[Request], Estimator] | None
    direction: int = 0
    seconds: Seconds = lambda rows, features: 0.0
    parameters: Callable[[], Collection[str]] = tuple
    reads_features: bool = True
    check: Check = check_own

    def targets(self, counts: np.ndarray, balance: float) -> np.ndarray:
        """Close the share `balance` of the gap between class sizes, on a log scale."""
        goal = {1: counts.max(), -1: counts.min(), 0: counts}[self.direction]
        return np.round(counts * (goal / counts) ** balance).astype(int)


def _template(path: str) -> Estimator:
    return resolve_name(f"imblearn.{path}")()


def _build(path: str, direction: int, request: Request) -> Estimator:
    template, counts = _template(path), request.counts
    settings: Parameters = {}
    if direction:
        changed = np.flatnonzero(request.targets != counts)
        if len(changed) == 0:
            raise Unworkable("the classes are already as balanced as was asked")
        settings["sampling_strategy"] = {int(c): int(request.targets[c]) for c in changed}
    defaults = template.get_params()
    for name in {"k_neighbors", "n_neighbors", "m_neighbors"} & defaults.keys():
        available = counts.sum() if name == "m_neighbors" else counts.min()
        wanted = request.parameters.get(name, defaults[name])
        if wanted is not None:
            settings[name] = int(max(1, min(wanted, available - 1)))
    if "cluster_balance_threshold" in defaults:
        # The library wants clusters where the rare class is the majority, which seldom exist.
        settings["cluster_balance_threshold"] = float(counts.min() / counts.sum())
    return configured(template, request.parameters | settings, request.seed)


def _single(path: str, direction: int, seconds: Seconds, reads_features: bool = True) -> Resampler:
    def parameters() -> set[str]:
        return set(_template(path).get_params()) - {"sampling_strategy"}

    return Resampler(
        partial(_build, path, direction),
        direction,
        seconds,
        parameters,
        reads_features,
        partial(check_estimator, f"imblearn.{path}"),
    )


def _after_smote(path: str) -> Resampler:
    smote = _single("over_sampling:SMOTE", 1, _linear)

    def build(request: Request) -> Estimator:
        # The outer ratio and seed are ignored once a SMOTE is passed, so it carries both.
        return _template(path).set_params(smote=_build("over_sampling:SMOTE", 1, request))

    return Resampler(build, 1, _quadratic(4), smote.parameters, check=smote.check)


def own_resampler(template: Estimator) -> Resampler:
    """Return the entry for a user's imbalanced-learn sampler, which keeps its own ratio."""
    return Resampler(
        lambda request: configured(template, request.parameters, request.seed),
        parameters=template.get_params,
        check=partial(check_estimator, template),
    )


def _linear(rows: float, features: float) -> float:
    return 1e-7 * rows * features


def _quadratic(factor: float) -> Seconds:
    return lambda rows, features: factor * 5e-11 * rows**2 * (features + 30)


RESAMPLERS = {
    "none": Resampler(None, reads_features=False),
    "random_over": _single("over_sampling:RandomOverSampler", 1, _linear, reads_features=False),
    "smote": _single("over_sampling:SMOTE", 1, _quadratic(0.1)),
    "adasyn": _single("over_sampling:ADASYN", 1, _quadratic(0.3)),
    "borderline_smote": _single("over_sampling:BorderlineSMOTE", 1, _quadratic(0.3)),
    "kmeans_smote": _single("over_sampling:KMeansSMOTE", 1, _quadratic(0.2)),
    "svm_smote": _single("over_sampling:SVMSMOTE", 1, _quadratic(10)),
    "random_under": _single(
        "under_sampling:RandomUnderSampler", -1, lambda rows, _: 1e-7 * rows, reads_features=False
    ),
    "tomek_links": _single("under_sampling:TomekLinks", 0, _quadratic(1)),
    "near_miss": _single("under_sampling:NearMiss", -1, _quadratic(0.3)),
    "cluster_centroids": _single("under_sampling:ClusterCentroids", -1, _quadratic(30)),
    "enn": _single("under_sampling:EditedNearestNeighbours", 0, _quadratic(1)),
    "repeated_enn": _single("under_sampling:RepeatedEditedNearestNeighbours", 0, _quadratic(8)),
    "condensed_nn": _single("under_sampling:CondensedNearestNeighbour", 0, _quadratic(150)),
    "instance_hardness": _single(
        "under_sampling:InstanceHardnessThreshold", -1, lambda rows, f: 0.5 + 1e-4 * rows * f**0.5
    ),
    "one_sided_selection": _single("under_sampling:OneSidedSelection", 0, _quadratic(1)),
    "neighbourhood_cleaning": _single(
        "under_sampling:NeighbourhoodCleaningRule", 0, _quadratic(1.2)
    ),
    "smote_tomek": _after_smote("combine:SMOTETomek"),
    "smote_enn": _after_smote("combine:SMOTEENN"),
}
