"""The calibration slope and intercept, found so that extreme scores cannot throw them off."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from costopt.metrics.logistic import fit_slopes
from costopt.metrics.resampling import Bootstrap

_REACH = 80.0


def event_logits(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.clip(1e-15, 1 - 1e-15))


def intercept_for(scores: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """Return the shift of log-odds that brings the mean probability to `rate`."""
    return float(
        brentq(
            lambda a: np.average(expit(scores + a), weights=weights) - rate,
            -_REACH,
            _REACH,
            xtol=1e-9,
        )
    )


def line_for(scores: np.ndarray, is_event: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return a logistic regression's slope and intercept; NaN if the scores separate the rows."""
    events, others = scores[is_event], scores[~is_event]
    if events.min() >= others.max() or events.max() <= others.min():
        return np.nan, np.nan
    # From a flat start on centred scores, no row begins beyond the reach of the gradient.
    centre = np.average(scores, weights=weights)
    slope, intercept = fit_slopes(
        (scores - centre)[None, :, None],
        is_event.astype(int),
        weights,
        np.zeros(1),
        np.array([[1e-6]]),
    )
    return float(slope[0]), float(intercept[0] - slope[0] * centre)


def calibration(bootstrap: Bootstrap) -> dict[str, np.ndarray]:
    """Return replicates of the slope, and of the intercept at slope 1."""
    scored = bootstrap.scored
    scores, is_event = event_logits(scored.event_probability), scored.is_event
    shares = scored.weights / scored.weights.sum()
    if not 0 < (rate := shares @ is_event) < 1 - 1e-12:
        return dict.fromkeys(
            ("calibration_slope", "calibration_intercept"), bootstrap.mean(scores) * np.nan
        )
    slope, intercept = line_for(scores, is_event, scored.weights)
    fitted = expit(slope * scores + intercept)
    curvature = shares * fitted * (1 - fitted)
    direction = scores - curvature @ scores / curvature.sum()
    # One Newton step from the estimate.
    steps = bootstrap.mean(direction * (is_event - fitted)) / (curvature @ direction**2)
    # For the intercept that step can be endless, so the curve of mean probability is read instead.
    shift = intercept_for(scores, shares, rate)
    bands, which = np.unique((scores * 20).round(), return_inverse=True)
    grid = shift + np.sinh(np.linspace(-4.5, 4.5, 121))
    means = expit(bands / 20 + grid[:, None]) @ np.bincount(which, shares)
    surplus = bootstrap.mean(is_event - expit(scores + shift))
    shifts = np.interp(means[60] + surplus, means, grid)
    shifts[0] = shift
    return {"calibration_slope": slope + steps, "calibration_intercept": shifts}
