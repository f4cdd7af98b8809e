"""Splits that match how the data arose: by row, by patient, or forward in time."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from costopt.decisions.labels import Classes
from costopt.errors import InputError
from costopt.validation.timeline import Timeline

Split = tuple[np.ndarray, np.ndarray]
# A number of folds, a scikit-learn splitter, or pairs of training and validation rows.
Splitter: TypeAlias = Any
_FEWEST_PERIODS = 4


def _among(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    marks = np.zeros(max(codes.max(initial=0), others.max(initial=0)) + 1, dtype=bool)
    marks[others] = True
    return marks[codes]


@dataclass(frozen=True)
class Folds:
    """Training and validation rows by fold. `forward` means that validation rows come later.

    `order` then ranks the rows in time.
    """

    splits: list[Split]
    forward: bool = False
    order: np.ndarray | None = None

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that some fold validates on. Out-of-fold scores are kept in this order."""
        return np.flatnonzero(np.bincount(np.concatenate([held for _, held in self.splits])))

    @cached_property
    def blocks(self) -> list[Split]:
        """Splits of the scored rows, as positions among them, for redoing any later choice.

        A block learns only from rows that its fold trained on, so groups, time order and the
        gap all carry over. The first forward fold has no such rows and is never reported.
        """
        blocks, done = [], np.zeros(len(self.scored), dtype=bool)
        for train, test in self.splits:
            fitted = np.flatnonzero(_among(self.scored, train))
            if self.order is not None and len(fitted) < 0.2 * len(test):
                # A gap can be too long for that. A calibration of a few numbers then ignores it.
                fitted = np.flatnonzero(self.order[self.scored] < self.order[test].min())
            held = np.flatnonzero(_among(self.scored, test) & ~done)
            if len(fitted) and len(held):
                done[held] = True
                blocks.append((fitted.astype(np.int32), held.astype(np.int32)))
        return blocks

    @cached_property
    def reported(self) -> np.ndarray:
        """Positions, among the scored rows, of those that reported figures rest on."""
        return np.sort(np.concatenate([held for _, held in self.blocks]))

    def periods(self, rows: np.ndarray, is_event: np.ndarray) -> np.ndarray | None:
        """Cut rows into successive periods with equal events, if the folds run forward."""
        if self.order is None:
            return None
        return equal_periods(self.order[rows], is_event, len(self.blocks))

    @cached_property
    def stopping_folds(self) -> list[list[int]]:
        """For each fold, the folds whose validation rows may tell it when to stop training."""
        return [
            [j for j, (_, held) in enumerate(self.splits) if _among(held, train).mean() > 0.5]
            or list(range(i if self.forward else 0))
            or [i]
            for i, (train, _) in enumerate(self.splits)
        ]


def equal_periods(times: np.ndarray, is_event: np.ndarray, count: int = 0) -> np.ndarray:
    count = max(count, _FEWEST_PERIODS)
    starts = np.quantile(times[is_event], np.arange(1, count) / count, method="higher")
    return np.searchsorted(np.unique(starts), times, side="right")


def make_folds(
    cv: Splitter,
    y: np.ndarray,
    classes: Classes,
    weights: np.ndarray,
    groups: np.ndarray | None,
    timeline: Timeline | None,
    seed: int,
    found_groups: bool = False,
) -> Folds:
    """A user's own splits know nothing of `found_groups`, so those are taken out of training."""
    if isinstance(cv, Integral):
        _check_counts(int(cv), y, classes, groups)
        if timeline is not None:
            splits = _forward_splits(int(cv), y >= classes.first_event, timeline, groups)
        else:
            splits = stratified_splits(int(cv), y, groups, seed)
    else:
        splits = _user_splits(cv, y, None if found_groups else groups)
        if found_groups and groups is not None:
            splits = [
                (train[~np.isin(groups[train], groups[held])], held) for train, held in splits
            ]
    _check_splits(splits, y, classes, weights, groups, timeline)
    forward = timeline is not None or all(train.max() < held.min() for train, held in splits)
    order = np.unique(timeline.times, return_inverse=True)[1] if timeline else np.arange(len(y))
    folds = Folds(
        [(a.astype(np.int32), b.astype(np.int32)) for a, b in splits],
        forward,
        order.astype(np.int32) if forward else None,
    )
    if not folds.blocks or any(np.ptp(y[folds.scored[rows]]) == 0 for rows, _ in folds.blocks):
        raise InputError(
            "No rows are left to check calibration on: that takes two folds or more, the later "
            "ones training on both classes of rows that an earlier one validated. Use a cv with "
            "more splits, or a shorter gap."
        )
    return folds


