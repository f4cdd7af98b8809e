"""Each command's arguments, built from groups of options. Nothing heavy is imported here."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, dataclass_transform

from typer import Argument, Option

_FILE = "A CSV, TSV (gzipped too), Parquet, xlsx, Stata, SAS or SPSS file."
Data = Annotated[Path, Argument(help=_FILE, exists=True, dir_okay=False)]
ModelFile = Annotated[Path, Argument(help="A model file, or a run folder.", exists=True)]
Run = Annotated[Path, Argument(help="A run folder.", exists=True)]
Text = str | None
Texts = list[str] | None


def _option(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, show_default=False)


Target = Annotated[str, _option("The column of labels.", "COLUMN")]
Prevalence = Annotated[float | None, _option("The event rate where the model is used.", "RATE")]
Floor = Annotated[float | None, _option("A lower limit, from 0 to 1.", "RATE")]
Names = Annotated[Texts, _option("Names, with commas between or repeated.", "NAMES")]
Numbers = Annotated[Text, _option("The grid, with commas between.", "NUMBERS")]
Space = Annotated[str, Option(help="default, fast, full, interpretable, or a TOML file.")]
Trusted = Annotated[Texts, _option("A type of your own that the file may hold.", "TYPE")]
Against = Annotated[Text, _option("A score or a 0/1 rule in use, to compare with.", "COLUMN")]
By = Annotated[Text, _option("Also report each subgroup of this column.", "COLUMN")]
FolderOut = Annotated[Path | None, _option("A folder for the tables and the plot.", "FOLDER")]


@dataclass_transform(kw_only_default=True)
class Given:
    """Subclasses are dataclasses. `started` is when the command began, before its imports."""

    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True)(cls)

    def __post_init__(self) -> None:
        self.started = time.monotonic()


class Printing(Given):
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False


class Opening(Given):
    out: Annotated[Path | None, _option("The file to write.", "FILE")] = None
    trusted: Trusted = None


class Marking(Printing):
    decimal: Annotated[Literal[".", ","] | None, _option("The decimal mark, if in doubt.")] = None


class Reading(Marking):
    date_order: Annotated[Literal["dmy", "mdy"] | None, _option("How to read 03/04/2020.")] = None
    missing: Annotated[Texts, _option("A word that means 'missing'. Repeatable.", "WORD")] = None
    sheet: Annotated[Text, _option("The sheet of a workbook.", "NAME")] = None


class Labelled(Reading):
    groups: Annotated[
        Text, _option("Rows that belong together, such as a patient's.", "COLUMN")
    ] = None
    sample_weight: Annotated[Text, _option("Relative weights of the rows.", "COLUMN")] = None
    skip_label: Annotated[Texts, _option("Leave out the rows with this label.", "LABEL")] = None
    skip_unlabelled: Annotated[
        bool, Option("--skip-unlabelled", help="Leave out rows with no label.")
    ] = False


class Costing(Marking):
    cost_fn: Annotated[Text, _option("A miss: a number, LOW..HIGH or a column.", "COST")] = None
    cost_fp: Annotated[Text, _option("A false alarm. Comes with --cost-fn.", "COST")] = None
    cost_tp: Annotated[Text, _option("A catch; benefits are negative. Default 0.", "COST")] = None
    cost_tn: Annotated[Text, _option("A correct pass. Default 0.", "COST")] = None
    cost_matrix: Annotated[
        Path | None,
        Option(
            help="A table by class: rows actual, columns predicted.", exists=True, dir_okay=False
        ),
    ] = None


class Naming(Labelled):
    positive: Annotated[Texts, _option("The event's label. Repeat for several.", "LABEL")] = None


class Training(Naming):
    drop: Annotated[Texts, _option("Leave a column out. Repeatable.", "COLUMN")] = None
    keep: Annotated[Texts, _option("Use a column whatever the check says.", "COLUMN")] = None
    categorical: Annotated[Texts, _option("A column of codes, not quantities.", "COLUMN")] = None
    n_jobs: Annotated[int, Option(help="Workers; -1 for all cores or the whole cluster.")] = -1
    ray: Annotated[Text, _option("local, auto or a cluster's HOST:PORT.", "ADDRESS")] = None
    random_state: Annotated[int, Option("--seed", "--random-state", help="The random seed.")] = 0
    verbose: Annotated[bool, Option("--verbose/--quiet", help="Show progress.")] = True


class Judging(Naming, Costing):
    prevalence: Prevalence = None
    timestamps: Annotated[Text, _option("Validate forward in time.", "COLUMN")] = None
    gap: Annotated[Text, _option("How late labels arrive, such as 30d.", "TIME")] = None


class Validating(Training, Judging):
    cv: Annotated[int, Option(help="The number of folds.")] = 5
    trial_timeout: Annotated[Text, _option("When a trial counts as hung.", "TIME")] = None


class Search(Validating):
    """Search for the cheapest decisions, or resume a search."""

    data: Data
    target: Target
    out: Annotated[Path, Option("--out", "--run-dir", help="A run to make or resume.")] = Path(
        "run"
    )
    time_budget: Annotated[Text, _option("For the whole run: 90, 30m or 8h.", "TIME")] = None
    n_trials: Annotated[int | None, _option("The number of trials for the whole run.")] = None
    space: Space = "default"
    against: Against = None
    by: By = None
    callback: Annotated[Texts, _option("Called after each trial.", "MODULE:FUNCTION")] = None
    text: Annotated[Texts, _option("A column of free text. Repeatable.", "COLUMN")] = None
    monotone: Annotated[Texts, _option("Only rise (1) or fall (-1) with it.", "COLUMN=1")] = None
    blend: Annotated[bool, Option(help="Blend the best trials, or keep the best one alone.")] = True


class FromScores(Judging):
    """Find the cheapest cut of a score that you already have."""

    data: Data
    target: Target
    score: Annotated[str, _option("The column of scores.", "COLUMN")]
    out: Annotated[Path | None, _option("A folder for the model and the report.", "FOLDER")] = None
    against: Against = None


class Describe(Printing):
    """Show a model's columns, costs, point, figures and versions."""

    model: ModelFile
    trusted: Trusted = None


