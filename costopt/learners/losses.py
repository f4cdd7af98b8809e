"""Focal loss for any number of classes, and the class weights of a training cost ratio."""

import numpy as np

from costopt.decisions.rule import pick

LOSSES = ("plain", "weighted", "focal")


def focal_loss(probabilities: np.ndarray, y: np.ndarray, gamma: float) -> np.ndarray:
    """Return each row's loss. At gamma 0 it is log loss."""
    right = pick(probabilities, y)
    return -((1 - right) ** gamma) * np.log(right)


def focal_derivatives(
    probabilities: np.ndarray, y: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient for each class's raw score, and a positive stand-in for the hessian.

    The exact hessian is negative for badly missed rows, which is where rare events start.
    Flooring it makes leaves explode. The stand-in is log loss's hessian, scaled as the gradient is.
    """
    right = pick(probabilities, y)
    wrong = np.maximum(1 - right, 1e-15)
    scale = (wrong**gamma * (1 - gamma * right * np.log(right) / wrong))[:, None]
    targets = y[:, None] == np.arange(probabilities.shape[1])
    return scale * (probabilities - targets), scale * probabilities * (1 - probabilities)


def class_weights(
    ratio: float, before: np.ndarray, after: np.ndarray, first_event: int
) -> np.ndarray:
    """Return weights that tilt the odds of an event by `ratio` in all, resampling included.

    >>> class_weights(9.0, np.array([90, 10]), np.array([30, 10]), 1)
    array([1., 3.])
    """
    weights = np.where(np.arange(len(before)) >= first_event, ratio, 1.0) * before / after
    return weights / weights[0]
