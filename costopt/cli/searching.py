"""The search command."""

from costopt.api import run_search
from costopt.cli import inputs
from costopt.cli.commands import Search
from costopt.cli.inputs import emit, protect
from costopt.reports.words import summary_text
from costopt.runs.folder import RunFolder
from costopt.tuning.budget import Budget
from costopt.validation.problem import DataOptions
from costopt.workers.dispatch import Compute


def search(given: Search) -> None:
    budget = Budget.read(given.time_budget, given.n_trials, given.trial_timeout)
    budget.started, compute = given.started, Compute(given.n_jobs, given.ray, given.verbose)
    if RunFolder(given.out).exists:
        outputs = [given.out / name for name in ("front.csv", "trials.csv")]
        protect(outputs, given.data, given.cost_matrix)
    X, y = inputs.labelled_table(given, given.data, [given.target])
    monotone = inputs.numbers_by_name(given.monotone, "--monotone")
    options = DataOptions.among(
        inputs.data_arguments(given) | {"text": given.text, "monotone": monotone}
    )
    data = (X, y, inputs.costs(given, y.unique()), options)
    facts = run_search(*data, budget, given.space, given.blend, compute, given.out).summary()
    files = (
        f"Wrote model.costopt, report.html, front.csv, trials.csv and summary.json to {given.out}"
    )
    emit(given, facts, f"{summary_text(facts)}\n{files}")
