"""Calibrating and blending trials from their stored out-of-fold scores."""

from dataclasses import dataclass

import numpy as np

from costopt.decisions.rule import probabilities_of
from costopt.decisions.scored import thin
from costopt.metrics.logistic import fit_slopes, summed_log_loss
from costopt.validation.folds import Split

ROWS_PER_CLASS = 20_000
_SLOPE_PRIOR = np.ones((1, 1))
_STIFFNESS = 20.0
_MAX_MEMBERS = 8
_LEAST_WEIGHT = 0.04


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
    scores: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    opening: np.ndarray | None = None,
    merit: float = 0.0,
) -> Blend:
    """Fit on `rows` of scores[member, row, k].

    `opening` marks the members that were fixed before any label was seen. Without it nothing is
    blended, and the best member stands alone. `merit` is as in `Problem`.
    """
    sample, weights = thin(y[rows], weights[rows], ROWS_PER_CLASS)
    scores, y = scores[:, rows[sample]].astype(float), y[rows[sample]]
    alone = [_calibrate(member, y, weights) for member in scores]
    slopes, intercepts = (np.array(values) for values in zip(*alone, strict=True))
    if len(scores) == 1:
        return Blend(slopes, intercepts[0], np.ones(1))
    calibrated = slopes[:, None, None] * scores + intercepts[:, None]
    losses = np.array([summed_log_loss(probabilities_of(one), y, weights) for one in calibrated])
    if opening is None:
        shares = np.eye(len(scores))[np.argmin(losses)]
    else:
        worth = np.exp(-merit * np.minimum(losses / losses.min() - 1, 2))
        shares = _shares(calibrated, y, weights, opening, worth)
    slope, intercept = _calibrate(np.tensordot(shares * slopes, scores, 1), y, weights)
    return Blend(slope * shares * slopes, intercept, shares)


def _shares(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, opening: np.ndarray, worth: np.ndarray
) -> np.ndarray:
    """Stack with non-negative weights, drawn toward a prior so that luck earns little.

    The prior shares the blend among the opening members by their `worth`. The others were picked
    for their scores on these very rows, so it gives them nothing, and holds back their total too,
    since they are often near-copies. Light members are then dropped: each slows every prediction.
    """

    def stack(members: np.ndarray) -> np.ndarray:
        favoured = opening[members] | ~opening[members].any()
        prior = favoured * worth[members] / (favoured @ worth[members])
        pull = _STIFFNESS * (np.eye(len(members)) + np.outer(~favoured, ~favoured))
        found = fit_slopes(scores[members], y, weights, prior, pull, 0.0)[0].clip(1e-9)
        return np.bincount(members, found / found.sum(), len(scores))

    shares = stack(np.arange(len(scores)))
    heaviest = np.argsort(-shares, kind="stable")[:_MAX_MEMBERS]
    return stack(heaviest[shares[heaviest] >= min(_LEAST_WEIGHT, shares.max())])


class CrossFit:
    """Blends refitted without each block's labels, and applied to that block."""

    def __init__(
        self,
        scores: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        blocks: list[Split],
        opening: np.ndarray | None,
        merit: float,
    ) -> None:
        self._scores = scores
        self._blends = [
            (fit_blend(scores, y, weights, rows, opening, merit), held) for rows, held in blocks
        ]
        self.logits = np.zeros(scores.shape[1:])
        for blend, held in self._blends:
            self.logits[held] = blend.apply(scores[:, held])

    def matched(self, shipped: np.ndarray) -> np.ndarray:
        """Return each row's cross-fitted rank, as the score at that rank among `shipped`.

        The blocks' blends differ a little in scale, which fattens the tails of `logits`. A bound
        on a tail would pay for that, although the shipped model has a single scale.
        """
        matched, scale = np.zeros_like(shipped), np.sort(shipped, axis=0)
        for blend, held in self._blends:
            for k, column in enumerate(blend.apply(self._scores).T):
                matched[held, k] = scale[np.sort(column).searchsorted(column[held]), k]
        return matched


def credit(gain: float, luck: float) -> float:
    """Return how far to move from the opening trials' scores toward the searched ones'.

    The sampler has seen every row, so cross-fitting cannot undo its choices. Of the searched
    trials' `gain` in summed log loss, only what exceeds `luck` is reported. Loss is quadratic
    along the way, hence the root. Where they look worse, they are reported as they look.
    """
    return 1.0 if gain <= 0 else max(0.0, 1 - (luck / gain) ** 0.5)


def _calibrate(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit Platt's map. Its slope stays positive, so that it never reorders or flattens scores.

    The floor is about the mean slope that remains plausible when the rows show no signal at all.
    """
    rarer = len(y) - np.bincount(y).max()
    floor = min(1.0, 0.8 / (rarer**0.5 * scores.std(axis=0).max() + 1e-12))
    slope, intercept = fit_slopes(scores[None], y, weights, np.ones(1), _SLOPE_PRIOR, floor)
    return float(slope[0]), intercept
