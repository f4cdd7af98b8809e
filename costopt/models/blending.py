"""Calibrating and blending trials from their stored out-of-fold scores."""

from dataclasses import dataclass

import numpy as np

from costopt.decisions.rule import probabilities_of
from costopt.decisions.scored import thin
from costopt.metrics.logistic import fit_slopes, summed_log_loss
from costopt.tables.folds import Split

_ROWS_PER_CLASS = 20_000
# A positive slope keeps the map strictly increasing even when the scores are noise.
_LEAST_SLOPE = 0.01
_SLOPE_PRIOR = 1.0
_EVENNESS = 20.0
_MAX_MEMBERS = 8
_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class Blend:
    """Calibrated log-odds are `slopes` times the members' scores, plus `intercept`.

    `weights` are the members' shares of the blend once each is calibrated alone.
    """

    slopes: np.ndarray
    intercept: np.ndarray
    weights: np.ndarray

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return np.tensordot(self.slopes, scores, 1) + self.intercept


def fit_blend(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, rows: np.ndarray, single: bool = False
) -> Blend:
    """Fit on `rows` of scores[member, row, k]. With `single`, the best member stands alone."""
    sample, weights = thin(y[rows], weights[rows], _ROWS_PER_CLASS)
    scores, y = scores[:, rows[sample]].astype(float), y[rows[sample]]
    alone = [_calibrate(member, y, weights) for member in scores]
    slopes, intercepts = (np.array(values) for values in zip(*alone, strict=True))
    if len(scores) == 1:
        return Blend(slopes, intercepts[0], np.ones(1))
    calibrated = slopes[:, None, None] * scores + intercepts[:, None]
    if single:
        losses = [summed_log_loss(probabilities_of(member), y, weights) for member in calibrated]
        shares = np.eye(len(scores))[np.argmin(losses)]
    else:
        shares = _shares(calibrated, y, weights)
    slope, intercept = _calibrate(np.tensordot(shares * slopes, scores, 1), y, weights)
    return Blend(slope * shares * slopes, intercept, shares)


def _shares(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Stack with non-negative weights, drawn toward equal ones so that luck earns little.

    Light members are then dropped: each would slow every prediction for next to nothing.
    """

    def stack(members: np.ndarray) -> np.ndarray:
        equal, pull = np.full(len(members), 1 / len(members)), _EVENNESS * np.eye(len(members))
        found = fit_slopes(scores[members], y, weights, equal, pull, 0.0)[0].clip(1e-9)
        return np.bincount(members, found / found.sum(), len(scores))

    shares = stack(np.arange(len(scores)))
    heaviest = np.argsort(-shares, kind="stable")[:_MAX_MEMBERS]
    return stack(heaviest[shares[heaviest] >= min(_LEAST_WEIGHT, shares.max())])


def cross_fit(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, blocks: list[Split], single: bool
) -> np.ndarray:
    """Return each block's log-odds from a blend that never saw its labels."""
    logits = np.zeros(scores.shape[1:])
    for fitted, held in blocks:
        logits[held] = fit_blend(scores, y, weights, fitted, single).apply(scores[:, held])
    return logits


def _calibrate(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    prior = np.array([[_SLOPE_PRIOR]])
    slope, intercept = fit_slopes(scores[None], y, weights, np.ones(1), prior, _LEAST_SLOPE)
    return float(slope[0]), intercept
