"""What a fold's learner reads: a view or a selection of the features, from training rows only."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from costopt.columns.features import Features
from costopt.columns.schema import Columns
from costopt.decisions.scored import thin
from costopt.errors import Unworkable
from costopt.learners.base import Predictor, Rows
from costopt.learners.candidate import Candidate
from costopt.learners.composite import Member, Screened, Viewed
from costopt.learners.steps import rank_features, relevance, residuals
from costopt.validation.folds import Folds
from costopt.validation.problem import Problem
from costopt.views.base import Fitted, Matrix, Training
from costopt.views.encoding import Encoder, fit_encoder
from costopt.views.rates import INNER_FOLDS, PERIODS
from costopt.views.registry import PLAIN, VIEWS

T = TypeVar("T")
_CACHE_BYTES = 150 * 2**20
_ENCODER_ROWS = 20_000
_RELEVANCE_ROWS_PER_CLASS = 8000
_VIEW_ROWS_PER_CLASS = 100_000


@dataclass(frozen=True)
class Dataset:
    """All that training needs. `costs` is shaped [1 or row, actual, decision].

    `directions` has 1 or -1 for a feature that may only raise or lower the score, NaN for one that
    would undo that, and otherwise 0.
    """

    X: Features
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    columns: Columns
    costs: np.ndarray
    first_event: int
    folds: Folds
    directions: np.ndarray

    @classmethod
    def of(cls, problem: Problem, features: Features) -> "Dataset":
        columns = problem.columns
        by_column = np.array([problem.monotone.get(c.name, 0) for c in columns.used], float)
        directions = by_column[columns.owners]
        is_part = ~np.isin(np.arange(len(directions)), columns.starts)
        directions[(directions != 0) & is_part] = np.nan
        rows = (features, problem.y, problem.weights, problem.groups, columns)
        return cls(
            *rows, problem.cost_values, problem.classes.first_event, problem.folds, directions
        )

    @property
    def classes(self) -> int:
        return self.costs.shape[1]

    @property
    def levels(self) -> np.ndarray:
        return self.columns.levels

    def rows(self, number: int | None) -> np.ndarray:
        """Return a fold's training rows; None stands for all."""
        return np.arange(len(self.y)) if number is None else self.folds.splits[number][0]

    def units(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.groups is None else self.groups[rows]

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(self.X.values[rows], self.y[rows], self.weights[rows])


class Memory:
    """Work that candidates share, such as a view or a resampled fold, is done once."""

    def __init__(self) -> None:
        self._cache: LRUCache[Hashable, Any] = LRUCache(_CACHE_BYTES, getsizeof=_size)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        found = self._cache.get(key)
        if found is None:
            found = compute()
            if _size(found) <= _CACHE_BYTES:
                self._cache[key] = found
        return found


def _size(value: object) -> int:
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    return 100 + (
        sum(map(_size, value)) if isinstance(value, list | tuple) else getattr(value, "nbytes", 0)
    )


def training_for_views(
    data: Dataset, number: int | None, seed: int, memory: Memory
) -> tuple[np.ndarray, Training]:
    rows, order = data.rows(number), data.folds.order
    sample, weights = thin(data.y[rows], data.weights[rows], _VIEW_ROWS_PER_CLASS)
    rows = np.sort(rows) if len(sample) == len(rows) else rows[sample]
    weights = data.weights[rows] if len(sample) == len(data.rows(number)) else weights
    if order is None:
        units = np.unique(data.units(rows), return_inverse=True)[1]
        parts = np.random.default_rng(seed).permutation(units.max() + 1)[units] % INNER_FOLDS
    else:
        parts = np.searchsorted(np.sort(order[rows]), order[rows]) * PERIODS // len(rows)
    features, y = data.X[rows], data.y[rows]

    def scouted() -> Any:
        is_event = (y >= data.first_event).astype(int)
        train = Rows(features.values, is_event, weights)
        return memory.once((number, seed, "residuals"), lambda: residuals(train, seed))

    free, forward = data.directions == 0, order is not None
    return rows, Training(
        data.columns, features, y, weights / weights.mean(), parts, forward, free, scouted
    )


class Inputs:
    """One candidate's inputs on one fold. Candidates with the same `key` have the same.

    A learner that is not `monotone` goes without the features that must be.
    """

    def __init__(
        self,
        data: Dataset,
        candidate: Candidate,
        number: int | None,
        monotone: bool,
        seed: int,
        memory: Memory,
    ) -> None:
        self._data, self._candidate, self._number = data, candidate, number
        self._seed, self._memory, self.rows = seed, memory, data.rows(number)
        self._fitted: Fitted | None = None
        self.levels, self.directions = data.levels, data.directions
        if candidate.view != PLAIN:
            key = (number, candidate.selection)
            self._fitted_rows, self._fitted = memory.once(key, self._fit_view)
            self.levels, self.directions = (
                self._fitted.levels,
                np.append(data.directions, 0)[self._fitted.plain],
            )
        allowed = ~np.isnan(self.directions) if monotone else self.directions == 0
        self._kept = self._selection(allowed)
        if self._kept is not None:
            self.levels, self.directions = self.levels[self._kept], self.directions[self._kept]
        self.key = (number, candidate.selection, bool(allowed.all()) or monotone)

    def _fit_view(self) -> tuple[np.ndarray, Fitted]:
        seed = self._seed + self._candidate.seed
        rows, training = training_for_views(self._data, self._number, seed, self._memory)
        return rows, VIEWS[self._candidate.view].fit(training, self._candidate.view_parameters)

    def _selection(self, allowed: np.ndarray) -> np.ndarray | None:
        """Return the features that screening and focus leave, or None for all."""
        screen, total = self._candidate.screen, len(allowed)
        kept = self._ranking() if 0 < screen < total else np.arange(total)
        kept = kept[allowed[kept]]
        if self._candidate.focus:
            kept = kept[self._relevance()[kept] > 0]
        kept = kept[: screen or None]
        if total and len(kept) == 0:
            raise Unworkable("it cannot keep to monotone=, and no other column is left")
        return np.sort(kept) if len(kept) < total else None

    def matrix(self, rows: np.ndarray) -> Matrix:
        """Rows whose labels a view has seen get their cross-fitted features."""
        fitted, features = self._fitted, self._data.X
        if fitted is None:
            return (
                features.values[rows]
                if self._kept is None
                else features.values[np.ix_(rows, self._kept)]
            )
        if VIEWS[self._candidate.view].is_sparse:
            return fitted.view.transform(features[rows])
        matrix = np.empty((len(rows), len(fitted.levels)), np.float32)
        for start in range(0, len(rows), _ENCODER_ROWS):
            stretch = slice(start, start + _ENCODER_ROWS)
            matrix[stretch] = fitted.view.transform(features[rows[stretch]])
        if fitted.own is not None:
            places = np.full(len(features), -1)
            places[self._fitted_rows] = np.arange(len(self._fitted_rows))
            seen = np.flatnonzero(places[rows] >= 0)
            matrix[seen, -fitted.own.shape[1] :] = fitted.own[places[rows[seen]]]
        return matrix if self._kept is None else matrix[:, self._kept]

    def member(self, predictor: Predictor) -> Member:
        predictor = predictor if self._kept is None else Screened(self._kept, predictor)
        return predictor if self._fitted is None else Viewed(self._fitted.view, predictor)

    def encoder(self, scaling: str) -> Encoder:
        sample = self.rows[:: len(self.rows) // _ENCODER_ROWS + 1]
        return self._memory.once(
            (self.key, scaling), lambda: fit_encoder(self.matrix(sample), self.levels, scaling)
        )

    def emphasis(self) -> np.ndarray | None:
        if not self._candidate.focus:
            return None
        return (
            self._relevance()[slice(None) if self._kept is None else self._kept]
            ** self._candidate.focus
        )

    def _ranking(self) -> np.ndarray:
        data, rows = self._data, self.rows
        return self._memory.once(
            (self._number, "ranking"),
            lambda: rank_features(data.take(rows), data.units(rows), self._seed),
        )

    def _relevance(self) -> np.ndarray:
        def compute() -> np.ndarray:
            data, rows = self._data, self.rows
            sample, _ = thin(data.y[rows], data.weights[rows], _RELEVANCE_ROWS_PER_CLASS)
            return relevance(data.take(rows[sample]), self._seed)

        return self._memory.once((self._number, "relevance"), compute)