class Status(Printing):
    """Show how far a live or finished run is."""

    run: Run


class Select(Opening, Costing):
    """Pick another operating point, with no training."""

    source: ModelFile
    point: Annotated[int | None, _option("A point of front.csv.")] = None
    trial: Annotated[int | None, _option("A kept trial, to use alone.")] = None
    threshold: Annotated[float | None, _option("Flag from this probability on.", "RATE")] = None
    min_sensitivity: Floor = None
    min_specificity: Floor = None
    min_ppv: Floor = None
    max_flag_rate: Annotated[float | None, _option("An upper limit, from 0 to 1.", "RATE")] = None
    confidence: Annotated[str, Option(help="That limits hold; 'none' for estimates.")] = "0.95"
    prevalence: Prevalence = None


class Check(Opening, Reading):
    """Compare new rows with those that a model was trained on."""

    model: ModelFile
    data: Data


class Scoring(Check):
    check: Annotated[
        bool, Option(help="Refuse a column that was recoded, rescaled or emptied.")
    ] = True


class Applying(Scoring, Costing):
    capacity: Annotated[Texts, _option("The most rows to flag, or ACTION=ROWS.", "ROWS")] = None
    per: Annotated[Text, _option("Each value of this column has that capacity.", "COLUMN")] = None


class Recalibrate(Scoring, Labelled):
    """Suit a model's probabilities to another site."""

    target: Annotated[Text, _option("The column of local labels.", "COLUMN")] = None
    slope: Annotated[bool, Option("--slope", help="Fit a new slope too.")] = False
    prevalence: Annotated[float | None, _option("The local event rate, if unlabelled.", "RATE")] = (
        None
    )


class Predict(Applying):
    """Write a decision and a probability for each row."""

    identifier: Annotated[Texts, _option("Copy a column to the output.", "COLUMN", "--id")] = None
    reasons: Annotated[int | None, _option("Add each row's leading columns.", "COUNT")] = None


class Evaluate(Applying, Labelled):
    """Validate a model on new labelled rows. --out page.html writes a report."""

    target: Target
    by: By = None
    against: Annotated[Text, _option("A column of scores, or a model file.", "RIVAL")] = None
    timestamps: Annotated[Text, _option("Show drift over time in the report.", "COLUMN")] = None
    prevalence: Prevalence = None


class Report(Opening):
    """Write a run's HTML report, by default into the run folder."""

    run: Run
    by: By = None
    data: Annotated[Path | None, Option(help="The run's table, for --by.", exists=True)] = None
    sheet: Annotated[Text, _option("The sheet of a workbook.", "NAME")] = None


class Compare(Validating):
    """Cross-validate every resampler with every classifier."""

    data: Annotated[list[Path], Argument(help=_FILE, exists=True, dir_okay=False)]
    target: Annotated[list[str], _option("The column of labels; repeat if files differ.", "COLUMN")]
    out: FolderOut = None
    resamplers: Names = None
    classifiers: Names = None
    space: Space = "full"


class Stability(Training):
    """Find whether there are enough rows and events."""

    data: Data
    target: Target
    out: FolderOut = None
    event_rates: Numbers = None
    sizes: Numbers = None
    rows: Annotated[int, Option(help="The size at which event rates vary.")] = 2000
    event_rate: Annotated[float, Option(help="The rate at which sizes vary.")] = 0.15
    repeats: Annotated[int, Option(help="Subsamples for each grid point.")] = 10
    screen: Annotated[int, Option(help="Variables to keep; 0 for all.")] = 15
    resamplers: Names = None
