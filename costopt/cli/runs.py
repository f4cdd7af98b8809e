"""The commands that read run folders. They import no learner's library until they need it."""

from pathlib import Path

from costopt.cli import inputs
from costopt.cli.commands import Opening, Report, Select, Status
from costopt.cli.inputs import emit, protect
from costopt.errors import InputError
from costopt.files.output import suffix_of
from costopt.models.model import load
from costopt.models.summary import describe_model
from costopt.reports.words import model_text, status_text
from costopt.runs.reopening import load_run, run_status

_LIMITS = ("point", "trial", "min_sensitivity", "min_specificity", "min_ppv", "max_flag_rate")


def status(given: Status) -> None:
    found = run_status(given.run)
    emit(given, found, status_text(found))


def select(given: Select) -> None:
    """A run's own model.costopt stays the recommended one: resuming would replace any other."""
    trusted, source = given.trusted or (), given.source
    _protect_run(given, source, "model.costopt", "report.html")
    protect([given.out], source, given.cost_matrix)
    if given.out:
        suffix_of(given.out, (".costopt", ".zip", ".model", ""))
    limits = {name: value for name in _LIMITS if (value := getattr(given, name)) is not None}
    if not source.is_dir() and (option := next(iter(limits.keys() & {"point", "trial"}), None)):
        raise InputError(f"--{option} needs the run folder, not the model file.")
    found = load_run(source, trusted) if source.is_dir() else load(source, trusted)
    model = found.select(
        cost_matrix=inputs.costs(given, found.select().classes_),
        prevalence=given.prevalence,
        confidence=_confidence(given.confidence),
        **limits,
    )
    if given.out:
        model.save(given.out)
    facts = describe_model(model)
    saved = f"Wrote {given.out}" if given.out else "Add --out FILE to save this model."
    emit(given, facts, f"{model_text(facts)}\n{saved}")


def report(given: Report) -> None:
    _protect_run(given, given.run, "model.costopt")
    path = given.out or given.run / "report.html"
    suffix_of(path, (".html", ".htm", ""))
    load_run(given.run, given.trusted or ()).report(path)
    print(f"Wrote {path}")


def _protect_run(given: Opening, folder: Path, *others: str) -> None:
    names = ["run.json", "problem.zip", "journal.log", "progress.json", "summary.json"]
    names += ["front.csv", "trials.csv", *others]
    protect([given.out], *(folder / name for name in names), *folder.glob("pool/*"))


def _confidence(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise InputError(f"--confidence is {text!r}. Give a level such as 0.95, or none.") from None
