"""Fitting one candidate on the folds. Whatever learns from data sees training rows only."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from costopt.decisions.costs import regrets
from costopt.decisions.scored import thin
from costopt.decisions.sweep import costs_at
from costopt.errors import Unworkable
from costopt.learners.additive import Additive
from costopt.learners.base import Fold, Predictor, Rows, Settings
from costopt.learners.candidate import Candidate
from costopt.learners.classifiers import Classifier
from costopt.learners.composite import Screened, logits_in_chunks
from costopt.learners.losses import class_weights
from costopt.learners.resamplers import Resampler
from costopt.learners.resampling import Resampled, resample
from costopt.learners.steps import metacost_labels, rank_features, relevance
from costopt.validation.folds import Folds
from costopt.validation.problem import Problem
from costopt.views.encoding import Encoder, fit_encoder

T = TypeVar("T")
_CACHE_BYTES = 100 * 2**20
_HELD_ROWS_PER_CLASS = 5000
_ENCODER_ROWS = 20_000
_RELEVANCE_ROWS_PER_CLASS = 8000


@dataclass(frozen=True)
class Dataset:
    """All that training needs, as arrays. `costs` is shaped [1 or row, actual, predicted]."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    levels: np.ndarray
    costs: np.ndarray
    first_event: int
    folds: Folds

    @classmethod
    def of(cls, problem: Problem, matrix: np.ndarray) -> "Dataset":
        rows = (matrix, problem.y, problem.weights, problem.groups, problem.columns.levels)
        return cls(*rows, problem.cost_values, problem.classes.first_event, problem.folds)

    @property
    def classes(self) -> int:
        return self.costs.shape[1]


