"""The commands. Each one's work is in a module that is imported only when it runs."""

import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from costopt import __version__
from costopt.cli import options as o
from costopt.errors import CostoptError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _run(action: str, arguments: dict[str, Any]) -> None:
    given = SimpleNamespace(**arguments, started=time.monotonic())
    resolve_name(f"costopt.cli.{action}")(given)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"costopt {__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Cost-sensitive model search for rare events."""


@app.command()
def search(
    data: o.Data,
    target: o.Target,
    out: o.RunOut = Path("run"),
    positive: o.Positive = None,
    cost_fn: o.CostFn = None,
    cost_fp: o.CostFp = None,
    cost_tp: o.CostTp = None,
    cost_tn: o.CostTn = None,
    cost_matrix: o.CostMatrix = None,
    prevalence: o.Prevalence = None,
    time_budget: o.TimeBudget = None,
    n_trials: o.NTrials = None,
    trial_timeout: o.TrialTimeout = None,
    space: o.Space = "default",
    blend: o.Blend = True,
    cv: o.Cv = 5,
    groups: o.Groups = None,
    timestamps: o.Timestamps = None,
    gap: o.Gap = None,
    sample_weight: o.SampleWeight = None,
    drop: o.Drop = None,
    keep: o.Keep = None,
    categorical: o.Categorical = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    skip_label: o.SkipLabel = None,
    skip_unlabelled: o.SkipUnlabelled = False,
    n_jobs: o.NJobs = -1,
    ray: o.Ray = None,
    seed: o.Seed = 0,
    verbose: o.Verbose = True,
    json: o.Json = False,
) -> None:
    """Search for the cheapest decisions, or resume a search."""
    _run("searching:search", locals())


@app.command()
def status(run: o.Run, json: o.Json = False) -> None:
    """Show how far a live or finished run is."""
    _run("runs:status", locals())


@app.command()
def select(
    source: o.ModelFile,
    out: o.FileOut = None,
    point: o.Point = None,
    trial: o.Trial = None,
    min_sensitivity: o.Floor = None,
    min_specificity: o.Floor = None,
    min_ppv: o.Floor = None,
    max_flag_rate: o.Ceiling = None,
    confidence: o.Confidence = "0.95",
    cost_fn: o.CostFn = None,
    cost_fp: o.CostFp = None,
    cost_tp: o.CostTp = None,
    cost_tn: o.CostTn = None,
    cost_matrix: o.CostMatrix = None,
    prevalence: o.Prevalence = None,
    decimal: o.Decimal = None,
    trusted: o.Trusted = None,
    json: o.Json = False,
) -> None:
    """Pick another operating point, with no training."""
    _run("runs:select", locals())


@app.command()
def predict(
    model: o.ModelFile,
    data: o.Data,
    out: o.FileOut = None,
    identifier: o.Identifier = None,
    capacity: o.Capacity = None,
    cost_fn: o.CostFn = None,
    cost_fp: o.CostFp = None,
    cost_tp: o.CostTp = None,
    cost_tn: o.CostTn = None,
    cost_matrix: o.CostMatrix = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    trusted: o.Trusted = None,
    json: o.Json = False,
) -> None:
    """Write a decision and a probability for each row."""
    _run("scoring:predict", locals())


@app.command()
def evaluate(
    model: o.ModelFile,
    data: o.Data,
    target: o.Target,
    out: o.FileOut = None,
    by: o.By = None,
    groups: o.Groups = None,
    sample_weight: o.SampleWeight = None,
    prevalence: o.Prevalence = None,
    cost_fn: o.CostFn = None,
    cost_fp: o.CostFp = None,
    cost_tp: o.CostTp = None,
    cost_tn: o.CostTn = None,
    cost_matrix: o.CostMatrix = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    skip_label: o.SkipLabel = None,
    skip_unlabelled: o.SkipUnlabelled = False,
    trusted: o.Trusted = None,
    json: o.Json = False,
) -> None:
    """Validate a model on new labelled rows."""
    _run("scoring:evaluate", locals())


@app.command()
def report(run: o.Run, out: o.FileOut = None, trusted: o.Trusted = None) -> None:
    """Write a run's HTML report, by default into the run folder."""
    _run("runs:report", locals())


@app.command()
def compare(
    data: o.Datasets,
    target: Annotated[
        list[str],
        typer.Option(help="The column of labels; repeat if files differ.", metavar="COLUMN"),
    ],
    out: o.FolderOut = None,
    positive: o.Positive = None,
    resamplers: o.Names = None,
    classifiers: o.Names = None,
    space: o.Space = "full",
    cost_fn: o.CostFn = None,
    cost_fp: o.CostFp = None,
    cost_tp: o.CostTp = None,
    cost_tn: o.CostTn = None,
    cost_matrix: o.CostMatrix = None,
    prevalence: o.Prevalence = None,
    trial_timeout: o.TrialTimeout = None,
    cv: o.Cv = 5,
    groups: o.Groups = None,
    timestamps: o.Timestamps = None,
    gap: o.Gap = None,
    sample_weight: o.SampleWeight = None,
    drop: o.Drop = None,
    keep: o.Keep = None,
    categorical: o.Categorical = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    skip_label: o.SkipLabel = None,
    skip_unlabelled: o.SkipUnlabelled = False,
    n_jobs: o.NJobs = -1,
    ray: o.Ray = None,
    seed: o.Seed = 0,
    verbose: o.Verbose = True,
    json: o.Json = False,
) -> None:
    """Cross-validate every resampler with every classifier."""
    _run("studies:compare", locals())


@app.command()
def stability(
    data: o.Data,
    target: o.Target,
    out: o.FolderOut = None,
    positive: o.Positive = None,
    event_rates: o.Numbers = None,
    sizes: o.Numbers = None,
    rows: Annotated[int, typer.Option(help="The size at which event rates vary.")] = 2000,
    event_rate: Annotated[float, typer.Option(help="The rate at which sizes vary.")] = 0.15,
    repeats: Annotated[int, typer.Option(help="Subsamples for each grid point.")] = 10,
    screen: Annotated[int, typer.Option(help="Variables to keep; 0 for all.")] = 15,
    resamplers: o.Names = None,
    groups: o.Groups = None,
    sample_weight: o.SampleWeight = None,
    drop: o.Drop = None,
    keep: o.Keep = None,
    categorical: o.Categorical = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    skip_label: o.SkipLabel = None,
    skip_unlabelled: o.SkipUnlabelled = False,
    n_jobs: o.NJobs = -1,
    ray: o.Ray = None,
    seed: o.Seed = 0,
    verbose: o.Verbose = True,
    json: o.Json = False,
) -> None:
    """Find whether there are enough rows and events."""
    _run("studies:stability", locals())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="costopt")
    except (CostoptError, OSError) as error:
        from costopt.tables.output import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
