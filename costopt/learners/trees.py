"""Decision trees as plain arrays. LightGBM, given them in its text format, finds the leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from costopt.hints import Estimator

_NAN_IS_MISSING, _MISSING_GOES_LEFT = 8, 2


@dataclass(frozen=True)
class Trees:
    """All trees' nodes end to end. `children` count from each tree's start; a leaf has -1."""

    starts: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_goes_left: np.ndarray
    values: np.ndarray
    width: int

    @classmethod
    def of(cls, trees: Sequence[Estimator], values: np.ndarray, width: int) -> "Trees":
        """Join the `tree_` attributes of scikit-learn's trees."""

        def joined(name: str, dtype: type = np.int32) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees]).astype(dtype)

        return cls(
            np.cumsum([0, *(len(tree.feature) for tree in trees)]),
            np.column_stack([joined("children_left"), joined("children_right")]),
            joined("feature"),
            joined("threshold", np.float64),
            joined("missing_go_to_left", np.bool_),
            values,
            width,
        )

    @cached_property
    def branches(self) -> tuple[np.ndarray, np.ndarray]:
        """The inner nodes and their children. They are checked, since compiled code checks none."""
        inner = np.flatnonzero(self.children[:, 0] != -1)
        tree = np.searchsorted(self.starts, inner, side="right") - 1
        children = self.children[inner] + self.starts[tree, None]
        in_range = (children > inner[:, None]) & (children < self.starts[tree + 1, None])
        if not (in_range.all() and np.isin(self.features[inner], range(self.width)).all()):
            raise ValueError("a tree points outside itself")
        return inner, children

    @cached_property
    def _walker(self) -> tuple[Estimator, np.ndarray, np.ndarray]:
        """A booster with these splits, the leaves' nodes, and where each tree's leaves start."""
        import lightgbm

        (inner, children), leaves = self.branches, np.flatnonzero(self.children[:, 0] == -1)
        # LightGBM numbers a tree's inner nodes from 0 up, and its leaves from -1 down.
        bounds, numbers = np.searchsorted(inner, self.starts), np.empty(len(self.children), int)
        first_leaves = self.starts - bounds
        numbers[inner] = np.arange(len(inner)) - np.repeat(bounds[:-1], np.diff(bounds))
        numbers[leaves] = ~np.arange(len(leaves)) + first_leaves[:-1].repeat(np.diff(first_leaves))
        fields = {
            "split_feature": self.features[inner],
            "threshold": self.thresholds[inner].clip(-1e300, 1e300),
            "decision_type": _NAN_IS_MISSING + _MISSING_GOES_LEFT * self.missing_goes_left[inner],
            "left_child": numbers[children[:, 0]],
            "right_child": numbers[children[:, 1]],
        }
        by_tree = (pa.ListArray.from_arrays(bounds, pc.cast(v, "string")) for v in fields.values())
        lines = zip(*(pc.binary_join(lists, " ").to_pylist() for lists in by_tree), strict=True)
        names = " ".join(f"x{feature}" for feature in range(self.width))
        text = [f"tree\nnum_class=1\nlabel_index=0\nmax_feature_idx={self.width - 1}"]
        text += [f"feature_names={names}\nfeature_infos={names}"]
        for count, line in zip(np.diff(first_leaves), lines, strict=True):
            text += [f"\nTree=0\nnum_leaves={count}\nnum_cat=0\nleaf_value=0{' 0' * (count - 1)}"]
            text += map("{}={}".format, fields, line)
        return (
            lightgbm.Booster(model_str="\n".join([*text, "\nend of trees\n"])),
            leaves,
            first_leaves,
        )

    def leaves(self, X: np.ndarray) -> np.ndarray:
        """Return the node that each row ends in, shaped [tree, row]."""
        booster, leaves, first_leaves = self._walker
        found = booster.predict(X.astype(np.float32, copy=False), pred_leaf=True, num_threads=1)
        return leaves[found.reshape(len(X), -1) + first_leaves[:-1]].T

    def total(self, leaves: np.ndarray) -> np.ndarray:
        return self.values.take(leaves, axis=0).sum(axis=0, dtype=float)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)
