"""What is written on Optuna's trials, and the tables made from it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from costopt.decisions.front import undominated
from costopt.learners.candidate import family_of
from costopt.reports.facts import Treatment
from costopt.views.registry import PLAIN

STUDY_NAME = "costopt"
FIGURES = ["threshold", "sensitivity", "specificity", "expected_cost"]
_LEADING = ["state", "resampler", "classifier", "loss", "training_cost_ratio", "view"]
_TREATMENTS = {
    "resampling": lambda recipe: recipe["resampler"] != "none",
    "weighting": lambda recipe: recipe["loss"] == "weighted",
    "focal loss": lambda recipe: recipe["loss"] == "focal",
}


@contextmanager
def quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


def new_study(storage: optuna.storages.BaseStorage | None = None) -> optuna.Study:
    with quiet_optuna():
        return optuna.create_study(study_name=STUDY_NAME, storage=storage)


def was_stopped(trial: FrozenTrial) -> bool:
    """Return whether a trial was stopped unfinished. If it was an opening one, it runs again."""
    return trial.user_attrs.get("cause") == "stopped"


def counts_toward_budget(trial: FrozenTrial) -> bool:
    return trial.state.is_finished() and not was_stopped(trial)


def failures_by_cause(trials: list[FrozenTrial]) -> dict[str, int]:
    return dict(Counter(t.user_attrs["cause"] for t in trials if "cause" in t.user_attrs))


def trial_table(trials: list[FrozenTrial]) -> pd.DataFrame:
    rows, outcomes = [], []
    for trial in trials:
        notes = trial.user_attrs if trial.state.is_finished() else {}
        recipe = dict(trial.user_attrs.get("recipe", {}))
        parameters = recipe.pop("parameters", {})
        complete = trial.state == TrialState.COMPLETE
        recipe["training_cost_ratio"] = notes.get(
            "training_cost_ratio", recipe.get("training_cost_ratio")
        )
        recipe["focal_alpha"] = notes.get("focal_alpha")
        taken = {*_LEADING, *FIGURES, "objective", "seconds", "reason", "traceback", "on_front"}
        parameters = {f"parameter.{k}" if k in taken else k: v for k, v in parameters.items()}
        rows.append({"state": trial.state.name, "view": PLAIN, **recipe, **parameters})
        outcomes.append(
            {name: notes.get(name) if complete else None for name in FIGURES}
            | {"objective": trial.value}
            | {name: notes.get(name) for name in ("seconds", "reason", "traceback")}
        )
    index = pd.Index([trial.number for trial in trials], name="trial")
    table, results = pd.DataFrame(rows, index), pd.DataFrame(outcomes, index)
    results = results.astype(dict.fromkeys([*FIGURES, "objective", "seconds"], float))
    done = results["expected_cost"].notna()
    results.insert(len(FIGURES), "on_front", False)
    results.loc[done, "on_front"] = undominated(results[done])
    table = table.reindex(columns=[*_LEADING, *table.columns.difference(_LEADING, sort=False)])
    numbers = table.columns.intersection(["training_cost_ratio", "focal_gamma", "focal_alpha"])
    return table.astype(dict.fromkeys(numbers, float)).join(results)


def treatment_effects(trials: list[FrozenTrial]) -> list[Treatment]:
    """Compare the best trial with each treatment to the best of its classifier with none."""
    done = sorted((t for t in trials if t.state == TrialState.COMPLETE), key=lambda t: t.values)
    notes = [trial.user_attrs for trial in done]
    untreated = [n for n in notes if not any(used(n["recipe"]) for used in _TREATMENTS.values())]
    effects = []
    for name, used in _TREATMENTS.items():
        treated = [note for note in notes if used(note["recipe"])]
        pairs = (
            (mine, other)
            for mine in treated
            for other in untreated
            if family_of(mine["recipe"]) == family_of(other["recipe"])
        )
        effect = Treatment(treatment=name, trials=len(treated), change=None, verdict="not compared")
        if pair := next(pairs, None):
            mine, other = (np.array(note["fold_losses"]) for note in pair)
            changes = (mine - other) / other.mean()
            # Three standard errors: there are few folds, and each side is the best of several.
            clear = len(changes) > 1 and abs(changes.mean()) > 3 * pd.Series(changes).sem()
            verdict = "helped" if changes.mean() < 0 else "hurt"
            effect["change"] = float(changes.mean())
            effect["verdict"] = verdict if clear else "no clear effect"
        effects.append(effect)
    return effects