@dataclass(frozen=True)
class Fitter:
    """Work that candidates share, such as a resampled fold, is done once and remembered."""

    data: Dataset
    classifiers: Mapping[str, Classifier]
    resamplers: Mapping[str, Resampler]
    seed: int

    @cached_property
    def _cache(self) -> LRUCache[Hashable, Any]:
        return LRUCache(_CACHE_BYTES, getsizeof=_size)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        found = self._cache.get(key)
        if found is None:
            found = compute()
            if self._cache.getsizeof(found) <= _CACHE_BYTES:
                self._cache[key] = found
        return found

    def fit(
        self, candidate: Candidate, numbers: list[int | None], deadline: float = math.inf
    ) -> list[Predictor]:
        """Return a predictor for each numbered fold; None stands for all rows."""
        folds = self.data.folds
        everyone = list(range(len(folds.splits)))
        settings = Settings(
            candidate.parameters,
            self.seed,
            candidate.focal_gamma,
            deadline,
            [everyone if number is None else folds.stopping_folds[number] for number in numbers],
        )
        predictors = self.classifiers[candidate.classifier].fit(
            (self.fold(candidate, number) for number in numbers), settings
        )
        kept = [self._features(candidate, number) for number in numbers]
        return [
            predictor if features is None else Screened(features, predictor)
            for predictor, features in zip(predictors, kept, strict=True)
        ]

    def validation_logits(self, predictor: Predictor, number: int) -> np.ndarray:
        return self.logits(predictor, self.data.folds.splits[number][1])

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        logits = logits_in_chunks(predictor, self.data.X[rows])
        if not np.isfinite(logits).all():
            raise Unworkable("its scores are not finite")
        return logits

    def tilt(self, candidate: Candidate) -> dict[str, float]:
        """Return training's total tilt toward the event, and the focal alpha that it implies."""
        resampling = 1.0
        if candidate.resampler != "none":
            labels, resampled = self._resampled(candidate, 0)
            is_event = labels >= self.data.first_event
            before, after = (np.bincount(side) for side in (is_event, is_event[resampled.parents]))
            resampling = float(after[1] / after[0] * before[0] / before[1])
        ratio = candidate.training_cost_ratio or resampling
        alpha = {"focal_alpha": ratio / (ratio + resampling)} if candidate.loss == "focal" else {}
        return {"training_cost_ratio": ratio} | alpha

    def fold(self, candidate: Candidate, number: int | None) -> Fold:
        data, (labels, resampled) = self.data, self._resampled(candidate, number)
        parents, y = self._rows(number)[resampled.parents], labels[resampled.parents]
        weights = self._row_weights(candidate, parents)
        if candidate.training_cost_ratio is not None:
            before, after = np.bincount(labels), np.bincount(y)
            weights *= class_weights(
                candidate.training_cost_ratio, before, after, data.first_event
            )[y]
        X = self._matrix(candidate, number, parents) if resampled.X is None else resampled.X
        train = Rows(X, y, weights / weights.mean())
        held = None if number is None else self._held(candidate, number, train)
        source = (number, repr(replace(candidate, classifier="", parameters={}, focal_gamma=None)))
        emphasis = self._emphasis(candidate, number)

        def encoder(scaling: str) -> Encoder:
            plain = self._encoder(candidate, number, scaling)
            return plain if emphasis is None else plain.emphasised(emphasis)

        return Fold(
            train,
            held,
            0 if number is None else len(data.folds.splits[number][1]),
            self._units(parents),
            self._levels(candidate, number),
            emphasis,
            data.classes,
            encoder,
            lambda key, compute: self._once((source, key), compute),
        )

    def _resampled(self, candidate: Candidate, number: int | None) -> tuple[np.ndarray, Resampled]:
        """Return the fold's labels, which MetaCost may have changed, and its resampled rows."""
        data, rows, source = self.data, self._rows(number), (number, candidate.selection)
        labels = data.y[rows]
        if candidate.metacost:
            train = Rows(self._matrix(candidate, number, rows), labels, data.weights[rows])
            relabel = partial(metacost_labels, train, costs_at(data.costs, rows), self.seed)
            labels = self._once((source, "metacost"), relabel)
        return labels, self._once(
            (source, candidate.metacost, candidate.resampler, repr(candidate.resampler_parameters)),
            lambda: resample(
                self.resamplers[candidate.resampler],
                lambda: (
                    self._matrix(candidate, number, rows),
                    self._encoder(candidate, number, "standard"),
                ),
                labels,
                self._levels(candidate, number),
                candidate.resampler_parameters,
                self.seed,
            ),
        )

    def _encoder(self, candidate: Candidate, number: int | None, scaling: str) -> Encoder:
        rows, levels = self._rows(number), self._levels(candidate, number)
        sample = rows[:: len(rows) // _ENCODER_ROWS + 1]
        return self._once(
            (number, candidate.selection, scaling),
            lambda: fit_encoder(self._matrix(candidate, number, sample), levels, scaling),
        )

    def _matrix(self, candidate: Candidate, number: int | None, rows: np.ndarray) -> np.ndarray:
        features = self._features(candidate, number)
        return self.data.X[rows] if features is None else self.data.X[np.ix_(rows, features)]

    def _levels(self, candidate: Candidate, number: int | None) -> np.ndarray:
        features = self._features(candidate, number)
        return self.data.levels if features is None else self.data.levels[features]

    def _rows(self, number: int | None) -> np.ndarray:
        return np.arange(len(self.data.y)) if number is None else self.data.folds.splits[number][0]

    def _units(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.data.groups is None else self.data.groups[rows]

    def _features(self, candidate: Candidate, number: int | None) -> np.ndarray | None:
        """Return the features that screening and focus leave, or None for all."""
        total = len(self.data.levels)
        kept = self._ranking(number) if 0 < candidate.screen < total else np.arange(total)
        if candidate.focus:
            kept = kept[self._relevance(number)[kept] > 0]
        kept = kept[: candidate.screen or None]
        return np.sort(kept) if len(kept) < total else None

    def _emphasis(self, candidate: Candidate, number: int | None) -> np.ndarray | None:
        if not candidate.focus:
            return None
        features, found = self._features(candidate, number), self._relevance(number)
        return (found if features is None else found[features]) ** candidate.focus

    def _ranking(self, number: int | None) -> np.ndarray:
        rows = self._rows(number)
        return self._once(
            (number, "ranking"),
            lambda: rank_features(self._take(rows), self._units(rows), self.seed),
        )

    def _relevance(self, number: int | None) -> np.ndarray:
        def compute() -> np.ndarray:
            rows = self._rows(number)
            sample, _ = thin(self.data.y[rows], self.data.weights[rows], _RELEVANCE_ROWS_PER_CLASS)
            return relevance(self._take(rows[sample]), self.seed)

        return self._once((number, "relevance"), compute)

    def _take(self, rows: np.ndarray) -> Rows:
        return Rows(self.data.X[rows], self.data.y[rows], self.data.weights[rows])

    def _row_weights(self, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
        weights = self.data.weights[rows]
        if not candidate.row_cost_power:
            return weights
        # The stake counts both errors whatever the label, so it leaves the probabilities unbent.
        stakes = np.abs(regrets(costs_at(self.data.costs, rows))).sum(axis=(1, 2))
        return weights * (stakes / stakes.mean()) ** candidate.row_cost_power

    def _held(self, candidate: Candidate, number: int, train: Rows) -> Rows:
        """Return validation rows for early stopping, with the classes tilted as in training."""
        rows = self.data.folds.splits[number][1]
        sample, weights = thin(
            self.data.y[rows], self._row_weights(candidate, rows), _HELD_ROWS_PER_CLASS
        )
        held = Rows(
            self._matrix(candidate, number, rows[sample]), self.data.y[rows[sample]], weights
        )
        wanted, found = (np.bincount(part.y, part.weights) for part in (train, held))
        return replace(held, weights=weights * (wanted / np.maximum(found, 1e-12))[held.y])


def _size(value: Resampled | Encoder | Additive | np.ndarray) -> int:
    if isinstance(value, Resampled):
        return value.parents.nbytes + (0 if value.X is None else value.X.nbytes)
    if isinstance(value, Encoder | Additive):
        return sum(curve.values.nbytes + 500 for curve in value.curves)
    return int(value.nbytes)
