"""Trained boosters, held in their libraries' own portable forms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from costopt.hints import Estimator
from costopt.learners.base import against_first
from costopt.views.encoding import TreeView


@dataclass(frozen=True)
class LightGBMTrees:
    text: str
    view: TreeView
    offset: np.ndarray

    @cached_property
    def _booster(self) -> Estimator:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def logits(self, X: np.ndarray) -> np.ndarray:
        raw = self._booster.predict(self.view.transform(X), raw_score=True, num_threads=1)
        return against_first(raw.reshape(len(X), -1)) + self.offset

    def contributions(self, X: np.ndarray) -> np.ndarray:
        values = self._booster.predict(self.view.transform(X), pred_contrib=True, num_threads=1)
        return _by_feature(values, self.view)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.text, self.view, self.offset)


@dataclass(frozen=True)
class XGBoostTrees:
    ubjson: bytes
    view: TreeView
    offset: np.ndarray

    @cached_property
    def _booster(self) -> Estimator:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.ubjson))

    def logits(self, X: np.ndarray) -> np.ndarray:
        raw = self._booster.inplace_predict(self.view.transform(X), predict_type="margin")
        return against_first(raw.reshape(len(X), -1)) + self.offset

    def contributions(self, X: np.ndarray) -> np.ndarray:
        import xgboost

        data = xgboost.DMatrix(self.view.transform(X), nthread=1)
        return _by_feature(self._booster.predict(data, pred_contribs=True), self.view)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.ubjson, self.view, self.offset)


def _by_feature(shap_values: np.ndarray, view: TreeView) -> np.ndarray:
    """Both libraries give, for each row and class, a value per term and then the baseline."""
    by_class = shap_values.reshape(len(shap_values), -1, len(view.sources) + 1)[..., :-1]
    return view.gather(against_first(by_class.transpose(0, 2, 1)))
