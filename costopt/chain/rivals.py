"""A score or a rule that is already in use, put on the same footing as a model."""

import numpy as np

from costopt.chain.scores import ScoreCalibrator, cross_fitted
from costopt.metrics.assessment import Rival
from costopt.validation.folds import Split


def rival_of(
    name: str, scores: np.ndarray, y: np.ndarray, weights: np.ndarray, splits: list[Split]
) -> Rival:
    """A column of 0 and 1 is a rule's decisions. Any other score is calibrated, fold by fold.

    It then takes the model's own costs and point. So its cut is as good as these rows can make it,
    yet no row is decided by a cut that has seen its label.
    """
    calibrator = ScoreCalibrator(scores, y, weights, f"against ({name})")
    logits = cross_fitted(calibrator.logits, splits, (len(y), 1))
    is_rule = set(calibrator.knots) <= {0, 1}
    return Rival(name, logits, scores, scores == 1 if is_rule else None)
