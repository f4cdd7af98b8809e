"""The search command."""

from costopt.cli import inputs
from costopt.cli.inputs import Given, emit, protect
from costopt.reports.words import summary_text
from costopt.study.api import run_search
from costopt.study.budget import Budget
from costopt.study.problem import prepare
from costopt.study.run_folder import RunFolder


def search(given: Given) -> None:
    budget = Budget.read(given.time_budget, given.n_trials, given.trial_timeout)
    budget.started = given.started
    if RunFolder(given.out).exists:
        outputs = [given.out / name for name in ("front.csv", "trials.csv")]
        protect(outputs, given.data, given.cost_matrix)
    X, y = inputs.labelled_table(given, given.data, [given.target])
    prepared = prepare(
        X,
        y,
        inputs.costs(given, y.unique()),
        positive=given.positive,
        **inputs.data_arguments(given),
    )
    settings = (given.space, given.blend, given.n_jobs, given.ray, given.out, given.verbose)
    facts = run_search(*prepared, budget, *settings).summary()
    files = (
        f"Wrote model.costopt, report.html, front.csv, trials.csv and summary.json to {given.out}"
    )
    emit(given, facts, f"{summary_text(facts)}\n{files}")
