"""The trained part of a model, which all of its operating points share."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
import numpy as np

from costopt.decisions.labels import Classes
from costopt.decisions.scored import Binned, prior_shift
from costopt.learners.base import Predictor
from costopt.learners.composite import logits_in_chunks
from costopt.tables.rows import Table
from costopt.tables.schema import Schema

_CHECK_ROWS = 8


@dataclass(frozen=True)
class Scorer:
    """Log-odds are calibrated for the class `shares`; `evidence` holds cross-fitted ones."""

    schema: Schema
    classes: Classes
    predictor: Predictor
    intercept: np.ndarray
    shares: np.ndarray
    recipe: list[dict[str, Any]]
    evidence: Binned
    check_rows: np.ndarray

    def logits(self, table: Table, prevalence: float | None) -> np.ndarray:
        if len(table) == 0:
            return np.empty((0, len(self.intercept)))
        logits = logits_in_chunks(self.predictor, self.schema.encode(table), _cores())
        return logits + self.offset(prevalence)

    def offset(self, prevalence: float | None) -> np.ndarray:
        return self.intercept + prior_shift(self.shares, self.classes.first_event, prevalence)[1:]


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def synthetic_rows(matrix: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return made-up rows, drawn around each feature's mean, for checking a loaded model."""
    sample = np.ma.masked_invalid(matrix[:: len(matrix) // 2000 + 1].astype(float))
    random, shape = np.random.default_rng(0), (_CHECK_ROWS, len(levels))
    quantities = random.normal(sample.mean(axis=0).filled(0), sample.std(axis=0).filled(1), shape)
    rows = np.where(levels > 0, random.integers(np.maximum(levels, 1), size=shape), quantities)
    rows[random.random(shape) < 0.1] = np.nan
    return rows.astype(np.float32)
