"""Reading a run from its folder, while it runs or afterwards."""

from optuna.trial import TrialState

from costopt.errors import RunError
from costopt.hints import FilePath
from costopt.reports.facts import Status
from costopt.runs.folder import RunFolder
from costopt.storage.foreign import Trusted
from costopt.tuning.budget import CLUSTER_FAULT, INTERRUPTED
from costopt.tuning.history import counts_toward_budget, failures_by_cause
from costopt.tuning.result import SearchResult


def load_run(run_dir: FilePath, trusted: Trusted = ()) -> SearchResult:
    """Open a run folder, finished or not, without its data.

    Args:
        run_dir: The folder that a search was given.
        trusted: The types of your own learners, or their full names, if it holds any.

    >>> _ = costopt.search(X, y, n_trials=1, run_dir="run")
    >>> len(costopt.load_run("run").trials)
    1
    """
    folder = RunFolder(run_dir)
    _, settings = folder.manifest()
    trials = folder.trials()
    pool = folder.pool(trials, trusted)
    if not pool:
        raise RunError(f"No trial has finished in {folder.path} yet. Wait, or resume the search.")
    return SearchResult(folder.problem(), pool, trials, settings, folder.progress())


def run_status(run_dir: FilePath) -> Status:
    folder = RunFolder(run_dir)
    folder.manifest()
    trials, live = folder.trials(), folder.is_live()
    progress = folder.progress(live)
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    history: list[dict[str, float]] = []
    for trial in sorted(complete, key=lambda trial: trial.user_attrs["elapsed"]):
        # The leader is chosen by the sampler's loss: the lowest cost so far would flatter.
        if not history or trial.values[0] < history[-1]["objective"]:
            figures = {key: trial.user_attrs[key] for key in ("elapsed", "expected_cost")}
            history.append({"trial": trial.number, "objective": trial.values[0]} | figures)
    elapsed = progress.elapsed
    finished, estimates = sum(map(counts_toward_budget, trials)), []
    if progress.time_budget:
        estimates.append(progress.time_budget - elapsed)
    if progress.n_trials and finished:
        estimates.append((progress.n_trials - finished) * elapsed / finished)
    ended = not live and progress.ended_by not in (None, INTERRUPTED, CLUSTER_FAULT)
    return {
        "state": "running" if live else "finished" if ended else "interrupted",
        "ended_by": None if live else progress.ended_by,
        "trials": len(trials),
        "complete": len(complete),
        "running": sum(trial.state == TrialState.RUNNING for trial in trials) if live else 0,
        "failures": failures_by_cause(trials),
        "elapsed": elapsed,
        "time_left": 0.0 if ended else max(0.0, min(estimates)) if estimates else None,
        "best_over_time": history,
    }
