"""The search as a scikit-learn estimator, and expected cost as a scorer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from types import SimpleNamespace
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import make_scorer
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from costopt.api import search
from costopt.columns.table import Table, TableLike
from costopt.decisions.capacity import Capacity
from costopt.decisions.costs import CostMatrix, Costs, is_matrix, read_costs
from costopt.decisions.labels import as_column, as_list, default_event, read_labels
from costopt.decisions.rule import pick
from costopt.decisions.scored import class_shares
from costopt.decisions.sweep import costs_by_decision
from costopt.errors import InputError
from costopt.hints import Duration, Estimator, FilePath, Missing, Names, PerRow, Positive
from costopt.models.scoring import Reading
from costopt.tuning.budget import INTERRUPTED
from costopt.tuning.loop import Callback
from costopt.tuning.space import Space
from costopt.validation.folds import Splitter


@dataclass(repr=False, eq=False)
class CostOptClassifier(ClassifierMixin, BaseEstimator):
    """`costopt.search` behind `fit`. The parameters are the same, and `check` is a model's.

    So that it runs inside any outer validation, `cv` shrinks to the size of the smallest class,
    and without costs the event defaults to the rarest class. After `fit`, `result_` is the
    `SearchResult` and `model_` its recommended `Model`.

    >>> estimator = CostOptClassifier(Costs(fn=10, fp=1), n_trials=1).fit(X, y)
    >>> decisions = estimator.predict(X_new)
    """

    __metadata_request__fit = {"groups": True, "timestamps": True}  # noqa: RUF012

    cost_matrix: CostMatrix = None
    _: KW_ONLY
    positive: Positive = None
    space: Space | FilePath = "default"
    time_budget: Duration | None = None
    n_trials: int | None = None
    trial_timeout: Duration | None = None
    cv: Splitter = 5
    gap: Duration | None = None
    drop: Names = ()
    keep: Names = ()
    decimal: str | None = None
    date_order: str | None = None
    missing: Missing = ()
    text: Names = ()
    monotone: Mapping[str, int] | None = None
    prevalence: float | None = None
    blend: bool = True
    n_jobs: int = -1
    ray: str | None = None
    random_state: int | None = 0
    verbose: bool = False
    callbacks: Iterable[Callback] | None = None
    check: bool = True

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: PerRow | None = None,
        groups: PerRow | None = None,
        timestamps: PerRow | None = None,
    ) -> "CostOptClassifier":
        """Run the search, and keep its recommended model.

        Args:
            X, y, sample_weight, groups, timestamps: As in `search`.

        >>> front = CostOptClassifier(n_trials=1).fit(X, y, timestamps="seen").result_.front
        """
        Table(X)
        validate_data(self, X, y, skip_check_array=True)
        if not isinstance(y, pd.Series):
            y = column_or_1d(np.asarray(y), warn=True)
        labels = as_column(y, "y")
        if labels.dtype.kind == "f":
            check_classification_targets(labels.dropna())
        options = self.get_params(deep=False)
        del options["check"]
        if isinstance(self.cv, Integral) and len(labels):
            options["cv"] = min(self.cv, max(2, int(labels.astype(str).value_counts().min())))
        if self.positive is None and self.cost_matrix is None and len(labels):
            options["positive"] = default_event(labels)
        self.result_ = search(
            X, y, sample_weight=sample_weight, groups=groups, timestamps=timestamps, **options
        )
        self.model_ = self.result_.best
        self.classes_ = self.model_.classes_
        # An outer cross-validation must stop too, and not go on with one fit cut short.
        if self.result_.ended_by == INTERRUPTED:
            raise KeyboardInterrupt
        return self

    def predict(
        self,
        X: TableLike,
        *,
        cost_matrix: CostMatrix = None,
        capacity: Capacity = None,
        per: PerRow | None = None,
        check: bool | None = None,
        **reading: Unpack[Reading],
    ) -> np.ndarray:
        """Return the cheapest decision for each row.

        Args:
            X, cost_matrix, capacity, per, reading: As in `Model.predict`.
            check: In place of the estimator's own `check`.

        >>> decisions = estimator.predict(X_new, capacity=20)
        """
        self._check(X)
        check = self.check if check is None else check
        return self.model_.predict(
            X, cost_matrix=cost_matrix, capacity=capacity, per=per, check=check, **reading
        )

    def predict_proba(
        self, X: TableLike, *, check: bool | None = None, **reading: Unpack[Reading]
    ) -> np.ndarray:
        """Return calibrated probabilities, with columns in the order of `classes_`.

        Args:
            X, reading: As in `Model.predict_proba`.
            check: In place of the estimator's own `check`.

        >>> risk = estimator.predict_proba(X_new)[:, 1]
        """
        self._check(X)
        return self.model_.predict_proba(X, check=self.check if check is None else check, **reading)

    def _check(self, X: TableLike) -> None:
        """Tables are matched by name in the model; arrays follow scikit-learn's conventions."""
        check_is_fitted(self)
        if not hasattr(X, "columns"):
            Table(X)
            validate_data(self, X, reset=False, skip_check_array=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class CostScorer:
    """Minus the mean cost of an estimator's decisions, since scikit-learn maximises scores."""

    def __init__(self, cost_matrix: CostMatrix, positive: Positive = None) -> None:
        if cost_matrix is None:
            raise InputError("cost_scorer needs costs, such as Costs(fn=10, fp=1).")
        self.cost_matrix, self.positive = cost_matrix, positive
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: Estimator, X: TableLike, y: ArrayLike, sample_weight: PerRow | None = None
    ) -> float:
        known = getattr(estimator, "classes_", y)
        classes, _ = read_labels(known, self.positive, has_matrix=is_matrix(self.cost_matrix))
        table = Table(X)
        actual, weights = classes.encode(table.per_row(y, "y")), table.weights(sample_weight)
        shares = class_shares(actual, weights, len(classes))
        costs = read_costs(self.cost_matrix, classes, shares)
        incurred = pick(
            costs_by_decision(actual, costs.resolve(table.numbers)),
            costs.decisions(classes).encode(estimator.predict(X)),
        )
        return -float(np.average(incurred, weights=weights))

    def set_score_request(self, *, sample_weight: bool | str | None) -> "CostScorer":
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def __getattr__(self, name: str) -> object:
        if name in ("_score_func", "_sign"):
            raise InputError(
                "This tool shows its scorer only labels and decisions of two classes, so per-row "
                "costs cannot follow. Use fixed costs, or costopt.from_scores to choose the cut."
            )
        raise AttributeError(name)

    def _accept_sample_weight(self) -> bool:
        return True


