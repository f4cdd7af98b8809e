"""Logistic regression, plain or on splines, stored as one curve per feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from costopt.learners.base import Fold, Settings, against_first
from costopt.learners.encoding import Curve, Encoder

# Below this many coefficients a few Newton steps beat L-BFGS.
_NEWTON_TERMS = 250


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


def fit_logistic(fold: Fold, settings: Settings) -> Additive:
    encoder = fold.encoder(settings.parameters.get("scaling", "standard"))
    return _fit(fold, encoder, settings.parameters.get("C", 1.0))


def fit_spline_logistic(fold: Fold, settings: Settings) -> Additive:
    encoder = fold.encoder("spline").scaled(settings.parameters.get("bend", 1.5))
    return _fit(fold, encoder, settings.parameters.get("C", 0.05))


def _fit(fold: Fold, encoder: Encoder, inverse_penalty: float) -> Additive:
    from sklearn.linear_model import LogisticRegression

    few_terms = encoder.bounds[-1] * (fold.classes - 1) <= _NEWTON_TERMS
    solver = "newton-cholesky" if few_terms else "lbfgs"
    model = LogisticRegression(C=inverse_penalty, solver=solver, max_iter=200)
    model.fit(encoder.transform(fold.train.X), fold.train.y, fold.train.weights)
    by_feature = np.split(against_first(model.coef_.T.astype(float)), encoder.bounds[1:-1])
    curves = [
        Curve(curve.knots, curve.values @ coefficients)
        for curve, coefficients in zip(encoder.curves, by_feature, strict=True)
    ]
    return Additive(curves, against_first(model.intercept_.astype(float)))
