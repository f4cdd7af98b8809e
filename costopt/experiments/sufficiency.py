"""Is there enough data? Logistic regression on subsamples of each event rate and size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from costopt.columns.table import Table, TableLike
from costopt.decisions.costs import Costs
from costopt.decisions.labels import as_list, read_labels
from costopt.decisions.rule import probabilities_of
from costopt.errors import InputError, Unworkable
from costopt.experiments.comparison import chosen_names
from costopt.hints import Missing, Names, PerRow, Plain, Positive
from costopt.learners.candidate import Candidate
from costopt.learners.fitting import Fitter
from costopt.learners.inputs import Dataset
from costopt.metrics.logistic import summed_log_loss
from costopt.metrics.performance import default_threshold_figures
from costopt.tuning.space import Space, as_space
from costopt.validation.folds import Folds, stratified_splits
from costopt.validation.preparing import prepare
from costopt.validation.problem import DataOptions
from costopt.workers.base import Failure, attempt
from costopt.workers.dispatch import Compute

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EVENT_RATES = (0.01, 0.03, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
SIZES = (500, 1000, 1500, 2000, 2500, 3000, 3500, 4000, 4500, 5000)
RESAMPLERS = ("none", "smote", "adasyn", "one_sided_selection", "condensed_nn")
METRICS = ["auroc", "g_mean", "f1", "accuracy", "recall", "precision"]
MOVED = "none, moved threshold"
_LEVEL = 0.01
_LEAST_PER_CLASS = 10
_SECONDS_PER_DRAW = 1800.0
_KEYS = ["study", "event_rate", "rows", "method"]


@dataclass(frozen=True, repr=False)
class Stability:
    """`draws` has a row for each subsample and method; `skipped` names what could not be drawn."""

    draws: pd.DataFrame
    skipped: pd.DataFrame

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each metric's mean and deviation, and the coefficient of variation of AIC and BIC."""
        grouped = self.draws.groupby(_KEYS, sort=False)
        variation = grouped[["aic", "bic"]].std() / grouped[["aic", "bic"]].mean()
        parts = [grouped[METRICS].mean(), grouped[METRICS].std().add_suffix("_sd")]
        return pd.concat(
            [*parts, variation.add_suffix("_cv"), grouped["auroc"].count().rename("draws")], axis=1
        ).reset_index()

    @cached_property
    def levels_off(self) -> dict[str, float | None]:
        """The 'event_rate' and the 'rows' from which untreated AUROC stays level, or None."""
        return {study: self._plateau(study) for study in ("event_rate", "rows")}

    def _curve(self, study: str) -> pd.Series:
        untreated = self.table[(self.table["study"] == study) & (self.table["method"] == "none")]
        return untreated.set_index(study)["auroc"].dropna().sort_index()

    def _plateau(self, study: str) -> float | None:
        """A plateau is three grid points or more, within 0.01 of the last three's mean."""
        curve = self._curve(study)
        if len(curve) < 3:
            return None
        # More data cannot hurt, so any dip is noise.
        rising = isotonic_regression(curve).x
        start = int(np.argmax(rising >= rising[-3:].mean() - _LEVEL))
        return curve.index.tolist()[start] if start <= len(curve) - 3 else None

    @property
    def statement(self) -> str:
        """Where AUROC levels off, in words."""
        lines = []
        for study, noun, form in (
            ("event_rate", "event rate", "{:.0%} events"),
            ("rows", "sample size", "{:,.0f} rows"),
        ):
            curve, start = self._curve(study), self.levels_off[study]
            if len(curve) < 3:
                lines.append(f"The data supplies too few points to judge the {noun}.")
            elif start is None:
                last = form.format(curve.index[-1])
                lines.append(
                    f"AUROC has not yet levelled off at {last}, where it is {curve.iloc[-1]:.3f}."
                )
            else:
                level = curve.loc[start:].mean()
                lines.append(f"AUROC levels off from {form.format(start)}, at about {level:.3f}.")
        lines += [
            f"Skipped {row.rows:,} rows at {row.event_rate:.0%} events: {row.reason}."
            for row in self.skipped.drop_duplicates(["rows", "event_rate"]).itertuples()
        ]
        return "\n".join(lines)

    def plot(self, study: str | None = None) -> "Figure":
        """Return the spread of each metric along the grid.

        Args:
            study: 'event_rate' or 'rows'. By default, both.

        >>> grid = dict(sizes=[300], event_rates=[0.2], rows=300, repeats=2, screen=0)
        >>> figure = stability(X, y, **grid, resamplers=["none"]).plot("rows")
        """
        from costopt.reports.study_plots import spread_plot

        if study not in (None, "event_rate", "rows"):
            raise InputError(f"study is {study!r}. Choose 'event_rate' or 'rows'.")
        return spread_plot(self.draws, [study] if study else ["event_rate", "rows"], METRICS)

    def __repr__(self) -> str:
        return self.statement


