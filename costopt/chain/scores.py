"""An increasing calibration of a score that the user already has."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit, ndtri

from costopt.metrics.logistic import fit_slopes
from costopt.validation.folds import Split
from costopt.validation.guards import refuse_reversal
from costopt.views.encoding import Curve

_KNOTS = 120
_BENDS = (-1.0, 0.0, 0.8, 1.6)


class ScoreCalibrator:
    """Log-odds are a sum, with no negative weight, of rising functions of the score.

    Those are the score itself, its logit if it is a probability, its normal rank, and ramps on
    that. So points, log-odds and probabilities are all met on their own scale, and any other
    scale nearly. Rows are pooled at knots first, so that a fit takes no time at any size.
    """

    def __init__(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray, name: str) -> None:
        refuse_reversal(scores, y, weights, name)
        ordered = np.sort(scores[:: len(scores) // 200_000 + 1])
        places = (1 + np.sin(np.linspace(-np.pi / 2, np.pi / 2, _KNOTS))) / 2 * (len(ordered) - 1)
        self.knots = np.unique([*ordered[places.round().astype(int)], scores.min(), scores.max()])
        ranks = sum(ordered.searchsorted(self.knots, side) for side in ("left", "right")) + 1
        normal = ndtri(ranks / (2 * len(ordered) + 2))
        shapes = [normal, self.knots / (ordered.std() or 1)]
        if self.knots[0] >= 0 and self.knots[-1] <= 1:
            odds = logit(self.knots.clip(1e-7, 1 - 1e-7))
            shapes.append(odds / (np.interp(ordered, self.knots, odds).std() or 1))
        self._plain = len(shapes)
        shapes += [(np.minimum if bend <= 0 else np.maximum)(normal - bend, 0) for bend in _BENDS]
        self._shapes = np.array([shape - np.median(shape) for shape in shapes])
        self._place = np.interp(scores, self.knots, np.arange(len(self.knots)))
        self._cells, self._weights = 2 * self._place.round().astype(int) + y, weights

    def _totals(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.bincount(self._cells[rows], self._weights[rows], 2 * len(self.knots))

    def fit(self, rows: np.ndarray | slice) -> Curve:
        """Return the log-odds at each knot, and for a missing score the rows' own."""
        totals, count = self._totals(rows), len(self._shapes)
        is_plain = np.arange(count) < self._plain
        cells = np.repeat(self._shapes, 2, axis=1)[..., None], np.arange(len(totals)) % 2, totals
        slopes, intercept = fit_slopes(
            *cells, 1e-3 * is_plain, np.diag(np.where(is_plain, 0.5, 8.0)), 0.0
        )
        # However weak the score, it keeps its order.
        values = (slopes + 1e-3 * (np.arange(count) == 0)) @ self._shapes + intercept
        return Curve(
            self.knots, np.append(values, np.log(totals[1::2].sum() / totals[::2].sum()))[:, None]
        )

    def logits(self, fitted: np.ndarray | slice, rows: np.ndarray) -> np.ndarray:
        values = self.fit(fitted).values[:-1, 0]
        return np.interp(self._place[rows], np.arange(len(values)), values)[:, None]


def cross_fitted(
    logits: Callable[[np.ndarray, np.ndarray], np.ndarray],
    splits: list[Split],
    shape: tuple[int, int],
) -> np.ndarray:
    """Return each row's log-odds from a calibration that was fitted without it."""
    found = np.full(shape, np.nan)
    for fitted, held in splits:
        found[held] = logits(fitted, held)
    return found
