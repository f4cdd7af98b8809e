"""scikit-learn's forests, stored as plain arrays."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from costopt.decisions.rule import logits_of
from costopt.learners.base import Fold, Predictor, Settings
from costopt.learners.encoding import TreeView

_FEWEST_TREES = 5


@dataclass(frozen=True)
class Forest:
    """All trees' nodes end to end. `children` count from each tree's start; a leaf has -1."""

    starts: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_goes_left: np.ndarray
    shares: np.ndarray
    view: TreeView
    smoothing: float

    @cached_property
    def _trees(self) -> list[Any]:
        """Hand the arrays to scikit-learn's compiled traversal, which checks no index itself."""
        from sklearn.tree._tree import NODE_DTYPE, Tree

        trees, width = [], len(self.view.sources)
        for start, stop in zip(self.starts[:-1], self.starts[1:], strict=True):
            children, features = self.children[start:stop], self.features[start:stop]
            inner = np.flatnonzero(children[:, 0] != -1)
            in_range = (children[inner] > inner[:, None]) & (children[inner] < stop - start)
            if not (in_range.all() and ((features >= 0) & (features < width))[inner].all()):
                raise ValueError("a tree points outside itself")
            nodes = np.zeros(stop - start, dtype=NODE_DTYPE)
            nodes["left_child"], nodes["right_child"] = children.T
            nodes["feature"], nodes["threshold"] = features, self.thresholds[start:stop]
            nodes["missing_go_to_left"] = self.missing_goes_left[start:stop]
            tree = Tree(width, np.ones(1, dtype=np.intp), 1)
            values = np.zeros((len(nodes), 1, 1))
            tree.__setstate__(
                {
                    "max_depth": len(nodes),
                    "node_count": len(nodes),
                    "nodes": nodes,
                    "values": values,
                }
            )
            trees.append(tree)
        return trees

    def _leaves(self, X: np.ndarray) -> Any:
        view = np.ascontiguousarray(self.view.transform(X), dtype=np.float32)
        return (
            start + tree.apply(view) for start, tree in zip(self.starts, self._trees, strict=False)
        )

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        total = np.zeros((len(X), self.shares.shape[1]))
        for leaves in self._leaves(X):
            total += self.shares.take(leaves, axis=0)
        return total / len(self._trees)

    def logits(self, X: np.ndarray) -> np.ndarray:
        return logits_of(self._probabilities(X), self.smoothing)

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Credit each split on a row's path with the change that it makes (Saabas's method)."""
        parents = np.full(len(self.children), -1)
        inner = np.flatnonzero(self.children[:, 0] != -1)
        offsets = np.repeat(self.starts[:-1], np.diff(self.starts))
        parents[self.children[inner] + offsets[inner, None]] = inner[:, None]
        shares = self.shares.astype(float)
        changes = np.zeros((len(X), len(self.view.sources), shares.shape[1]))
        for nodes in self._leaves(X):
            rows = np.arange(len(X))
            while (climbing := parents[nodes] >= 0).any():
                rows, nodes = rows[climbing], nodes[climbing]
                changes[rows, self.features[parents[nodes]]] += (
                    shares[nodes] - shares[parents[nodes]]
                )
                nodes = parents[nodes]
        changes /= len(self._trees)
        # Stretch each class's changes in probability so that they sum to its change in log.
        prior = shares[self.starts[:-1]].mean(axis=0) + self.smoothing
        moved = changes.sum(axis=1) / prior
        moved[np.abs(moved) < 1e-12] = 1e-12
        logs = self.view.gather(changes) * (np.log1p(moved) / moved / prior)[:, None]
        return logs[..., 1:] - logs[..., :1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)


def vote_smoothing(fold: Fold) -> float:
    """Return what to add to a share of votes so that 0 and 1 have finite, modest log-odds."""
    totals = np.bincount(fold.train.y, fold.train.weights)
    return float(0.05 * totals.min() / totals.sum())


def fit_forests(build: Any, folds: Iterable[Fold], settings: Settings) -> list[Predictor]:
    """Every fold gets the same number of trees: fewer than asked if those would overrun."""
    forest = build(random_state=settings.seed, **settings.parameters)
    fitted: list[Predictor] = []
    for fold in folds:
        if not fitted and settings.deadline < math.inf:
            wanted, started = forest.n_estimators, time.monotonic()
            _grow(forest.set_params(n_estimators=1), fold)
            each = (time.monotonic() - started) * len(settings.advisers)
            affordable = int((settings.deadline - time.monotonic()) / each)
            forest.set_params(n_estimators=min(wanted, max(affordable, _FEWEST_TREES)))
        fitted.append(_grow(forest, fold))
    return fitted


def _grow(forest: Any, fold: Fold) -> Forest:
    view, weights = TreeView.of(fold.levels, one_hot=True), fold.train.weights
    forest.fit(view.transform(fold.train.X), fold.train.y, weights if np.ptp(weights) else None)
    trees = [estimator.tree_ for estimator in forest.estimators_]

    def joined(name: str, dtype: type) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees]).astype(dtype)

    return Forest(
        np.cumsum([0, *(tree.node_count for tree in trees)]),
        np.column_stack([joined("children_left", np.int32), joined("children_right", np.int32)]),
        joined("feature", np.int32),
        joined("threshold", np.float64),
        joined("missing_go_to_left", np.bool_),
        joined("value", np.float32)[:, 0],
        view,
        vote_smoothing(fold),
    )
