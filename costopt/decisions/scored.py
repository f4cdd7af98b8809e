"""Labelled rows with their scores: what every reported figure is computed from."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
from scipy.special import logit, stdtrit

from costopt.decisions.rule import probabilities_of
from costopt.errors import InputError

_MAX_BINS = 5000
FINEST_BIN = 0.02


def check_prevalence(prevalence: object) -> float | None:
    if prevalence is None:
        return None
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise InputError(
            f"prevalence is {prevalence!r}, but it must lie between 0 and 1: write 2% as 0.02."
        )
    return float(prevalence)


def prior_shift(shares: np.ndarray, first_event: int, prevalence: float | None) -> np.ndarray:
    """Return the log factor on each class's odds that brings the event rate to `prevalence`."""
    is_event = np.arange(len(shares)) >= first_event
    if prevalence is None:
        return np.zeros(len(shares))
    return is_event * (logit(prevalence) - logit(shares[is_event].sum()))


def shares_at(shares: np.ndarray, first_event: int, prevalence: float | None) -> np.ndarray:
    shifted = shares * np.exp(prior_shift(shares, first_event, prevalence))
    return shifted / shifted.sum()


def class_shares(y: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(y, weights, classes) / weights.sum()


def thin(y: np.ndarray, weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `most` rows of each class, with weights that keep the class totals."""
    counts = np.bincount(y)
    if counts.max() <= most:
        return np.arange(len(y)), weights
    random = np.random.default_rng(0)
    by_class = [random.permutation(np.flatnonzero(y == code))[:most] for code in range(len(counts))]
    rows = np.sort(np.concatenate(by_class))
    return rows, weights[rows] * np.maximum(counts / most, 1)[y[rows]]


def next_period_margin(by_period: np.ndarray, risk: float) -> np.ndarray:
    """Return how far the next period's figure may lie from the mean of these, on one side."""
    count = len(by_period)
    return stdtrit(count - 1, 1 - risk) * by_period.std(axis=0, ddof=1) * np.sqrt(1 + 1 / count)


def kish_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


@dataclass(frozen=True)
class Scored:
    """`rows` are places in the table. Once binned, `design_effect` stands in for groups.

    `ranks` order the rows where only a calibration was cross-fitted, which would blur that order.
    """

    logits: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    first_event: int
    groups: np.ndarray | None = None
    prevalence: float | None = None
    design_effect: float = 1.0
    rows: np.ndarray | None = None
    periods: np.ndarray | None = None
    ranks: np.ndarray | None = None

    @cached_property
    def probabilities(self) -> np.ndarray:
        return probabilities_of(self.logits)

    @cached_property
    def is_event(self) -> np.ndarray:
        return self.y >= self.first_event

    @cached_property
    def event_probability(self) -> np.ndarray:
        return self.probabilities[:, self.first_event :].sum(axis=1)

    @property
    def ranking(self) -> np.ndarray:
        return self.event_probability if self.ranks is None else self.ranks

    @property
    def shares(self) -> np.ndarray:
        return class_shares(self.y, self.weights, self.logits.shape[1] + 1)

    def take(self, rows: np.ndarray) -> "Scored":
        names = ("logits", "y", "weights", "groups", "rows", "periods", "ranks")
        by_row = {name: x[rows] for name in names if (x := getattr(self, name)) is not None}
        return replace(self, **by_row)

    def by_period(self) -> list[np.ndarray]:
        """Return the rows of each period that has both outcomes, if there are several such."""
        periods = (
            [] if self.periods is None else [self.periods == n for n in np.unique(self.periods)]
        )
        found = [np.flatnonzero(rows) for rows in periods if 0 < self.is_event[rows].mean() < 1]
        return found if len(found) > 1 else []

    def subgroup(self, rows: np.ndarray) -> "Scored":
        """Return some rows as a population of their own, with its own event rate."""
        part = self.take(rows)
        return replace(
            part, weights=part.weights / part.weights.mean(), prevalence=None, periods=None
        )

    def reweighted(self, prevalence: float | None) -> "Scored":
        """Weight the rows so that events make up `prevalence` of them."""
        if prevalence is None:
            return self
        factors = np.exp(prior_shift(self.shares, self.first_event, prevalence))
        weights = self.weights * factors[self.y]
        return replace(self, weights=weights / weights.mean(), prevalence=prevalence)

    def moved(self, shares: np.ndarray, prevalence: float | None) -> "Scored":
        """Carry scores that were calibrated at `shares` to a population at `prevalence`."""
        shift = prior_shift(shares, self.first_event, prevalence)[1:]
        return replace(self, logits=self.logits + shift).reweighted(prevalence)

    def effective_size(self, rows: np.ndarray) -> float:
        """Return how many independent, equally weighted rows would be as informative."""
        weights = self.weights[rows]
        size = kish_size(weights) / self.design_effect
        if self.groups is None:
            return size
        # A patient's rows count for less the more alike their scores are.
        ranks = np.unique(self.event_probability[rows], return_inverse=True)[1]
        residuals = weights * (ranks - np.average(ranks, weights=weights))
        clustered = (np.bincount(self.groups[rows], residuals) ** 2).sum()
        return size / max(1.0, clustered / max((residuals**2).sum(), 1e-12))

    @property
    def dependence(self) -> float:
        """How many of these events are as informative as one independent event."""
        return float(self.is_event.sum() / self.effective_size(self.is_event))

    @cached_property
    def binned(self) -> "Binned":
        width = FINEST_BIN
        while True:
            bins = self.y + (0 if self.periods is None else self.periods * (self.y.max() + 1))
            for column in np.floor(self.logits / width).astype(np.int64).T:
                key = bins * (np.ptp(column) + 1) + column - column.min()
                _, first, bins = np.unique(key, return_index=True, return_inverse=True)
            if len(first) <= _MAX_BINS * (1 if self.periods is None else 4):
                break
            width *= 2
        counts = np.bincount(bins)
        centres = np.column_stack([np.bincount(bins, column) / counts for column in self.logits.T])
        weights = np.bincount(bins, self.weights) / counts
        return Binned(
            centres.round(2),
            self.y[first],
            counts,
            weights,
            self.first_event,
            self.dependence,
            None if self.periods is None else self.periods[first],
        )


@dataclass(frozen=True)
class Binned:
    """Counts of scores by class: enough to judge new costs, and safe to ship in a model file."""

    logits: np.ndarray
    y: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    first_event: int
    design_effect: float
    periods: np.ndarray | None

    def expand(self) -> Scored:
        logits, y, weights = (
            np.repeat(values, self.counts, axis=0) for values in (self.logits, self.y, self.weights)
        )
        periods = None if self.periods is None else np.repeat(self.periods, self.counts)
        return Scored(
            logits, y, weights, self.first_event, design_effect=self.design_effect, periods=periods
        )
