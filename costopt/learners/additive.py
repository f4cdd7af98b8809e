"""Logistic regression, plain or on splines, stored as one curve per feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from costopt.decisions.rule import probabilities_of
from costopt.errors import library_refusals
from costopt.learners.base import Fold, Settings, against_first
from costopt.views.encoding import MAX_ONE_HOT, Curve, Encoder

# Below this many coefficients a few Newton steps beat L-BFGS.
_NEWTON_TERMS = 100
_DUAL_ROWS = 50_000
_MAX_LEVEL_VARIANCE = 1.0


@dataclass(frozen=True)
class Additive:
    curves: list[Curve]
    intercept: np.ndarray

    def logits(self, X: np.ndarray) -> np.ndarray:
        total = np.tile(self.intercept, (len(X), 1))
        for curve, x in zip(self.curves, X.T, strict=True):
            total += curve.at(x)
        return total

    def contributions(self, X: np.ndarray) -> np.ndarray:
        return np.stack([curve.at(x) for curve, x in zip(self.curves, X.T, strict=True)], axis=1)

    @classmethod
    def total(cls, parts: Sequence["Additive"], weights: Sequence[float]) -> "Additive":
        """Return the weighted sum as one model, which is exact on the union of the knots."""
        curves = []
        for same_feature in zip(*(part.curves for part in parts), strict=True):
            knots = np.unique(np.concatenate([curve.knots for curve in same_feature]))
            x = np.append(knots, np.nan)
            values = [curve.at(x) for curve in same_feature]
            curves.append(Curve(knots, np.tensordot(weights, values, 1)))
        return cls(curves, np.tensordot(weights, [part.intercept for part in parts], 1))


@dataclass(frozen=True)
class SparseLinear:
    """A linear model of a sparse view."""

    weights: np.ndarray
    means: np.ndarray
    intercept: np.ndarray

    def logits(self, X: np.ndarray) -> np.ndarray:
        return (X @ self.weights).astype(float) + self.intercept

    def contributions(self, X: np.ndarray, credit: sparse.csr_array | None = None) -> np.ndarray:
        """With `credit`, terms are summed onto their features while they are still sparse."""
        credit = sparse.eye_array(X.shape[1], format="csr") if credit is None else credit
        parts = [((X * w) @ credit).toarray() - (self.means * w) @ credit for w in self.weights.T]
        return np.stack(parts, axis=2)


def _fit_sparse(fold: Fold, settings: Settings) -> SparseLinear:
    from sklearn.linear_model import LogisticRegression

    # Coordinate descent on the dual suits many terms best, but is slow on many rows, and
    # liblinear knows only two classes.
    dual = len(fold.train.y) < _DUAL_ROWS
    liblinear = {"solver": "liblinear", "dual": dual, "tol": 0.03 if dual else 0.01}
    solver = liblinear if fold.classes == 2 else {"tol": 1e-3}
    model = LogisticRegression(
        C=settings.parameters.get("C", 1.0), random_state=settings.seed, **solver
    )
    with library_refusals():
        model.fit(fold.train.X, fold.train.y, fold.train.weights)
    return SparseLinear(
        against_first(model.coef_.T).astype(np.float32),
        fold.train.X.mean(axis=0).astype(np.float32),
        against_first(model.intercept_),
    )


def fit_logistic(fold: Fold, settings: Settings) -> Additive | SparseLinear:
    if sparse.issparse(fold.train.X):
        return _fit_sparse(fold, settings)
    encoder = fold.encoder(settings.parameters.get("scaling", "standard"))
    return _fit(fold, encoder, settings.parameters.get("C", 1.0))


def fit_spline_logistic(fold: Fold, settings: Settings) -> Additive:
    bend, inverse_penalty = settings.parameters.get("bend", 1.5), settings.parameters.get("C", 0.15)

    def fit() -> Additive:
        model = _fit(fold, fold.encoder("spline").scaled(bend), inverse_penalty)
        return _with_rare_levels(model, fold)

    return fold.once(("spline", bend, inverse_penalty), fit)


def _fit(fold: Fold, encoder: Encoder, inverse_penalty: float) -> Additive:
    from sklearn.linear_model import LogisticRegression

    terms = encoder.transform(fold.train.X)
    few_terms = terms.shape[1] * (fold.classes - 1) <= _NEWTON_TERMS
    solver = "newton-cholesky" if few_terms else "lbfgs"
    model = LogisticRegression(C=inverse_penalty, solver=solver, max_iter=200)
    with library_refusals():
        model.fit(terms, fold.train.y, fold.train.weights)
    by_feature = np.split(against_first(model.coef_.T.astype(float)), encoder.bounds[1:-1])
    curves = [
        Curve(curve.knots, curve.values @ coefficients)
        for curve, coefficients in zip(encoder.curves, by_feature, strict=True)
    ]
    for feature in np.flatnonzero(fold.directions):
        values = curves[feature].values
        values[:-1, 0] = isotonic_regression(
            values[:-1, 0], increasing=fold.directions[feature] > 0
        ).x
    return Additive(curves, against_first(model.intercept_.astype(float)))


def _with_rare_levels(model: Additive, fold: Fold) -> Additive:
    """Give levels that have no one-hot term a random effect, such as each of 700 diagnosis codes.

    One Newton step on the residuals, shrunk by how much more the levels differ than by chance.
    """
    train, curves = fold.train, list(model.curves)
    wide = np.flatnonzero(fold.levels > MAX_ONE_HOT)
    logits = model.logits(train.X) if len(wide) else np.empty(0)
    for feature in wide:
        count = fold.levels[feature]
        codes = np.nan_to_num(train.X[:, feature], nan=count).astype(int)
        sizes = np.bincount(codes, minlength=count + 1)
        rare = np.argsort(np.argsort(-sizes, kind="stable")) >= MAX_ONE_HOT
        effects = np.zeros((count + 1, fold.classes - 1))
        for k, chances in enumerate(probabilities_of(logits).T[1:]):
            residuals = train.weights * ((train.y == k + 1) - chances)
            pull, noise, curvature = (
                np.bincount(codes, values, count + 1)
                for values in (residuals, residuals**2, train.weights * chances * (1 - chances))
            )
            variance = np.sum(rare * (pull**2 - noise)) / (np.sum(rare * curvature**2) + 1e-9)
            variance = np.clip(variance, 0, _MAX_LEVEL_VARIANCE)
            effects[:, k] = rare * variance * pull / (variance * curvature + 1)
        logits += effects[codes]
        curves[feature] = Curve(curves[feature].knots, curves[feature].values + effects)
    return Additive(curves, model.intercept)
