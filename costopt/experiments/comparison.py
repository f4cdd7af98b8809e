"""The resampler by classifier study: every pair at library defaults, resampled inside the folds."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from costopt.columns.table import TableLike
from costopt.decisions.costs import CostMatrix
from costopt.decisions.rule import probabilities_of
from costopt.errors import InputError, Unworkable, listing
from costopt.hints import Duration, FilePath, Missing, Names, PerRow, Plain, Positive
from costopt.learners.candidate import Candidate
from costopt.learners.fitting import Fitter
from costopt.learners.inputs import Dataset
from costopt.metrics.performance import default_threshold_figures
from costopt.reports.words import comparison_text
from costopt.tuning.budget import read_seconds
from costopt.tuning.history import FIGURES
from costopt.tuning.space import Space, as_space, check_names
from costopt.tuning.trial import judge, out_of_fold
from costopt.validation.folds import Splitter
from costopt.validation.preparing import prepare
from costopt.validation.problem import DataOptions, Problem
from costopt.workers.base import Failure, attempt
from costopt.workers.dispatch import Compute

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AT_HALF = ["accuracy", "f1", "f1_weighted", "auroc", "mean"]
_KEYS = ["dataset", "resampler", "classifier"]
_SECONDS_PER_FOLD = 900.0


@dataclass(frozen=True, repr=False)
class Comparison:
    """`table` has a row for each dataset, resampler and classifier; `folds` one for each fold.

    `mean` is that of accuracy, `f1_weighted` and AUROC at threshold 0.5. The threshold, the rates
    and the costs are those of each pair's own cheapest threshold. `reason` explains a failure.
    """

    table: pd.DataFrame
    folds: pd.DataFrame
    class_counts: pd.DataFrame

    @cached_property
    def rankings(self) -> dict[str, pd.DataFrame]:
        """Mean figures by 'resampler' and by 'classifier', best `mean` first."""
        rankings = {}
        for factor in ("resampler", "classifier"):
            grouped = self.table.groupby(factor)
            ranking = grouped[[*_AT_HALF, "expected_cost", "relative_cost"]].mean()
            ranking["pairs"] = grouped["mean"].count()
            ranking["rank"] = ranking["mean"].rank(ascending=False, method="min")
            ranking["cost_rank"] = ranking["relative_cost"].rank(method="min")
            rankings[factor] = ranking.sort_values("rank")
        return rankings

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Whether resamplers, and classifiers, differ. Pairs share rows, so p is only a guide."""
        rows = []
        for factor in ("resampler", "classifier"):
            for metric in ("mean", "relative_cost"):
                done = self.table.dropna(subset=metric)
                samples = [values for _, values in done.groupby(factor)[metric]]
                testable = 1 < len(samples) < len(done) and done[metric].nunique() > 1
                for name, test in (("anova", stats.f_oneway), ("kruskal_wallis", stats.kruskal)):
                    with warnings.catch_warnings(action="ignore"):
                        outcome = test(*samples) if testable else (np.nan, np.nan)
                    rows.append((factor, metric, name, *outcome))
        return pd.DataFrame(rows, columns=["factor", "metric", "test", "statistic", "p_value"])

    def plot(self, metric: str = "mean") -> "Figure":
        """Return a heat map of one column of `table`, averaged over the datasets.

        Args:
            metric: A numeric column of `table`.

        >>> comparison = compare(X, y, resamplers=["none"], classifiers=["logistic"])
        >>> figure = comparison.plot("relative_cost")
        """
        from costopt.reports.study_plots import heat_map

        check_names([metric], self.table.select_dtypes("number").columns, "metric")
        return heat_map(self.table, metric)

    def __repr__(self) -> str:
        return comparison_text(self.table, self.rankings, self.tests)


@dataclass(frozen=True)
class _Job:
    """A task is one resampler on one fold, so that its rows are made once for all classifiers."""

    fitters: dict[str, Fitter]
    unavailable: dict[str, str]
    seconds: float

    def __call__(
        self, task: tuple[str, str, int, list[str]]
    ) -> tuple[np.ndarray, list[np.ndarray | Failure]]:
        dataset, resampler, number, classifiers = task
        fitter = self.fitters[dataset]
        rows, features = len(fitter.data.y), len(fitter.data.levels)
        if fitter.resamplers[resampler].seconds(rows, features) > self.seconds:
            raise Unworkable("the data is too large for this resampler")
        counts = np.bincount(fitter.fold(Candidate("", resampler=resampler), number).train.y)

        def score(classifier: str) -> np.ndarray:
            if classifier in self.unavailable:
                raise Unworkable(self.unavailable[classifier])
            if fitter.classifiers[classifier].seconds(counts.sum(), features) > self.seconds:
                raise Unworkable("the data is too large for this classifier")
            (predictor,) = fitter.fit(Candidate(classifier, resampler=resampler), [number])
            return fitter.validation_logits(predictor, number)

        return counts, [attempt(score, classifier) for classifier in classifiers]


