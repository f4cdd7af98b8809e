"""The commands that read run folders. They import no learner's library until they need it."""

from costopt.chain.points import LIMITS
from costopt.cli import inputs
from costopt.cli.adapting import deliver
from costopt.cli.commands import Report, Select, Status
from costopt.cli.inputs import emit
from costopt.columns.table import Table
from costopt.errors import InputError
from costopt.files.reading import read_table
from costopt.files.run_files import is_run_folder
from costopt.models.model import load
from costopt.reports.words import status_text
from costopt.runs.reopening import load_run, run_status

_LIMITS = ("point", "trial", "threshold", *LIMITS)


def status(given: Status) -> None:
    found = run_status(given.run)
    emit(given, found, status_text(found))


def select(given: Select) -> None:
    """A run's own model.costopt stays the recommended one: resuming would replace any other."""
    trusted, source = given.trusted or (), given.source
    inputs.check_out(given.out, inputs.MODEL_SUFFIXES, inputs.model_path(source), given.cost_matrix)
    limits = {name: value for name in _LIMITS if (value := getattr(given, name)) is not None}
    is_run = is_run_folder(source)
    if not is_run and given.trial is not None:
        raise InputError("--trial needs the run folder, not the model file.")
    found = load_run(source, trusted) if is_run else load(inputs.model_path(source), trusted)
    model = found.select(
        cost_matrix=inputs.costs(given, found.select().classes_),
        prevalence=given.prevalence,
        confidence=_confidence(given.confidence),
        **limits,
    )
    deliver(given, model)


def report(given: Report) -> None:
    own = given.run / "report.html"
    path, by = given.out or own, given.by
    if path.resolve() != own.resolve():
        inputs.check_out(path, (*inputs.PAGE_SUFFIXES, ""), given.data)
    result = load_run(given.run, given.trusted or ())
    if by and given.data:
        column = Table(read_table(given.data, [by], given.sheet)).per_row(by, "--by")
        rows = result.predictions["label"]
        if len(column) != len(rows):
            raise InputError(
                f"{given.data} has {len(column):,} rows, and the run had {len(rows):,}. Give its "
                "table."
            )
        by = column.to_numpy()[rows.notna().to_numpy()]
    result.report(path, by=by)
    print(f"Wrote {path}")


def _confidence(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise InputError(f"--confidence is {text!r}. Give a level such as 0.95, or none.") from None
