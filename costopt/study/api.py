"""`search`: the steps of a search, in order."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

# Imported before the workers are forked, so that none of them spends its first trial on it.
import lightgbm  # noqa: F401
import numpy as np
import optuna
import sklearn.linear_model  # noqa: F401

from costopt.models.archive import library_versions
from costopt.models.facts import plain
from costopt.reports.words import data_check
from costopt.study.budget import Budget
from costopt.study.dispatch import open_workers
from costopt.study.loop import Loop
from costopt.study.outputs import Outputs
from costopt.study.problem import Problem, prepare
from costopt.study.progress import Progress
from costopt.study.proposals import Proposer
from costopt.study.result import SearchResult
from costopt.study.run_folder import STUDY_NAME, RunFolder, quiet_optuna
from costopt.study.space import Space, as_space
from costopt.study.summary import describe_data
from costopt.study.trial import TrialJob
from costopt.study.workers import worker_count
from costopt.tables.rows import Table


def search(
    X: Any,
    y: Any,
    cost_matrix: Any = None,
    *,
    positive: Any = None,
    space: str | os.PathLike[str] | Space = "default",
    time_budget: float | str | None = None,
    n_trials: int | None = None,
    trial_timeout: float | str | None = None,
    cv: Any = 5,
    groups: Any = None,
    timestamps: Any = None,
    gap: Any = None,
    sample_weight: Any = None,
    drop: Iterable[Any] = (),
    keep: Iterable[Any] = (),
    prevalence: float | None = None,
    blend: bool = True,
    n_jobs: int = -1,
    ray: str | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    random_state: int | None = 0,
    verbose: bool = True,
) -> SearchResult:
    """Search resamplers, training cost ratios, losses, classifiers and thresholds together.

    Args:
        X: A DataFrame (pandas or Polars) or an array, with a row for each case.
        y: The labels.
        cost_matrix: `Costs`, or a matrix with actual classes in rows and predictions in columns.
            With None, a miss costs the imbalance ratio and a false alarm 1.
        positive: The event's label, unless the labels say it (0/1, yes/no and the like).
        space: A preset's name, a TOML file or a `Space`.
        time_budget: Wall clock, summed over resumes: seconds, "30m" or "8h".
        n_trials: With neither budget, the search ends when gains cease, within a minute.
        trial_timeout: When a trial counts as hung. The default grows with the data.
        cv: A number of folds or a scikit-learn splitter.
        groups: A column name or a value per row. A group stays on one side of every split.
        timestamps: A column name or a value per row. Validation then runs forward in time.
        gap: How late labels arrive, such as "30d".
        sample_weight: A column name or a relative weight per row.
        drop: Columns to leave out.
        keep: Columns to use although they look like identifiers.
        prevalence: The event rate where the model will be used, if it differs from y's.
        blend: With False, the model is the best single pipeline.
        n_jobs: Local workers, each with one thread.
        ray: "local", "auto" or a cluster's address.
        run_dir: Keep the run in this folder, and resume it if it exists.
        random_state: The seed. With `n_trials` and one worker it fixes the result.
        verbose: Show the data check and progress on standard error.
    """
    budget = Budget.read(time_budget, n_trials, trial_timeout)
    prepared = prepare(
        X,
        y,
        cost_matrix,
        positive=positive,
        cv=cv,
        groups=groups,
        timestamps=timestamps,
        gap=gap,
        sample_weight=sample_weight,
        drop=drop,
        keep=keep,
        prevalence=prevalence,
        random_state=random_state,
    )
    return run_search(*prepared, budget, space, blend, n_jobs, ray, run_dir, verbose)


def run_search(
    problem: Problem,
    matrix: np.ndarray,
    table: Table,
    budget: Budget,
    space: Any,
    blend: bool,
    n_jobs: int,
    ray: str | None,
    run_dir: str | os.PathLike[str] | None,
    verbose: bool,
) -> SearchResult:
    space, seed = as_space(space), problem.seed
    space.check_savable()
    worker_count(n_jobs)
    settings = {
        "space_name": space.name,
        "is_preset": space.is_preset,
        "space": space.description(),
        "blend": bool(blend) and space.settings["blend"],
        "versions": library_versions(),
    }
    folder = None if run_dir is None else RunFolder(run_dir)
    progress = Progress(verbose)
    with ExitStack() as stack:
        stack.enter_context(quiet_optuna())
        stack.callback(progress.close)
        if folder:
            stack.enter_context(folder.driving())
            problem, settings = folder.begin(problem, settings)
            space.settings, study = settings["space"], folder.open_study()
            pool = folder.pool(study.get_trials(deepcopy=False), None if space.own else ())
            budget.spent = folder.progress()["elapsed"]
        else:
            study, pool = optuna.create_study(study_name=STUDY_NAME), []
        progress.say(data_check(plain(describe_data(problem))))
        loop = Loop(Proposer(space, problem, study, seed), pool, budget, folder, progress)
        outputs = folder and Outputs(folder)

        def state(ended_by: str | None) -> dict[str, Any]:
            total = None if budget.total == np.inf else budget.total
            limits = {"time_budget": total, "n_trials": budget.trials}
            return limits | {"elapsed": budget.elapsed, "ended_by": ended_by}

        def result(ended_by: str | None = None) -> SearchResult:
            trials = study.get_trials(deepcopy=False)
            return SearchResult(problem, loop.pool, trials, settings | state(ended_by), table)

        def checkpoint() -> None:
            if outputs:
                outputs.checkpoint(state(None), [kept.number for kept in loop.pool], result)

        job = TrialJob(problem, space.fitter(problem.dataset(matrix), seed), space.unavailable())
        with open_workers(job, n_jobs, ray) as workers:
            ended_by = loop.run(workers, checkpoint)
            finished = result(ended_by)
        if outputs:
            outputs.finish(finished)
            outputs.folder.note_progress(state(ended_by))
        return finished
