"""`search`: the steps of a search, in order."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack

# Imported before the workers are forked, so that none of them spends its first trial on it.
import lightgbm  # noqa: F401
import sklearn.linear_model  # noqa: F401

from costopt.columns.table import TableLike
from costopt.decisions.costs import CostMatrix
from costopt.decisions.labels import as_list
from costopt.errors import InputError
from costopt.hints import Duration, FilePath, Missing, Names, PerRow, Positive
from costopt.learners.inputs import Dataset
from costopt.models.summary import describe_data
from costopt.reports.words import data_check
from costopt.runs.folder import RunFolder
from costopt.runs.outputs import Outputs
from costopt.storage.archive import library_versions
from costopt.tuning.budget import Budget
from costopt.tuning.history import new_study, quiet_optuna
from costopt.tuning.loop import Callback, Loop
from costopt.tuning.proposals import Proposer
from costopt.tuning.result import RunSettings, SearchResult
from costopt.tuning.signals import stopping_on_signals
from costopt.tuning.space import Space, as_space
from costopt.tuning.trial import TrialJob
from costopt.validation.folds import Splitter
from costopt.validation.preparing import prepare
from costopt.validation.problem import DataOptions
from costopt.workers.dispatch import Compute
from costopt.workers.progress import Progress


def search(
    X: TableLike,
    y: PerRow,
    cost_matrix: CostMatrix = None,
    *,
    positive: Positive = None,
    space: FilePath | Space = "default",
    time_budget: Duration | None = None,
    n_trials: int | None = None,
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
    text: Names = (),
    monotone: Mapping[str, int] | None = None,
    against: PerRow | None = None,
    prevalence: float | None = None,
    blend: bool = True,
    n_jobs: int = -1,
    ray: str | None = None,
    run_dir: FilePath | None = None,
    random_state: int | None = 0,
    verbose: bool = True,
    callbacks: Iterable[Callback] | None = None,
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
        keep: Columns to use whatever the data check thinks of them.
        decimal: "." or ",", where numbers that are text leave it in doubt.
        date_order: "dmy" or "mdy", where dates that are text leave it in doubt.
        missing: Words or numbers that mean 'missing'.
        text: Columns to read as free text, beside those that evidently are.
        monotone: By column, 1 if the probability may only rise with it, and -1 if only fall.
        against: A score or a 0/1 rule in use, as a column or a value per row, to compare with.
        prevalence: The event rate where the model will be used, if it differs from y's.
        blend: With False, the model is the best single pipeline.
        n_jobs: Workers, each with one thread. On a cluster, -1 takes every CPU.
        ray: "local", "auto" or a cluster's address.
        run_dir: Keep the run in this folder, and resume it if it exists.
        random_state: The seed. With `n_trials` and one worker it fixes the result.
        verbose: Show the data check and progress on standard error.
        callbacks: Called with the study and each finished trial. They may call `study.stop()`.

    >>> result = costopt.search(X, y, costopt.Costs(fn=10, fp=1), n_trials=2)
    >>> decisions = result.best.predict(X_new)
    """
    options, budget = DataOptions.among(locals()), Budget.read(time_budget, n_trials, trial_timeout)
    compute = Compute(n_jobs, ray, verbose)
    return run_search(X, y, cost_matrix, options, budget, space, blend, compute, run_dir, callbacks)


def run_search(
    X: TableLike,
    y: PerRow,
    cost_matrix: CostMatrix,
    options: DataOptions,
    budget: Budget,
    space: Space | FilePath,
    blend: bool,
    compute: Compute,
    run_dir: FilePath | None,
    callbacks: Iterable[Callback] | None,
) -> SearchResult:
    if not all(map(callable, callbacks := as_list(callbacks))):
        raise InputError("callbacks must be a list of functions that take a study and a trial.")
    folder, progress = None if run_dir is None else RunFolder(run_dir), Progress(compute.verbose)
    problem, features, table = prepare(
        X, y, cost_matrix, options, folder.begun() if folder else None
    )
    space, seed = as_space(space), problem.seed
    space.check_savable()
    blend = bool(blend) and space.settings["blend"]
    settings = RunSettings(space.name, space.description(), blend, library_versions())
    with ExitStack() as stack:
        stack.enter_context(quiet_optuna())
        stack.callback(progress.close)
        if folder:
            stack.enter_context(folder.driving())
            problem, settings = folder.begin(problem, settings)
            space.settings, study = settings.space, folder.open_study()
            pool = folder.pool(study.get_trials(deepcopy=False), None if space.own else ())
            budget.spent = folder.progress().elapsed
            folder.note_progress(budget.so_far())
        else:
            study, pool = new_study(), []
        progress.say(data_check(describe_data(problem)))

        def result() -> SearchResult:
            trials = study.get_trials(deepcopy=False)
            return SearchResult(problem, loop.pool, trials, settings, budget.so_far(), table)

        outputs = Outputs(folder, result) if folder else None
        fitter = space.fitter(Dataset.of(problem, features), seed)
        proposer = Proposer(space, problem, study, seed, fitter.promises)
        loop: Loop = Loop(proposer, pool, budget, outputs, progress, callbacks)
        job = TrialJob(problem, fitter, space.unavailable())
        with compute.workers(job, loop.time_left) as workers:
            # The result is written under the same shelter as the trials.
            stack.enter_context(stopping_on_signals(loop.interrupt))
            budget.ended_by = loop.run(workers)
            finished = result()
        if folder and outputs:
            outputs.finish(finished)
            folder.note_progress(budget.so_far())
        return finished
