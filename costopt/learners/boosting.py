"""Gradient boosting with all folds in lockstep, so that they can stop on their pooled loss."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from costopt.decisions.rule import probabilities_of
from costopt.errors import library_refusals
from costopt.hints import Parameters
from costopt.learners.additive import fit_spline_logistic
from costopt.learners.base import Fold, Predictor, Settings, against_first
from costopt.learners.boosters import LightGBMTrees, XGBoostTrees
from costopt.learners.composite import Sum
from costopt.learners.losses import focal_derivatives, focal_loss
from costopt.views.encoding import TreeView

OWN_PARAMETERS = frozenset({"n_estimators", "patience", "categories", "boost_from"})
_ROUNDS_PER_CHECK = 10
_REFIT_GROWTH = 1.15
_BINNED_SHARE, _BINNED_ROWS = 0.25, (3000, 200_000)


def lightgbm_basics(width: int) -> Parameters:
    """`width` is the number of raw scores: 1 for two classes, and otherwise one for each."""
    objective = {"objective": "binary" if width == 1 else "multiclass", "num_class": width}
    quiet = {"metric": "none", "num_threads": 1, "verbose": -1, "deterministic": True}
    # A custom objective crashes when the filter leaves no feature.
    return objective | quiet | {"force_col_wise": True, "feature_pre_filter": False}


class Run(ABC):
    """One fold's booster, part of the way through training."""

    native_categories: bool

    def __init__(self, fold: Fold, settings: Settings) -> None:
        parameters, train = settings.parameters, fold.train
        self.gamma, self.y, self.weights = settings.gamma, train.y, train.weights
        self.emphasis, self.held_out = fold.emphasis, fold.held_out
        # What scoring all validation rows will take. On undersampled data it exceeds training.
        self.scoring_seconds = 0.0
        self.width = 1 if fold.classes == 2 else fold.classes
        one_hot = not self.native_categories or parameters.get("categories") == "one_hot"
        self.view = TreeView.of(fold.levels, one_hot=one_hot)
        self.head_start, self.offset = None, np.zeros(fold.classes - 1)
        if parameters.get("boost_from") == "spline":
            self.head_start = fit_spline_logistic(fold, replace(settings, parameters={}))
        else:
            totals = np.log(np.bincount(train.y, train.weights))
            self.offset = totals[1:] - totals[0]
        self.stops_early = bool(parameters.get("patience"))
        self.held = fold.held() if fold.held and self.stops_early else None
        if self.held is not None:
            self.held_logits = self._initial_logits(self.held.X)
            self.held = replace(self.held, X=self.view.transform(self.held.X))
        margin, given = self._initial_logits(train.X), {"seed": settings.seed} | parameters
        if fold.directions.any():
            given["monotone_constraints"] = tuple(
                fold.directions[self.view.sources].astype(int).tolist()
            )
        with library_refusals():
            self.begin(
                self.view.transform(train.X),
                margin[:, 0] if self.width == 1 else np.pad(margin, [(0, 0), (1, 0)]),
                [] if one_hot else np.flatnonzero(fold.levels > 2).tolist(),
                {name: value for name, value in given.items() if name not in OWN_PARAMETERS},
            )

    def _initial_logits(self, X: np.ndarray) -> np.ndarray:
        return self.head_start.logits(X) if self.head_start else np.tile(self.offset, (len(X), 1))

    def objective(self, raw: np.ndarray, _data: object) -> tuple[np.ndarray, np.ndarray]:
        """Both libraries ignore a dataset's weights under a custom objective, so apply them."""
        probabilities = probabilities_of(against_first(raw.reshape(len(self.y), -1)))
        gradient, hessian = (
            (values[:, -self.width :] * self.weights[:, None]).reshape(raw.shape)
            for values in focal_derivatives(probabilities, self.y, self.gamma or 0.0)
        )
        return gradient, hessian

    def advance(self, start: int, stop: int) -> float:
        """Train the given rounds and return the summed loss on the held rows."""
        with library_refusals():
            for number in range(start, stop):
                self.boost(number)
        if self.held is None:
            return 0.0
        started = time.monotonic()
        added = self.raw_scores(self.held.X, start, stop).reshape(len(self.held.y), -1)
        self.scoring_seconds += (time.monotonic() - started) * self.held_out / len(added)
        self.held_logits += against_first(added)
        losses = focal_loss(probabilities_of(self.held_logits), self.held.y, self.gamma or 0.0)
        return float(self.held.weights @ losses)

    def finish(self, rounds: int) -> Predictor:
        trees = self.trees(rounds)
        return Sum([self.head_start, trees], [1.0, 1.0]) if self.head_start else trees

    @abstractmethod
    def begin(
        self, X: np.ndarray, margin: np.ndarray, categorical: list[int], parameters: Parameters
    ) -> None: ...

    @abstractmethod
    def boost(self, number: int) -> None: ...

    @abstractmethod
    def raw_scores(self, X: np.ndarray, start: int, stop: int) -> np.ndarray: ...

    @abstractmethod
    def trees(self, rounds: int) -> Predictor: ...