@dataclass(frozen=True)
class _Job:
    data: Dataset
    space: Space
    resamplers: list[str]
    screen: int

    def __call__(self, task: tuple[int, int, int]) -> list[dict[str, Plain]]:
        size, events, seed = task
        data, random = self.data, np.random.default_rng(seed)
        rows = np.concatenate(
            [
                random.choice(np.flatnonzero(data.y == code), count, replace=False)
                for code, count in enumerate((size - events, events))
            ]
        )
        y, groups = data.y[rows], None
        if data.groups is not None:
            groups = np.unique(data.groups[rows], return_inverse=True)[1]
        held = np.concatenate([part for _, part in stratified_splits(10, y, groups, seed)[:3]])
        folds = Folds([(np.setdiff1d(np.arange(size), held), held)])
        if any(np.ptp(y[part]) == 0 for part in folds.splits[0]):
            raise Unworkable("a side of the split has one class only")
        draw = replace(
            data, X=data.X[rows], y=y, weights=data.weights[rows], groups=groups, folds=folds
        )
        fitter = self.space.fitter(draw, seed)
        records: list[dict[str, Plain]] = []
        for name in self.resamplers:
            found = attempt(lambda resampler: self._measure(fitter, resampler), name)
            records += (
                [{"method": name, "reason": found.reason}] if isinstance(found, Failure) else found
            )
        return records

    def _measure(self, fitter: Fitter, resampler: str) -> list[dict[str, Plain]]:
        # A penalty this weak only keeps separable samples finite.
        candidate = Candidate("logistic", {"C": 100.0}, resampler, screen=self.screen)
        data, fold = fitter.data, fitter.fold(candidate, 0)
        (predictor,), held = fitter.fit(candidate, [0]), data.folds.splits[0][1]
        inner: Plain = getattr(predictor, "inner", predictor)
        fitted = probabilities_of(inner.logits(fold.train.X))
        deviance = 2 * summed_log_loss(fitted, fold.train.y, fold.train.weights)
        terms = fold.encoder("standard").bounds[-1] + 1 - (fold.levels > 2).sum()
        criteria = {"aic": deviance + 2 * terms, "bic": deviance + np.log(len(fitted)) * terms}
        logits = {resampler: fitter.validation_logits(predictor, 0)}
        if resampler == "none":
            totals = np.bincount(fold.train.y, fold.train.weights)
            logits[MOVED] = logits["none"] + np.log(totals[0] / totals[1])
        return [
            {"method": method}
            | criteria
            | default_threshold_figures(
                probabilities_of(scores), data.y[held], data.weights[held], 1
            )
            for method, scores in logits.items()
        ]