def _mean_cost(
    y: ArrayLike,
    decided: ArrayLike,
    costs: CostMatrix,
    positive: Positive,
    sample_weight: PerRow | None = None,
) -> float:
    # A fold may hold one class only, and a matrix or the event's label may know of the other.
    known = [*pd.unique(as_column(y, "y")), *pd.unique(as_column(decided, "y")), *as_list(positive)]
    answers = SimpleNamespace(
        classes_=known + list(getattr(costs, "columns", [])), predict=lambda _: decided
    )
    return -CostScorer(costs, positive)(
        answers, np.empty((len(np.asarray(y)), 0)), np.asarray(y), sample_weight
    )


def cost_scorer(cost_matrix: CostMatrix, positive: Positive = None) -> Callable[..., float]:
    """Return a scorer for `scoring=`, which gives minus the mean cost.

    Args:
        cost_matrix: As in `search`. Per-row costs must be column names, to follow the splits.
        positive: The event's label, unless the labels say it.

    >>> cost = -cost_scorer(Costs(fn=10, fp=1))(estimator, X_new, y_new)
    """
    cells = vars(cost_matrix).values() if isinstance(cost_matrix, Costs) else ()
    if any(np.ndim(cell) for cell in cells):
        raise InputError(
            "Costs given as one value per row cannot follow a split. Put them in a column of X, "
            "and name it."
        )
    if (
        cost_matrix is None
        or any(isinstance(cell, str) for cell in cells)
        or np.size(np.array(cost_matrix, object)) > 4
    ):
        return CostScorer(cost_matrix, positive)
    return make_scorer(_mean_cost, greater_is_better=False, costs=cost_matrix, positive=positive)