class LightGBMRun(Run):
    native_categories = True

    def begin(
        self, X: np.ndarray, margin: np.ndarray, categorical: list[int], parameters: Parameters
    ) -> None:
        import lightgbm

        objective = lightgbm_basics(self.width) | (
            {} if self.gamma is None else {"objective": "none"}
        )
        parameters = objective | {"bagging_freq": 1} | parameters
        if self.stops_early and not categorical:
            # Bins from a sample are found sooner, and their edges vary with the seed, so that a
            # blend can place a threshold more finely than any one member.
            binned = int(np.clip(_BINNED_SHARE * len(X), *_BINNED_ROWS))
            parameters.setdefault("bin_construct_sample_cnt", binned)
        if self.emphasis is not None:
            parameters["feature_contri"] = self.emphasis[self.view.sources].tolist()
        data = lightgbm.Dataset(
            X,
            self.y,
            weight=self.weights,
            init_score=margin,
            categorical_feature=categorical,
            params=parameters,
        )
        self.booster = lightgbm.Booster(parameters, data)
        self.ends = {0: 0}

    def boost(self, number: int) -> None:
        self.booster.update(fobj=None if self.gamma is None else self.objective)
        # A round that finds no split adds no tree.
        self.ends[number + 1] = self.booster.current_iteration()

    def raw_scores(self, X: np.ndarray, start: int, stop: int) -> np.ndarray:
        first, count = self.ends[start], self.ends[stop] - self.ends[start]
        if count == 0:
            return np.zeros((len(X), self.width))
        return np.asarray(self.booster.predict(X, first, count, raw_score=True, num_threads=1))

    def trees(self, rounds: int) -> Predictor:
        text = self.booster.model_to_string(num_iteration=self.ends[rounds])
        return LightGBMTrees(text, self.view, self.offset)


class XGBoostRun(Run):
    native_categories = False

    def begin(
        self, X: np.ndarray, margin: np.ndarray, categorical: list[int], parameters: Parameters
    ) -> None:
        import xgboost

        objective: Parameters = {"objective": "binary:logistic", "base_score": 0.5}
        if self.width > 1:
            objective = {"objective": "multi:softprob", "num_class": self.width, "base_score": 0}
        parameters["seed"] = parameters.pop("random_state", parameters["seed"])
        self.data = xgboost.DMatrix(X, self.y, weight=self.weights, base_margin=margin, nthread=1)
        self.booster = xgboost.Booster(objective | {"nthread": 1} | parameters, [self.data])

    def boost(self, number: int) -> None:
        self.booster.update(self.data, number, None if self.gamma is None else self.objective)

    def raw_scores(self, X: np.ndarray, start: int, stop: int) -> np.ndarray:
        return self.booster.inplace_predict(X, (start, stop), predict_type="margin")

    def trees(self, rounds: int) -> Predictor:
        return XGBoostTrees(bytes(self.booster[:rounds].save_raw()), self.view, self.offset)


def fit_in_lockstep(kind: type[Run], folds: Iterable[Fold], settings: Settings) -> list[Predictor]:
    """Each fold keeps the round count that was best on other folds' rows, never on its own."""
    runs = [kind(fold, settings) for fold in folds]
    most = settings.parameters.get("n_estimators", 100)
    patience = settings.parameters.get("patience", 0)
    rounds, losses = [0], np.empty((0, len(runs)))
    while rounds[-1] < most:
        rounds.append(min(most, rounds[-1] + _ROUNDS_PER_CHECK))
        losses = np.vstack([losses, [run.advance(*rounds[-2:]) for run in runs]])
        stalled = patience and rounds[-1] - rounds[1 + losses.sum(axis=1).argmin()] >= patience
        ready_at = time.monotonic() + sum(run.scoring_seconds for run in runs)
        if stalled or ready_at > settings.deadline:
            break
    if not patience:
        return [run.finish(rounds[-1]) for run in runs]
    best = [
        rounds[1 + losses[:, stopping_folds].sum(axis=1).argmin()]
        for stopping_folds in settings.stopping_folds
    ]
    # The fit on all rows can support a few more rounds than the folds did.
    growth = [_REFIT_GROWTH if run.held is None else 1 for run in runs]
    return [
        run.finish(min(round(count * factor), rounds[-1]))
        for run, count, factor in zip(runs, best, growth, strict=True)
    ]
