"""Optional steps before a fit: variable screening, focus, MetaCost, and the residuals that guide
views.
"""

import numpy as np

from costopt.decisions.rule import expected_costs
from costopt.decisions.scored import thin
from costopt.errors import Unworkable
from costopt.hints import Estimator
from costopt.learners.base import Rows, inner_split
from costopt.learners.boosting import lightgbm_basics
from costopt.views.formulas import Residuals

_ROWS_PER_CLASS = 3000
_RESIDUAL_ROWS = 4000
_PERMUTED = 60
_RELEVANCE_ROUNDS, _RELEVANCE_LEAVES = 40, 6
MOST_RELEVANT = _RELEVANCE_ROUNDS * (_RELEVANCE_LEAVES - 1)
# About what the best split of a useless feature gains: the largest of several chi-squares.
_CHANCE_GAIN = 4.0


def rank_features(train: Rows, units: np.ndarray, seed: int) -> np.ndarray:
    """Return features from most to least useful, by a forest's held-out permutation importance.

    On wide data only the features that the forest splits on most are permuted.
    """
    from sklearn.ensemble import RandomForestClassifier

    rows, _ = thin(train.y, train.weights, _ROWS_PER_CLASS)
    X, y, weights = train.X[rows], train.y[rows], train.weights[rows]
    fitted, held = inner_split(y, units[rows], seed)
    forest = RandomForestClassifier(50, min_samples_leaf=3, random_state=seed)
    forest.fit(X[fitted], y[fitted], weights[fitted])
    by_splits = np.argsort(-forest.feature_importances_, kind="stable")
    random, targets = np.random.default_rng(seed), np.eye(y.max() + 1)[y[held]]

    def brier_without(feature: int) -> float:
        shuffled = X[held]
        shuffled[:, feature] = random.permutation(shuffled[:, feature])
        return weights[held] @ ((forest.predict_proba(shuffled) - targets) ** 2).sum(axis=1)

    leaders = by_splits[:_PERMUTED]
    harm = np.array([brier_without(feature) for feature in leaders])
    return np.concatenate([leaders[np.argsort(-harm, kind="stable")], by_splits[_PERMUTED:]])


def relevance(train: Rows, seed: int) -> np.ndarray:
    """Return each feature's effect on the log-odds as a share of the largest, roughly.

    It is the root of what a small booster's splits on the feature gain beyond chance. Unlike a
    linear model's slopes, that also finds features that act only together.
    """
    booster = _small_booster(train, seed)
    gains, splits = (booster.feature_importance(kind) for kind in ("gain", "split"))
    effects = np.sqrt(np.maximum(gains - _CHANCE_GAIN * splits, 0) + 0.05 * gains)
    return effects / effects.max() if effects.any() else np.ones(len(effects))


def residuals(train: Rows, seed: int) -> Residuals:
    """Return what a small booster leaves unexplained of two classes, on a sample of the rows."""
    # Shuffled, since ties in a formula must not fall in the order of the labels.
    rows = np.random.default_rng(seed).permutation(thin(train.y, train.weights, _RESIDUAL_ROWS)[0])
    X, y = train.X[rows], train.y[rows]
    booster = _small_booster(Rows(X, y, np.ones(len(y))), seed)
    chances = np.asarray(booster.predict(X, num_threads=1), np.float32)
    return Residuals(rows, y - chances, chances * (1 - chances), booster.feature_importance("gain"))


def _small_booster(train: Rows, seed: int) -> Estimator:
    import lightgbm

    classes = int(train.y.max()) + 1
    parameters = lightgbm_basics(1 if classes == 2 else classes)
    parameters |= {"num_leaves": _RELEVANCE_LEAVES, "seed": seed, "max_bin": 31}
    parameters |= {"learning_rate": 0.2, "lambda_l2": 5, "min_data_in_leaf": 8}
    parameters |= {"feature_fraction": 0.7}
    data = lightgbm.Dataset(train.X, train.y, weight=train.weights / train.weights.mean())
    return lightgbm.train(parameters, data, _RELEVANCE_ROUNDS, keep_training_booster=True)


def metacost_labels(train: Rows, costs: np.ndarray, seed: int) -> np.ndarray:
    """Relabel rows with their cheapest decision under out-of-bag probabilities (Domingos, 1999)."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(50, min_samples_leaf=5, oob_score=True, random_state=seed)
    forest.fit(train.X, train.y, train.weights)
    labels = expected_costs(forest.oob_decision_function_, costs).argmin(axis=1)
    if costs.shape[1] != costs.shape[2]:
        if costs.shape[1] > 2:
            raise Unworkable("MetaCost cannot turn these actions into classes")
        labels = np.minimum(labels, 1)
    if np.bincount(labels, minlength=costs.shape[1]).min() < 2:
        raise Unworkable("MetaCost's relabelling left fewer than two rows of a class")
    return labels