def stratified_splits(
    count: int, y: np.ndarray, groups: np.ndarray | None, seed: int
) -> list[Split]:
    if groups is None:
        # Imported late: opening a run or a model need not wait for scikit-learn.
        from sklearn.model_selection import StratifiedKFold

        return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(y, y))
    # Dealing sorted groups to and fro balances the folds as StratifiedGroupKFold does, without
    # its Python loop over every group.
    shuffled = np.random.default_rng(seed).permutation(groups.max() + 1)
    by_class = [np.bincount(groups, y == code) for code in np.argsort(-np.bincount(y))]
    turns = np.argsort(np.lexsort([shuffled, *by_class])[::-1]) % (2 * count)
    fold = np.minimum(turns, 2 * count - 1 - turns)[groups]
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)]


def dealt_splits(y: np.ndarray, groups: np.ndarray | None, count: int = 5) -> list[Split]:
    """Return quick stratified folds, for cross-fitting a calibration."""
    if groups is not None:
        splits = stratified_splits(count, y, np.unique(groups, return_inverse=True)[1], 0)
        if any(np.ptp(y[train]) == 0 for train, held in splits if len(held)):
            raise InputError("The events lie in too few groups to hold any out. Add more groups.")
        return [split for split in splits if len(split[1])]
    fold, random = np.empty(len(y), np.int8), np.random.default_rng(0)
    for code in range(y.max() + 1):
        rows = np.flatnonzero(y == code)
        fold[rows] = random.permutation(np.resize(np.arange(count, dtype=np.int8), len(rows)))
    return [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in range(count)]


def _forward_splits(
    count: int, is_event: np.ndarray, timeline: Timeline, groups: np.ndarray | None
) -> list[Split]:
    times = timeline.times
    rarer = is_event if is_event.mean() <= 0.5 else ~is_event
    starts = np.quantile(times[rarer], np.arange(1, count + 1) / (count + 1), method="higher")
    earliest = np.quantile(times[rarer], min(0.1, 1 / (count + 1)), method="higher") + timeline.gap
    if starts[0] <= earliest and len(later := times[rarer & (times > earliest)]) and timeline.gap:
        # The gap eats the first periods, so fewer share what is left.
        count = int(np.clip(len(later) * (count + 1) // rarer.sum(), 2, count))
        starts = np.quantile(later, np.arange(count) / count, method="higher")
    starts = np.unique(starts[starts > times.min()])
    splits = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=False):
        train, held = times + timeline.gap < start, (times >= start) & (times < end)
        if groups is not None:
            train &= ~np.isin(groups, groups[held])
        splits.append((np.flatnonzero(train), np.flatnonzero(held)))
    return splits


def _user_splits(cv: Splitter, y: np.ndarray, groups: np.ndarray | None) -> list[Split]:
    try:
        pairs = cv.split(y[:, None], y, groups) if hasattr(cv, "get_n_splits") else cv
        rows = np.arange(len(y))
        return [(rows[train], rows[held]) for train, held in pairs]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            "cv must be a number of folds, a scikit-learn splitter, or pairs of training and "
            f"validation rows. It could not split this data: {error}"
        ) from None


def _check_counts(count: int, y: np.ndarray, classes: Classes, groups: np.ndarray | None) -> None:
    if count < 2:
        raise InputError(f"cv is {count}, but cross-validation takes at least 2 folds.")
    for code, label in enumerate(classes.labels):
        found = int((y == code).sum()) if groups is None else len(np.unique(groups[y == code]))
        if found < count:
            fewer = f", or use cv={found} (--cv)" if found >= 2 else ""
            raise InputError(
                f"Too few events to split: class {label!r} has {found} "
                f"{'rows' if groups is None else 'groups'}, and each of {count} folds needs one. "
                f"Add more of that class{fewer}."
            )


def _check_splits(
    splits: list[Split],
    y: np.ndarray,
    classes: Classes,
    weights: np.ndarray,
    groups: np.ndarray | None,
    timeline: Timeline | None,
) -> None:
    if len(splits) < 2:
        raise InputError(
            "The data splits into fewer than two folds. Use a cv with more splits, "
            "or timestamps with more distinct values."
        )
    units = np.arange(len(y)) if groups is None else groups
    for number, (train, held) in enumerate(splits, 1):
        for part, rows in (("training", train), ("validation", held)):
            totals = np.bincount(y[rows], weights[rows], len(classes))
            if not totals.all():
                absent = classes.labels[totals.argmin()]
                raise InputError(
                    f"The {part} rows of fold {number} hold no {absent!r}, "
                    "and every fold needs each class. Use fewer folds with cv= (--cv)"
                    f"{', a shorter gap' if timeline and timeline.gap else ''} or more data."
                )
        if _among(units[held], units[train]).any():
            raise InputError(
                f"Fold {number} has the same {'rows' if groups is None else 'groups'} in training "
                "and validation. Pass a number as cv, or a splitter such as StratifiedGroupKFold."
            )
        if timeline and timeline.times[train].max() + timeline.gap > timeline.times[held].min():
            raise InputError(
                f"Fold {number} trains on rows that are not earlier than its validation rows. "
                "With timestamps, pass a number as cv or a splitter that runs forward in time."
            )
