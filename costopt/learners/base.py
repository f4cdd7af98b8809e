"""What a learner is given, and what it gives back."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from costopt.errors import Unworkable
from costopt.hints import Parameters
from costopt.validation.folds import stratified_splits
from costopt.views.encoding import Encoder


class Predictor(Protocol):
    def logits(self, X: np.ndarray) -> np.ndarray:
        """Return log-odds against class 0, shaped [row, class - 1]."""

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Return [row, feature, class - 1], summing over features to the logits less a constant."""


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Fold:
    """One fit's training rows, after screening, resampling and weighting.

    Rows of one patient, and rows made from one original row, share a number in `units`.
    `held` gives a sample of the `held_out` validation rows; it is None for the fit on all rows.
    `once` remembers, under a key, something computed from exactly these rows and weights.
    A feature's `directions` is 1 or -1 if it may only raise or lower the score.
    With a focus, `emphasis` weights the features, and the encoder's terms are scaled to match.
    """

    train: Rows
    held: Callable[[], Rows] | None
    held_out: int
    units: np.ndarray
    levels: np.ndarray
    directions: np.ndarray
    emphasis: np.ndarray | None
    classes: int
    encoder: Callable[[str], Encoder]
    once: Callable[[Hashable, Callable[[], Any]], Any]


@dataclass(frozen=True)
class Settings:
    """`gamma` is None unless the loss is focal. `deadline` is on the monotonic clock.

    `stopping_folds` are, for each fit, the folds whose validation rows may tell it when to stop.
    """

    parameters: Parameters
    seed: int
    gamma: float | None = None
    deadline: float = math.inf
    stopping_folds: Sequence[Sequence[int]] = field(default_factory=list)


Fit = Callable[[Iterable[Fold], Settings], list[Predictor]]


def fold_by_fold(fit_one: Callable[[Fold, Settings], Predictor]) -> Fit:
    return lambda folds, settings: [fit_one(fold, settings) for fold in folds]


def against_first(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    """Turn one raw score per class into log-odds against class 0; one column already is."""
    if scores.shape[axis] == 1:
        return scores
    return np.delete(scores, 0, axis) - np.take(scores, [0], axis)


def inner_split(y: np.ndarray, units: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Hold out a fifth of a fold's training rows, keeping each unit on one side."""
    fitted, held = stratified_splits(5, y, np.unique(units, return_inverse=True)[1], seed)[-1]
    if len(np.unique(y[fitted])) <= y.max() or len(held) == 0:
        raise Unworkable("too few rows to hold some out inside a fold")
    return fitted, held
