"""scikit-learn's forests, stored as plain arrays."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from costopt.decisions.rule import logits_of
from costopt.errors import library_refusals
from costopt.hints import Estimator
from costopt.learners.base import Fold, Predictor, Settings
from costopt.learners.trees import Trees
from costopt.views.encoding import TreeView

_FEWEST_TREES = 5


@dataclass(frozen=True)
class Forest:
    """Each node's values are its class shares."""

    trees: Trees
    view: TreeView
    smoothing: float

    def logits(self, X: np.ndarray) -> np.ndarray:
        leaves = self.trees.leaves(self.view.transform(X))
        return logits_of(self.trees.total(leaves) / len(leaves), self.smoothing)

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Credit each split on a row's path with the change that it makes (Saabas's method)."""
        trees, leaves = self.trees, self.trees.leaves(self.view.transform(X))
        (inner, children), parents = trees.branches, np.full(len(trees.children), -1)
        parents[children] = inner[:, None]
        shares = trees.values.astype(float)
        changes = np.zeros((len(X), len(self.view.sources), shares.shape[1]))
        for nodes in leaves:
            rows = np.arange(len(X))
            while (climbing := parents[nodes] >= 0).any():
                rows, nodes = rows[climbing], nodes[climbing]
                changes[rows, trees.features[parents[nodes]]] += (
                    shares[nodes] - shares[parents[nodes]]
                )
                nodes = parents[nodes]
        changes /= len(leaves)
        # Stretch each class's changes in probability so that they sum to its change in log.
        prior = shares[trees.starts[:-1]].mean(axis=0) + self.smoothing
        moved = changes.sum(axis=1) / prior
        moved[np.abs(moved) < 1e-12] = 1e-12
        logs = self.view.gather(changes) * (np.log1p(moved) / moved / prior)[:, None]
        return logs[..., 1:] - logs[..., :1]


def vote_smoothing(fold: Fold) -> float:
    """Return what to add to a share of votes so that 0 and 1 have finite, modest log-odds."""
    totals = np.bincount(fold.train.y, fold.train.weights)
    return float(0.05 * totals.min() / totals.sum())


def fit_forests(build: type, folds: Iterable[Fold], settings: Settings) -> list[Predictor]:
    """Every fold gets the same number of trees: fewer than asked if those would overrun."""
    forest = build(**{"random_state": settings.seed} | settings.parameters)
    fitted: list[Predictor] = []
    for fold in folds:
        if not fitted and settings.deadline < math.inf:
            wanted, started = forest.n_estimators, time.monotonic()
            _grow(forest.set_params(n_estimators=1), fold)
            each = (time.monotonic() - started) * len(settings.stopping_folds)
            affordable = int((settings.deadline - time.monotonic()) / each)
            forest.set_params(n_estimators=min(wanted, max(affordable, _FEWEST_TREES)))
        fitted.append(_grow(forest, fold))
    return fitted


def _grow(forest: Estimator, fold: Fold) -> Forest:
    view, weights = TreeView.of(fold.levels, one_hot=True), fold.train.weights
    with library_refusals():
        forest.fit(view.transform(fold.train.X), fold.train.y, weights if np.ptp(weights) else None)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    shares = np.concatenate([tree.value[:, 0] for tree in trees], dtype=np.float32)
    return Forest(Trees.of(trees, shares, len(view.sources)), view, vote_smoothing(fold))
