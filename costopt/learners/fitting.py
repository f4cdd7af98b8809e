"""Fitting one candidate on the folds. Whatever learns from data sees training rows only."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from costopt.columns.features import Features
from costopt.decisions.costs import regrets
from costopt.decisions.scored import thin
from costopt.decisions.sweep import costs_at
from costopt.errors import Unworkable
from costopt.learners.base import Fold, Rows, Settings
from costopt.learners.candidate import Candidate
from costopt.learners.classifiers import Classifier
from costopt.learners.composite import Blended, Member
from costopt.learners.inputs import Dataset, Inputs, Memory, training_for_views
from costopt.learners.losses import class_weights
from costopt.learners.resamplers import Resampler
from costopt.learners.resampling import Resampled, resample
from costopt.learners.steps import metacost_labels
from costopt.views.encoding import Encoder
from costopt.views.registry import VIEWS

_HELD_ROWS_PER_CLASS = 5000


@dataclass(frozen=True)
class Fitter:
    data: Dataset
    classifiers: Mapping[str, Classifier]
    resamplers: Mapping[str, Resampler]
    seed: int

    @cached_property
    def _memory(self) -> Memory:
        return Memory()

    def promises(self, view: str) -> bool:
        """Return whether a quick look, at the largest fold's training rows, favours a view."""
        number = int(np.argmax([len(train) for train, _ in self.data.folds.splits]))
        return VIEWS[view].promises(
            training_for_views(self.data, number, self.seed, self._memory)[1]
        )

    def fit(
        self, candidate: Candidate, numbers: list[int | None], deadline: float = math.inf
    ) -> list[Member]:
        """Return a member for each numbered fold; None stands for all rows."""
        folds = self.data.folds
        everyone = list(range(len(folds.splits)))
        settings = Settings(
            candidate.parameters,
            self.seed + candidate.seed,
            candidate.focal_gamma,
            deadline,
            [everyone if number is None else folds.stopping_folds[number] for number in numbers],
        )
        inputs = [self._inputs(candidate, number) for number in numbers]
        predictors = self.classifiers[candidate.classifier].fit(
            map(partial(self.fold, candidate), numbers, inputs), settings
        )
        return [own.member(found) for own, found in zip(inputs, predictors, strict=True)]

    def validation_logits(self, member: Member, number: int) -> np.ndarray:
        return self.logits(member, self.data.X[self.data.folds.splits[number][1]])

    def logits(self, member: Member, features: Features) -> np.ndarray:
        logits = Blended([member], [1.0]).logits(features)
        if not np.isfinite(logits).all():
            raise Unworkable("its scores are not finite")
        return logits

    def tilt(self, candidate: Candidate) -> dict[str, float]:
        """Return training's total tilt toward the event, and the focal alpha that it implies."""
        resampling = 1.0
        if candidate.resampler != "none":
            labels, resampled = self._resampled(candidate, self._inputs(candidate, 0))
            is_event = labels >= self.data.first_event
            before, after = (np.bincount(side) for side in (is_event, is_event[resampled.parents]))
            resampling = float(after[1] / after[0] * before[0] / before[1])
        ratio = candidate.training_cost_ratio or resampling
        alpha = {"focal_alpha": ratio / (ratio + resampling)} if candidate.loss == "focal" else {}
        return {"training_cost_ratio": ratio} | alpha

    def fold(self, candidate: Candidate, number: int | None, known: Inputs | None = None) -> Fold:
        data, inputs = self.data, known or self._inputs(candidate, number)
        labels, resampled = self._resampled(candidate, inputs)
        parents, y = inputs.rows[resampled.parents], labels[resampled.parents]
        weights = self._row_weights(candidate, parents)
        if candidate.training_cost_ratio is not None:
            before, after = np.bincount(labels), np.bincount(y)
            weights *= class_weights(
                candidate.training_cost_ratio, before, after, data.first_event
            )[y]
        X = inputs.matrix(parents) if resampled.X is None else resampled.X
        train, emphasis = Rows(X, y, weights / weights.mean()), inputs.emphasis()
        source = (
            inputs.key,
            repr(replace(candidate, classifier="", parameters={}, focal_gamma=None, seed=0)),
        )

        def encoder(scaling: str) -> Encoder:
            plain = inputs.encoder(scaling)
            return plain if emphasis is None else plain.emphasised(emphasis)

        return Fold(
            train,
            None if number is None else partial(self._held, candidate, number, inputs, train),
            0 if number is None else len(data.folds.splits[number][1]),
            data.units(parents),
            inputs.levels,
            inputs.directions,
            emphasis,
            data.classes,
            encoder,
            lambda key, compute: self._memory.once((source, key), compute),
        )

    def _inputs(self, candidate: Candidate, number: int | None) -> Inputs:
        entry = self.classifiers.get(candidate.classifier)
        monotone = entry is None or entry.accepts_monotone
        return Inputs(self.data, candidate, number, monotone, self.seed, self._memory)

    def _resampled(self, candidate: Candidate, inputs: Inputs) -> tuple[np.ndarray, Resampled]:
        """Return the fold's labels, which MetaCost may have changed, and its resampled rows."""
        data, rows, once = self.data, inputs.rows, self._memory.once
        labels = data.y[rows]
        if candidate.metacost:
            train = Rows(inputs.matrix(rows), labels, data.weights[rows])
            relabel = partial(metacost_labels, train, costs_at(data.costs, rows), self.seed)
            labels = once((inputs.key, "metacost"), relabel)
        resampler = self.resamplers[candidate.resampler]
        # What reads no features draws the same rows under every view.
        source = inputs.key if resampler.reads_features or candidate.metacost else inputs.key[0]
        return labels, once(
            (source, candidate.metacost, candidate.resampler, repr(candidate.resampler_parameters)),
            lambda: resample(
                resampler,
                lambda: (inputs.matrix(rows), inputs.encoder("standard")),
                labels,
                inputs.levels,
                candidate.resampler_parameters,
                self.seed,
            ),
        )

    def _row_weights(self, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
        weights = self.data.weights[rows]
        if not candidate.row_cost_power:
            return weights
        # The stake counts both errors whatever the label, so it leaves the probabilities unbent.
        stakes = np.abs(regrets(costs_at(self.data.costs, rows))).sum(axis=(1, 2))
        return weights * (stakes / stakes.mean()) ** candidate.row_cost_power

    def _held(self, candidate: Candidate, number: int, inputs: Inputs, train: Rows) -> Rows:
        """Return validation rows for early stopping, with the classes tilted as in training."""
        rows = self.data.folds.splits[number][1]
        sample, weights = thin(
            self.data.y[rows], self._row_weights(candidate, rows), _HELD_ROWS_PER_CLASS
        )
        held = Rows(inputs.matrix(rows[sample]), self.data.y[rows[sample]], weights)
        wanted, found = (np.bincount(part.y, part.weights) for part in (train, held))
        return replace(held, weights=weights * (wanted / np.maximum(found, 1e-12))[held.y])
