"""The search command."""

from pkgutil import resolve_name

from costopt.api import run_search
from costopt.cli import inputs
from costopt.cli.commands import Search
from costopt.cli.inputs import emit
from costopt.columns.table import Table
from costopt.errors import InputError
from costopt.files.run_files import is_run_file
from costopt.reports.words import summary_text
from costopt.tuning.budget import Budget
from costopt.validation.problem import DataOptions
from costopt.workers.dispatch import Compute


def search(given: Search) -> None:
    budget = Budget.read(given.time_budget, given.n_trials, given.trial_timeout)
    budget.started, compute = given.started, Compute(given.n_jobs, given.ray, given.verbose)
    if is_run_file(given.data.resolve()) and given.data.resolve().parent == given.out.resolve():
        raise InputError(f"The run would overwrite its input {given.data}. Choose another --out.")
    try:
        callbacks = [resolve_name(name) for name in given.callback or ()]
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--callback names no function that can be imported: {error}") from None
    X, y = inputs.labelled_table(given, given.data, [given.target])
    monotone = inputs.numbers_by_name(given.monotone, "--monotone")
    options = DataOptions.among(
        inputs.data_arguments(given)
        | {"text": given.text, "monotone": monotone, "against": given.against}
    )
    data = (X, y, inputs.costs(given, y.unique()), options)
    if given.by:
        Table(X).position(given.by, "--by")
    result = run_search(*data, budget, given.space, given.blend, compute, given.out, callbacks)
    if given.by:
        result.report(given.out / "report.html", by=given.by)
    facts = result.summary()
    files = f"Wrote model.costopt, report.html, summary.json and three tables to {given.out}"
    emit(given, facts, f"{summary_text(facts)}\n{files}")
