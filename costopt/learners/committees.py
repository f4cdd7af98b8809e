"""imbalanced-learn's balancing ensembles, stored as plain arrays."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

from costopt.decisions.rule import logits_of
from costopt.hints import Estimator
from costopt.learners.shapley import OnTerms
from costopt.learners.trees import Trees
from costopt.views.encoding import Encoder

_NODE_ARRAYS = ("children_left", "children_right", "threshold", "missing_go_to_left")
# Under the softmax this leaves no chance to a class that a committee never saw.
_UNSEEN = -1000.0


@dataclass(frozen=True)
class Committees(OnTerms):
    """The mean of committees of `sizes` trees. A `boosted` one sums votes, under a softmax."""

    trees: Trees
    sizes: np.ndarray
    boosted: bool
    smoothing: float

    def forward(self, terms: np.ndarray) -> np.ndarray:
        parts = np.split(self.trees.leaves(terms), np.cumsum(self.sizes)[:-1])
        totals = np.array([self.trees.total(leaves) for leaves in parts])
        chances = softmax(totals, axis=2) if self.boosted else totals
        return logits_of(chances.mean(axis=0), self.smoothing)

    @classmethod
    def of(cls, fitted: Estimator, encoder: Encoder, smoothing: float) -> "Committees":
        """Take AdaBoost, or a bag of trees or of AdaBoosts, by its public attributes."""
        width, codes = fitted.n_features_in_, np.arange(len(fitted.classes_))
        bag = [fitted] if hasattr(fitted, "estimator_weights_") else fitted.estimators_
        bag = [member.steps[-1][1] if hasattr(member, "steps") else member for member in bag]
        seen = getattr(fitted, "estimators_features_", [np.arange(width)] * len(bag))
        boosted, trees, values, sizes = hasattr(bag[0], "estimator_weights_"), [], [], []
        for member, features in zip(bag, seen, strict=True):
            sizes.append(len(member.estimators_) if boosted else 1)
            for number, tree in enumerate(member.estimators_ if boosted else [member]):
                shares = tree.tree_.value[:, 0] @ (tree.classes_[:, None] == codes)
                values.append(_votes(shares, member, number) if boosted else shares)
                nodes = {name: getattr(tree.tree_, name) for name in _NODE_ARRAYS}
                trees.append(SimpleNamespace(feature=features[tree.tree_.feature.clip(0)], **nodes))
        joined = Trees.of(trees, np.concatenate(values), width)
        return cls(encoder, joined, np.array(sizes), boosted, smoothing)


def _votes(shares: np.ndarray, boost: Estimator, number: int) -> np.ndarray:
    """Return one tree's votes by node, as SAMME counts them (Zhu and others, 2009)."""
    codes, rivals = np.arange(shares.shape[1]), max(len(boost.classes_) - 1, 1)
    weight = boost.estimator_weights_[number] / boost.estimator_weights_.sum() / rivals
    votes = weight * np.where(shares.argmax(axis=1)[:, None] == codes, 1, -1 / rivals)
    return np.where(np.isin(codes, boost.classes_), votes, _UNSEEN)