def compare(
    X: TableLike | Mapping[str, TableLike],
    y: PerRow | Mapping[str, PerRow],
    cost_matrix: CostMatrix | Mapping[str, CostMatrix] = None,
    *,
    positive: Positive = None,
    resamplers: Iterable[str] | None = None,
    classifiers: Iterable[str] | None = None,
    space: Space | FilePath = "full",
    trial_timeout: Duration | None = None,
    cv: Splitter = 5,
    groups: PerRow | None = None,
    timestamps: PerRow | None = None,
    gap: Duration | None = None,
    sample_weight: PerRow | None = None,
    drop: Names = (),
    keep: Names = (),
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Missing = (),
    prevalence: float | None = None,
    n_jobs: int = -1,
    ray: str | None = None,
    random_state: int = 0,
    verbose: bool = True,
) -> Comparison:
    """Cross-validate every resampler with every classifier.

    Args:
        X, y: The rows and their labels. For several datasets, give dicts by name. Any other
            argument about the data may then be such a dict too.
        resamplers, classifiers: Names. By default, all those of `space`.
        cost_matrix, positive, space, trial_timeout, cv, groups, timestamps, gap: As in `search`.
        sample_weight, drop, keep, decimal, date_order, missing, prevalence: Likewise.
        n_jobs, ray, random_state, verbose: Likewise.

    >>> comparison = compare(X, y, resamplers=["none", "smote"], classifiers=["logistic"])
    >>> comparison.table["resampler"].tolist()
    ['none', 'smote']
    """
    arguments = {"X": X, "y": y, "cost_matrix": cost_matrix} | vars(DataOptions.among(locals()))
    space, compute = as_space(space), Compute(n_jobs, ray, verbose)
    resamplers = chosen_names(resamplers, space, "resamplers")
    classifiers = chosen_names(classifiers, space, "classifiers")
    seconds = read_seconds(trial_timeout, "trial_timeout") or _SECONDS_PER_FOLD
    problems, fitters = {}, {}
    for name in X if isinstance(X, Mapping) else ["data"]:
        own = {key: _for_dataset(value, name, key) for key, value in arguments.items()}
        problems[name], matrix, _ = prepare(
            own["X"], own["y"], own["cost_matrix"], DataOptions.among(own)
        )
        fitters[name] = space.fitter(Dataset.of(problems[name], matrix), problems[name].seed)
    tasks = [
        (name, resampler, number, classifiers)
        for name, problem in problems.items()
        for resampler in resamplers
        for number in range(len(problem.folds.splits))
    ]
    job = _Job(fitters, space.unavailable(), max(seconds, _SECONDS_PER_FOLD))
    replies = iter(compute.run_all(job, tasks, seconds * len(classifiers)))
    pairs, folds, counts = [], [], []
    for name, problem in problems.items():
        for resampler in resamplers:
            by_fold = [next(replies) for _ in problem.folds.splits]
            if sizes := [reply[0] for reply in by_fold if not isinstance(reply, Failure)]:
                mean_sizes = zip(problem.classes.labels, np.mean(sizes, axis=0), strict=True)
                counts += [(name, resampler, *size) for size in mean_sizes]
            for position, classifier in enumerate(classifiers):
                logits = [r if isinstance(r, Failure) else r[1][position] for r in by_fold]
                key = dict(zip(_KEYS, (name, resampler, classifier), strict=True))
                pair, rows = _judge_pair(problem, logits)
                pairs.append(key | pair)
                folds += [key | row for row in rows]
    columns = [*_KEYS, *_AT_HALF, *FIGURES, "relative_cost", "reason"]
    return Comparison(
        pd.DataFrame(pairs).reindex(columns=columns),
        pd.DataFrame(folds, columns=[*_KEYS, "fold", *_AT_HALF]),
        pd.DataFrame(counts, columns=["dataset", "resampler", "label", "training_rows"]),
    )


def chosen_names(names: Iterable[str] | None, space: Space, kind: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    chosen = list(dict.fromkeys(space.settings[kind] if names is None else names))
    check_names(chosen, getattr(space, kind), kind)
    return chosen


def _for_dataset(value: object, name: str, argument: str) -> Any:
    if isinstance(value, Mapping) and name not in value:
        raise InputError(
            f"{argument} has no entry for the dataset {name!r}, only {listing(value)}."
        )
    return value[name] if isinstance(value, Mapping) else value


def _judge_pair(
    problem: Problem, replies: list[np.ndarray | Failure]
) -> tuple[dict[str, Plain], list[dict[str, Plain]]]:
    if failure := next((found for found in replies if isinstance(found, Failure)), None):
        return {"reason": failure.reason}, []
    by_fold = [found for found in replies if not isinstance(found, Failure)]
    rows = []
    for number, ((_, held), logits) in enumerate(zip(problem.folds.splits, by_fold, strict=True)):
        figures = default_threshold_figures(
            probabilities_of(logits),
            problem.y[held],
            problem.weights[held],
            problem.classes.first_event,
        )
        figures["mean"] = (figures["accuracy"] + figures["f1_weighted"] + figures["auroc"]) / 3
        rows.append({name: figures[name] for name in _AT_HALF} | {"fold": number})
    _, figures = judge(problem, out_of_fold(problem, by_fold))
    return figures | {name: np.mean([row[name] for row in rows]) for name in _AT_HALF}, rows
