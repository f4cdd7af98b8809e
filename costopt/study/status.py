"""How far a run is, read from its folder while it runs or afterwards."""

import os
import time
from typing import Any

from optuna.trial import TrialState

from costopt.study.records import counts_toward_budget, failures_by_cause
from costopt.study.run_folder import RunFolder


def run_status(run_dir: str | os.PathLike[str]) -> dict[str, Any]:
    folder = RunFolder(run_dir)
    folder.manifest()
    trials, progress, live = folder.trials(), folder.progress(), folder.is_live()
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    history: list[dict[str, Any]] = []
    for trial in sorted(complete, key=lambda trial: trial.user_attrs["elapsed"]):
        # The leader is chosen by the sampler's loss: the lowest cost so far would flatter.
        if not history or trial.value < history[-1]["objective"]:
            figures = {key: trial.user_attrs[key] for key in ("elapsed", "expected_cost")}
            history.append({"trial": trial.number, "objective": trial.value} | figures)
    elapsed = progress["elapsed"] + (
        time.time() - progress.get("written", time.time()) if live else 0
    )
    finished, estimates = sum(map(counts_toward_budget, trials)), []
    if progress["time_budget"]:
        estimates.append(progress["time_budget"] - elapsed)
    if progress["n_trials"] and finished:
        estimates.append((progress["n_trials"] - finished) * elapsed / finished)
    ended = not live and progress["ended_by"] not in (None, "interrupted")
    return {
        "state": "running" if live else "finished" if ended else "interrupted",
        "ended_by": None if live else progress["ended_by"],
        "trials": len(trials),
        "complete": len(complete),
        "running": sum(trial.state == TrialState.RUNNING for trial in trials) if live else 0,
        "failures": failures_by_cause(trials),
        "elapsed": elapsed,
        "time_left": 0.0 if ended else max(0.0, min(estimates)) if estimates else None,
        "best_over_time": history,
    }
