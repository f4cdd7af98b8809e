"""Log loss, and the small regressions on scores behind calibration and blending."""

import numpy as np
from scipy.optimize import nnls

from costopt.decisions.rule import pick, probabilities_of

_MAX_STEPS = 30
# In units of summed log loss, where 0.5 is one standard error.
_TOLERANCE = 1e-3


def summed_log_loss(probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    return float(-weights @ np.log(pick(probabilities, y)))


def tilted_log_losses(logits: np.ndarray, y: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """Return each row's log loss after multiplying each class's odds by its `tilt`.

    Averaged with the same tilt on the weights, this is a proper score whose attention is centred
    on the break-even probability.
    """
    return -np.log(pick(probabilities_of(logits + np.log(tilt[1:] / tilt[0])), y))


def fit_slopes(
    scores: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    penalty: np.ndarray,
    floor: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit logits = slopes . scores + intercepts by Newton's method, with scores[member, row, k].

    Slopes are pulled toward `prior` by the quadratic form `penalty` and kept above `floor`.
    A search makes hundreds of these fits, for which scikit-learn's has no bounds or prior.
    """
    members, rows, width = scores.shape
    flat = scores.reshape(members, -1)
    targets = y[:, None] == np.arange(1, width + 1)

    def evaluate(slopes: np.ndarray, intercepts: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = probabilities_of((slopes @ flat).reshape(rows, width) + intercepts)
        pull = (slopes - prior) @ penalty @ (slopes - prior) / 2
        return summed_log_loss(probabilities, y, weights) + pull, probabilities[:, 1:]

    slopes, intercepts = prior.astype(float), np.zeros(width)
    loss, chances = evaluate(slopes, intercepts)
    for _ in range(_MAX_STEPS):
        residuals, weighted = weights[:, None] * (chances - targets), weights[:, None] * chances
        centred = weighted * (scores - np.einsum("mnk,nk->mn", scores, chances)[..., None])
        cross = centred.sum(axis=1)
        inverse = np.linalg.inv(np.diag(weighted.sum(axis=0) + 1e-9) - weighted.T @ chances)
        # With the intercepts eliminated, the bounded step is a non-negative least squares.
        hessian = centred.reshape(members, -1) @ flat.T + penalty - cross @ inverse @ cross.T
        drift = residuals.sum(axis=0)
        gradient = flat @ residuals.ravel() + penalty @ (slopes - prior) - cross @ inverse @ drift
        step = _bounded_step(hessian, gradient, None if floor is None else slopes - floor)
        shift = -inverse @ (drift + cross.T @ step)
        for size in 0.5 ** np.arange(40):
            new_loss, new_chances = evaluate(slopes + size * step, intercepts + size * shift)
            if new_loss <= loss:
                break
        else:
            break
        slopes, intercepts = slopes + size * step, intercepts + size * shift
        gain, loss, chances = loss - new_loss, new_loss, new_chances
        if gain < _TOLERANCE:
            break
    return slopes, intercepts


def _bounded_step(hessian: np.ndarray, gradient: np.ndarray, room: np.ndarray | None) -> np.ndarray:
    values, vectors = np.linalg.eigh(hessian)
    values = np.maximum(values, 1e-9)
    if room is None:
        return -vectors @ (vectors.T @ gradient / values)
    root = (vectors * np.sqrt(values)).T
    return nnls(root, root @ room - vectors.T @ gradient / np.sqrt(values))[0] - room
