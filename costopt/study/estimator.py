"""The search as a scikit-learn estimator, and expected cost as a scorer."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from costopt.decisions.costs import is_matrix, read_costs
from costopt.decisions.labels import as_column, default_event, read_labels
from costopt.decisions.rule import pick
from costopt.decisions.scored import class_shares
from costopt.decisions.sweep import costs_by_decision
from costopt.errors import InputError
from costopt.study.api import search
from costopt.tables.rows import Table

# scikit-learn's estimator checks that cannot hold, each with its reason.
EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row puts it in several folds, and weighting it does not."
    ),
}


class CostOptClassifier(ClassifierMixin, BaseEstimator):
    """`costopt.search` behind `fit`. The parameters are the same.

    So that it runs inside any outer validation, `cv` shrinks to the size of the smallest class,
    and without costs the event defaults to the rarest class. After `fit`, `result_` is the
    `SearchResult` and `model_` its recommended `Model`.
    """

    __metadata_request__fit = {"groups": True, "timestamps": True}  # noqa: RUF012

    def __init__(
        self,
        cost_matrix: Any = None,
        *,
        positive: Any = None,
        space: Any = "default",
        time_budget: float | str | None = None,
        n_trials: int | None = None,
        trial_timeout: float | str | None = None,
        cv: Any = 5,
        gap: Any = None,
        drop: Iterable[Any] = (),
        keep: Iterable[Any] = (),
        prevalence: float | None = None,
        blend: bool = True,
        n_jobs: int = -1,
        ray: str | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        self.cost_matrix = cost_matrix
        self.positive = positive
        self.space = space
        self.time_budget = time_budget
        self.n_trials = n_trials
        self.trial_timeout = trial_timeout
        self.cv = cv
        self.gap = gap
        self.drop = drop
        self.keep = keep
        self.prevalence = prevalence
        self.blend = blend
        self.n_jobs = n_jobs
        self.ray = ray
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, timestamps: Any = None
    ) -> "CostOptClassifier":
        Table(X)
        validate_data(self, X, y, skip_check_array=True)
        if not isinstance(y, pd.Series):
            y = column_or_1d(np.asarray(y), warn=True)
        labels = as_column(y, "y")
        if labels.dtype.kind == "f":
            check_classification_targets(labels.dropna())
        options = self.get_params(deep=False)
        if isinstance(self.cv, Integral) and len(labels):
            options["cv"] = min(self.cv, max(2, int(labels.astype(str).value_counts().min())))
        if self.positive is None and self.cost_matrix is None and len(labels):
            options["positive"] = default_event(labels)
        self.result_ = search(
            X, y, sample_weight=sample_weight, groups=groups, timestamps=timestamps, **options
        )
        self.model_ = self.result_.best
        self.classes_ = self.model_.classes_
        return self

    def predict(
        self, X: Any, *, cost_matrix: Any = None, capacity: int | None = None
    ) -> np.ndarray:
        self._check(X)
        return self.model_.predict(X, cost_matrix=cost_matrix, capacity=capacity)

    def predict_proba(self, X: Any) -> np.ndarray:
        self._check(X)
        return self.model_.predict_proba(X)

    def _check(self, X: Any) -> None:
        """Tables are matched by name in the model; arrays follow scikit-learn's conventions."""
        check_is_fitted(self)
        if not hasattr(X, "columns"):
            Table(X)
            validate_data(self, X, reset=False, skip_check_array=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class CostScorer:
    """Minus the mean cost of an estimator's decisions, since scikit-learn maximises scores."""

    def __init__(self, cost_matrix: Any, positive: Any = None) -> None:
        if cost_matrix is None:
            raise InputError("cost_scorer needs costs, such as Costs(fn=10, fp=1).")
        self.cost_matrix, self.positive = cost_matrix, positive
        self._weight_request: bool | str | None = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        known = getattr(estimator, "classes_", y)
        classes, _ = read_labels(known, self.positive, has_matrix=is_matrix(self.cost_matrix))
        table = Table(X)
        actual, weights = classes.encode(table.per_row(y, "y")), table.weights(sample_weight)
        shares = class_shares(actual, weights, len(classes))
        costs = read_costs(self.cost_matrix, classes, shares).resolve(table.numbers)
        incurred = pick(costs_by_decision(actual, costs), classes.encode(estimator.predict(X)))
        return -float(np.average(incurred, weights=weights))

    def set_score_request(self, *, sample_weight: bool | str | None) -> "CostScorer":
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        return True


def cost_scorer(cost_matrix: Any, positive: Any = None) -> CostScorer:
    """Return a scorer for `scoring=`. Per-row costs must be column names, to follow the splits."""
    return CostScorer(cost_matrix, positive)