def stability(
    X: TableLike,
    y: PerRow,
    *,
    positive: Positive = None,
    event_rates: Iterable[float] = EVENT_RATES,
    sizes: Iterable[int] = SIZES,
    rows: int = 2000,
    event_rate: float = 0.15,
    repeats: int = 10,
    resamplers: Iterable[str] = RESAMPLERS,
    screen: int = 15,
    groups: PerRow | None = None,
    sample_weight: PerRow | None = None,
    drop: Names = (),
    keep: Names = (),
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Missing = (),
    n_jobs: int = -1,
    ray: str | None = None,
    random_state: int = 0,
    verbose: bool = True,
) -> Stability:
    """Find whether there are enough rows and events, by fitting subsamples along two grids.

    Each subsample is split 70:30, and its training part chooses the variables to keep.

    Args:
        X, y: The rows and their labels, of two classes.
        event_rates, rows: The event rates to draw subsamples at, and the size of those.
        sizes, event_rate: The sizes to draw subsamples at, and the event rate of those.
        repeats: The number of subsamples at each point.
        screen: How many variables a forest picks for the regression; 0 for all.
        resamplers: The names of the treatments to compare.
        positive, groups, sample_weight, drop, keep, decimal, date_order, missing: As in `search`.
        n_jobs, ray, random_state, verbose: Likewise.

    >>> grid = dict(sizes=[300], event_rates=[0.2], rows=300, repeats=2, screen=0)
    >>> verdict = stability(X, y, **grid, resamplers=["none"]).statement
    """
    options, compute = DataOptions.among(locals()), Compute(n_jobs, ray, verbose)
    space = as_space("default")
    methods = list(dict.fromkeys(["none", *chosen_names(resamplers, space, "resamplers")]))
    grid = [("event_rate", rate, rows) for rate in event_rates]
    grid += [("rows", event_rate, size) for size in sizes]
    whole = all(isinstance(n, Integral) and n > 1 for n in (repeats, *(size for *_, size in grid)))
    if not whole or not all(0 < rate < 1 for _, rate, _ in grid):
        raise InputError(
            "Event rates must lie between 0 and 1; sizes and repeats must be 2 or more."
        )
    classes, codes = read_labels(Table(X).per_row(y, "y"), positive)
    drop = [*as_list(drop), *([y] if isinstance(y, str) else [])]
    options = replace(options, positive=None, cv=2, drop=drop)
    problem, matrix, _ = prepare(X, codes >= classes.first_event, Costs(fn=1, fp=1), options)
    seeds, keys, tasks, skipped = np.random.default_rng(random_state), [], [], []
    for point in grid:
        size, events = point[2], round(point[1] * point[2])
        if reason := _shortfall(size - events, events, np.bincount(problem.y)):
            skipped.append((*point, reason))
            continue
        keys += [dict(zip(_KEYS, point, strict=False), repeat=n) for n in range(repeats)]
        tasks += [(size, events, int(seed)) for seed in seeds.integers(2**30, size=repeats)]
    job = _Job(Dataset.of(problem, matrix), space, methods, screen)
    replies = compute.run_all(job, tasks, _SECONDS_PER_DRAW)
    draws = [
        key | record
        for key, reply in zip(keys, replies, strict=True)
        for record in (
            [{"method": "none", "reason": reply.reason}] if isinstance(reply, Failure) else reply
        )
    ]
    numbers = [*METRICS, "aic", "bic"]
    return Stability(
        pd.DataFrame(draws, columns=[*_KEYS, "repeat", *numbers, "reason"]).astype(
            dict.fromkeys(numbers, float)
        ),
        pd.DataFrame(skipped, columns=[*_KEYS[:3], "reason"]),
    )


def _shortfall(others: int, events: int, available: np.ndarray) -> str | None:
    for noun, wanted, have in (
        ("events", events, available[1]),
        ("non-events", others, available[0]),
    ):
        if wanted > have:
            return f"it needs {wanted:,} {noun}, and the data has {have:,}"
        if wanted < _LEAST_PER_CLASS:
            return f"{wanted} {noun} are too few to split"
    return None
