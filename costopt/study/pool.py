"""The capped set of trials whose scores and predictors are kept for blending."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from costopt.learners.base import Predictor

OPENING_TRIALS = 16
_SEARCHED_TRIALS = 10
_PER_CLASSIFIER = 4


@dataclass
class Kept:
    """An `opening` trial is kept whatever its score, so no luck lies in its being here.

    `logits` are out-of-fold scores, and `probe` the predictor's own on `Problem.probe_rows`.
    """

    number: int
    objective: float
    opening: bool
    recipe: dict[str, Any]
    predictor: Predictor
    logits: np.ndarray
    probe: np.ndarray


def survivors(pool: list[Kept]) -> list[Kept]:
    """Keep the opening trials, which differ by design, and the best few of each classifier.

    Keeping only the best would fill the pool with near-copies of one trial, picked for its luck.
    """
    chosen, taken = [kept for kept in pool if kept.opening], Counter[str]()
    for kept in sorted(pool, key=lambda kept: (kept.objective, kept.number)):
        classifier = kept.recipe["classifier"]
        has_room = taken[classifier] < _PER_CLASSIFIER and taken.total() < _SEARCHED_TRIALS
        if has_room and not kept.opening:
            chosen.append(kept)
            taken[classifier] += 1
    return sorted(chosen, key=lambda kept: kept.number)
