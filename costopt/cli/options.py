"""The command line's options, each declared once. Nothing heavy is imported here."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def _option(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, show_default=False)


_FILE = "A CSV, TSV (gzipped too), Parquet or xlsx file."
Data = Annotated[Path, Argument(help=_FILE, exists=True, dir_okay=False)]
Datasets = Annotated[list[Path], Argument(help=_FILE, exists=True, dir_okay=False)]
ModelFile = Annotated[Path, Argument(help="A model file, or a run folder.", exists=True)]
Run = Annotated[Path, Argument(help="A run folder.", exists=True)]

Target = Annotated[str, _option("The column of labels.", "COLUMN")]
Positive = Annotated[list[str] | None, _option("The event's label. Repeat for several.", "LABEL")]
Drop = Annotated[list[str] | None, _option("Leave a column out. Repeatable.", "COLUMN")]
Keep = Annotated[list[str] | None, _option("Use a column that looks like an identifier.", "COLUMN")]
Groups = Annotated[str | None, _option("Rows that belong together, such as a patient's.", "COLUMN")]
Timestamps = Annotated[str | None, _option("Validate forward in time.", "COLUMN")]
Gap = Annotated[str | None, _option("How late labels arrive, such as 30d.", "TIME")]
SampleWeight = Annotated[str | None, _option("Relative weights of the rows.", "COLUMN")]
Prevalence = Annotated[float | None, _option("The event rate where the model is used.", "RATE")]
Cv = Annotated[int, Option(help="The number of folds.")]

CostFn = Annotated[str | None, _option("A miss: a number, LOW..HIGH or a column.", "COST")]
CostFp = Annotated[str | None, _option("A false alarm. Comes with --cost-fn.", "COST")]
CostTp = Annotated[str | None, _option("A catch; benefits are negative. Default 0.", "COST")]
CostTn = Annotated[str | None, _option("A correct pass. Default 0.", "COST")]
CostMatrix = Annotated[
    Path | None,
    Option(
        help="A table labelled by class: rows actual, columns predicted.",
        exists=True,
        dir_okay=False,
    ),
]

Space = Annotated[
    str, Option(help="default, fast, full, interpretable, or a TOML file.", metavar="NAME")
]
TimeBudget = Annotated[str | None, _option("Wall clock for the whole run: 90, 30m or 8h.", "TIME")]
NTrials = Annotated[int | None, _option("The number of trials for the whole run.")]
TrialTimeout = Annotated[str | None, _option("When a trial counts as hung.", "TIME")]
Blend = Annotated[bool, Option(help="Blend the best trials, or keep the best one alone.")]
NJobs = Annotated[int, Option(help="Local workers; -1 for all cores.")]
Ray = Annotated[str | None, _option("local, auto or a cluster's HOST:PORT.", "ADDRESS")]
Seed = Annotated[int, Option("--seed", "--random-state", help="The random seed.")]
Verbose = Annotated[bool, Option("--verbose/--quiet", help="Show progress on standard error.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Trusted = Annotated[list[str] | None, _option("A type of your own that the file may hold.", "TYPE")]

Decimal = Annotated[Literal[".", ","] | None, _option("The decimal mark, where it is in doubt.")]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, _option("How to read a date such as 03/04/2020.")
]
Missing = Annotated[list[str] | None, _option("A word that means 'missing'. Repeatable.", "WORD")]
Categorical = Annotated[list[str] | None, _option("A column of codes, not quantities.", "COLUMN")]
Sheet = Annotated[str | None, _option("The sheet of a workbook.", "NAME")]
SkipLabel = Annotated[list[str] | None, _option("Leave out the rows with this label.", "LABEL")]
SkipUnlabelled = Annotated[bool, Option("--skip-unlabelled", help="Leave out rows with no label.")]

RunOut = Annotated[
    Path, Option("--out", "--run-dir", help="The run folder; an existing run is resumed.")
]
FileOut = Annotated[Path | None, _option("The file to write.", "FILE")]
FolderOut = Annotated[Path | None, _option("A folder for the tables and the plot.", "FOLDER")]

Point = Annotated[int | None, _option("A point of front.csv.")]
Trial = Annotated[int | None, _option("A kept trial, to use alone.")]
Floor = Annotated[float | None, _option("A lower limit, from 0 to 1.", "RATE")]
Ceiling = Annotated[float | None, _option("An upper limit, from 0 to 1.", "RATE")]
Confidence = Annotated[
    str, Option(help="That the limits hold; 'none' for point estimates.", metavar="LEVEL")
]
Capacity = Annotated[int | None, _option("Flag at most this many rows.", "ROWS")]
Identifier = Annotated[list[str] | None, _option("Copy a column to the output.", "COLUMN", "--id")]
By = Annotated[str | None, _option("Also report each subgroup of this column.", "COLUMN")]
Names = Annotated[list[str] | None, _option("Names, with commas between or repeated.", "NAMES")]
Numbers = Annotated[str | None, _option("The grid, with commas between.", "NUMBERS")]
