"""Encodings of the feature matrix: terms for smooth learners, and flags for trees."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

MAX_ONE_HOT = 24
_KNOT_QUANTILES = np.array([0.002, 0.01, 0.03, *np.linspace(0.1, 0.9, 9), 0.97, 0.99, 0.998])
_WAVES = np.arange(1, 5)


@dataclass(frozen=True)
class Curve:
    """Piecewise-linear functions of one feature, flat beyond the outer knots.

    `values` has a row for each knot and a last one for 'missing'. A category's knots are its
    codes, so one form serves scaling, splines and one-hot columns alike.
    """

    knots: np.ndarray
    values: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        absent = np.isnan(x)
        if self.values.shape[1] == 1:
            found = np.interp(x, self.knots, self.values[:-1, 0])
            found[absent] = self.values[-1, 0]
            return found[:, None]
        position = np.interp(x, self.knots, np.arange(len(self.knots)))
        position[absent] = len(self.knots)
        below = position.astype(np.intp)
        found, fraction = self.values.take(below, axis=0), position - below
        if fraction.any():
            steps = np.diff(self.values, axis=0, append=0)
            found += fraction[:, None] * steps.take(below, axis=0)
        return found


@dataclass(frozen=True)
class Encoder:
    """Centred terms for each feature, learnt from training rows."""

    curves: list[Curve]

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each feature's terms start and end."""
        return np.cumsum([0, *(curve.values.shape[1] for curve in self.curves)])

    def transform(self, X: np.ndarray, exact: bool = False) -> np.ndarray:
        """Many rows get single precision, unless they are scored and so must be `exact`."""
        precision = np.float64 if exact or len(X) * self.bounds[-1] < 10**6 else np.float32
        terms = np.empty((len(X), self.bounds[-1]), dtype=precision, order="F")
        for curve, x, start in zip(self.curves, X.T, self.bounds, strict=False):
            terms[:, start : start + curve.values.shape[1]] = curve.at(x)
        return terms

    def scaled(self, waves: float) -> "Encoder":
        """Multiply the spline terms, which under a ridge penalty sets how far curves may bend."""
        curves = []
        for curve in self.curves:
            is_spline = isinstance(curve, _Spline)
            factors = np.ones(curve.values.shape[1])
            factors[1 : 1 + len(_WAVES) * is_spline] = waves
            curves.append(Curve(curve.knots, curve.values * factors))
        return Encoder(curves)

    def emphasised(self, emphasis: np.ndarray) -> "Encoder":
        """Scale each feature's terms, which under a ridge penalty sets how much it may matter."""
        factors = emphasis / np.sqrt(np.mean(emphasis**2))
        pairs = zip(self.curves, factors, strict=True)
        return Encoder([replace(curve, values=curve.values * factor) for curve, factor in pairs])


class _Spline(Curve):
    """A linear term, then the waves."""


def fit_encoder(X: np.ndarray, levels: np.ndarray, scaling: str) -> Encoder:
    """`scaling` is 'standard', 'rank' (normal scores, which tame skew) or 'spline'."""
    sample = np.sort(X.T, axis=1)
    curves = []
    for x, count in zip(sample, levels, strict=True):
        present = x[: np.searchsorted(x, np.nan)].astype(float)
        if count > 2:
            curves.append(_one_hot(present, count))
        else:
            curves.append(_quantity(present, 1 - len(present) / len(x), scaling))
    return Encoder(curves)


def _one_hot(codes: np.ndarray, count: int) -> Curve:
    shares = np.bincount(codes.astype(int), minlength=count) / max(len(codes), 1)
    kept = np.argsort(-shares, kind="stable")[:MAX_ONE_HOT]
    values = (np.arange(count + 1)[:, None] == kept) - shares[kept]
    values[-1] = 0
    return Curve(np.arange(count, dtype=float), values)


def _quantity(x: np.ndarray, missing_share: float, scaling: str) -> Curve:
    """Return terms for sorted values `x`. A missing value gets their mean, and a flag."""
    kind = Curve
    if len(x) == 0 or x[0] == x[-1]:
        knots, terms = np.array([0.0, 1.0]), np.zeros((2, 1))
    elif scaling == "standard":
        reach = 10 * (x[-1] - x[0])
        knots = np.array([x[0] - reach, x[-1] + reach])
        terms = (knots[:, None] - x.mean()) / x.std()
    else:
        knots = np.unique(x[(_KNOT_QUANTILES * len(x)).astype(int)])
        knots = knots if len(knots) > 1 else x[[0, -1]]
        ranks = (x.searchsorted(knots, "left") + x.searchsorted(knots, "right")) / (2 * len(x))
        scores = ndtri(ranks)
        shares = np.diff(x.searchsorted((knots[1:] + knots[:-1]) / 2), prepend=0, append=len(x))
        shares = shares / len(x)
        if len(knots) == 2:
            # Standardising a rare flag would free it from the penalty.
            terms = np.array([[0.0], [1.5]])
        elif scaling == "rank":
            terms = _standardised(scores, shares)[:, None]
        else:
            kind = _Spline
            phase = np.pi * (scores - scores[0]) / (scores[-1] - scores[0])
            waves = np.cos(np.outer(phase, _WAVES)) / _WAVES
            terms = np.column_stack([_standardised(knots, shares), waves])
        terms = terms - shares @ terms
    values = np.vstack([terms, np.zeros(terms.shape[1])])
    if missing_share > 0:
        values = np.column_stack([values, (np.arange(len(values)) == len(knots)) - missing_share])
    return kind(knots, values)


def _standardised(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = values - shares @ values
    return centred / np.sqrt(shares @ centred**2)


@dataclass(frozen=True)
class TreeView:
    """The matrix for trees: quantities as they are, and flags for each category's top levels."""

    sources: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, levels: np.ndarray, *, one_hot: bool) -> "TreeView":
        expanded = (levels > 2) & one_hot
        widths = np.where(expanded, np.minimum(levels, MAX_ONE_HOT), 1)
        sources = np.repeat(np.arange(len(levels)), widths)
        offsets = np.arange(len(sources)) - (np.cumsum(widths) - widths)[sources]
        return cls(sources, np.where(expanded[sources], offsets, -1))

    def transform(self, X: np.ndarray) -> np.ndarray:
        flags = self.levels >= 0
        if not flags.any():
            return X
        view = X.take(self.sources, axis=1)
        np.copyto(view, view == self.levels.astype(np.float32), where=flags)
        return view

    def gather(self, by_term: np.ndarray) -> np.ndarray:
        """Sum contributions, shaped [row, term, k], back onto their features."""
        return np.add.reduceat(by_term, np.flatnonzero(self.levels <= 0), axis=1)
