"""From files and option text to the values that the Python interface takes."""

import json
import os
import re
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from costopt.cli import commands
from costopt.cli.commands import Costing, Labelled, Printing
from costopt.columns.cells import RawTable, Spelling
from costopt.columns.numbers import read_numbers
from costopt.columns.table import Table
from costopt.decisions.capacity import Capacity
from costopt.decisions.costs import Between, Cost, CostMatrix, Costs
from costopt.decisions.labels import MISSING_MARKERS, label_key, spelling_of
from costopt.errors import InputError, listing
from costopt.files.output import printable, suffix_of
from costopt.files.reading import read_table
from costopt.files.run_files import is_run_file
from costopt.hints import Label, Parameters
from costopt.models.scoring import Reading
from costopt.reports.facts import plain

MODEL_SUFFIXES = (".costopt", ".zip", ".model", "")
PAGE_SUFFIXES = (".html", ".htm")


def reading(given: commands.Reading) -> Reading:
    return Reading(decimal=given.decimal, date_order=given.date_order, missing=given.missing)


def labelled_table(given: Labelled, path: Path, targets: list[str]) -> tuple[RawTable, pd.Series]:
    """Return a file's features and labels. The target is the first of `targets` that it has."""
    table = Table(raw := read_table(path, targets, given.sheet))
    target = next((name for name in targets if table.find(name) is not None), targets[0])
    frame = table.frame
    labels = frame.pop(frame.columns[table.position(target, "--target")])
    table = Table(frame)
    for name in getattr(given, "categorical", None) or ():
        column = frame.columns[table.position(name, "--categorical")]
        frame[column] = frame[column].astype("category")
    unwanted = {label_key(label) for label in given.skip_label or ()}
    unwanted |= MISSING_MARKERS if given.skip_unlabelled else set()
    if unwanted:
        skipped = labels.astype("str").fillna("").map(label_key).isin(unwanted)
        print(f"Left out {skipped.sum():,} rows by their label.", file=sys.stderr)
        raw = replace(raw, skipped=frame.index[skipped].to_numpy())
        frame, labels = frame[~skipped], labels[~skipped]
    return replace(raw, frame=frame), _typed_labels(labels, given.missing or ())


def _typed_labels(labels: pd.Series, missing: Iterable[str]) -> pd.Series:
    """Make labels such as 1.0 whole numbers, so that a model answers 1."""
    if labels.dtype.kind not in "OUf":
        return labels
    if labels.dtype == object and pd.api.types.infer_dtype(labels, skipna=False) == "boolean":
        return labels.astype(bool)
    codes, uniques = pd.factorize(labels)
    words = ["" if spelling_of(value) in missing else spelling_of(value) for value in uniques]
    if codes.min(initial=0) >= 0 and all(
        re.fullmatch(r"0|-?[1-9]\d{0,14}", word) for word in words
    ):
        return pd.Series(np.array(words).astype(int)[codes], labels.index)
    return pd.Series(np.array([*words, ""], dtype=object)[codes], labels.index)


def costs(given: Costing, labels: Iterable[Label]) -> CostMatrix:
    cells = {name: getattr(given, f"cost_{name}") for name in ("fn", "fp", "tp", "tn")}
    named = {name: _cost(text) for name, text in cells.items() if text is not None}
    if given.cost_matrix and named:
        raise InputError("Give either --cost-matrix or --cost-fn and --cost-fp, not both.")
    if given.cost_matrix:
        return _cost_file(
            given.cost_matrix, Spelling(given.decimal), [spelling_of(label) for label in labels]
        )
    if named and not {"fn", "fp"} <= named.keys():
        raise InputError("--cost-fn and --cost-fp come together. Give both.")
    return Costs(**named) if named else None


def _cost(text: str) -> Cost:
    with suppress(ValueError):
        return float(text)
    try:
        low, high = map(float, re.split(r"\.\.|:", text))
    except ValueError:
        return text
    return Between(low, high)


def _cost_file(path: Path, spelling: Spelling, labels: list[str]) -> pd.DataFrame:
    layout = (
        f"It needs a row for each actual class ({listing(labels)}) that starts with its label, "
        "under a header that names the predicted classes, or the actions, after one cell of its "
        "own."
    )
    try:
        table = Table(read_table(path, ()), spelling)
    except InputError as error:
        raise InputError(f"The cost matrix cannot be read: {error.with_flags} {layout}") from None
    # Parquet stores a pandas index after the columns.
    ends = [
        n for n in (0, -1) if set(map(label_key, table.columns[n])) == set(map(label_key, labels))
    ]
    if not ends or len(table.names) < 3:
        raise InputError(f"The cost matrix in {path} lacks labels or costs. {layout}")
    first = min(ends, key=lambda n: label_key(table.names[n]) in map(label_key, labels))
    cells = {}
    for name, column in zip(table.names, table.columns, strict=True):
        if name != table.names[first]:
            numbers = read_numbers(column, table.context)
            parts = zip(column, numbers.values, numbers.strays, strict=True)
            cells[name] = [
                _cost(str(cell).strip()) if stray else value for cell, value, stray in parts
            ]
    return pd.DataFrame(cells, table.columns[first].to_numpy(), dtype=object)


def data_arguments(given: Labelled) -> Parameters:
    """Return the options about rows, columns and workers that this command has, by their names."""
    names = ("cv", "groups", "timestamps", "gap", "sample_weight", "prevalence", "drop", "keep")
    shared = ("positive", "random_state", "n_jobs", "ray", "verbose")
    arguments = {
        n: value for n in (*names, *shared) if (value := getattr(given, n, None)) is not None
    }
    with suppress(KeyError, ValueError):
        arguments["gap"] = float(arguments["gap"])
    return arguments | dict(reading(given))


def numbers_by_name(options: list[str] | None, flag: str) -> dict[str, int]:
    try:
        return {
            name: int(value) for name, _, value in (text.rpartition("=") for text in options or ())
        }
    except ValueError:
        raise InputError(
            f"{flag} is {listing(options or ())}. Write each as NAME=NUMBER."
        ) from None


def model_path(source: Path) -> Path:
    return source / "model.costopt" if source.is_dir() else source


def capacity(options: list[str] | None) -> Capacity:
    if options and len(options) == 1 and options[0].removeprefix("-").isdecimal():
        return int(options[0])
    return dict(numbers_by_name(options, "--capacity").items()) or None


def check_out(out: Path | None, suffixes: Collection[str], *sources: Path | None) -> None:
    if out:
        protect([out], *sources)
        suffix_of(out, suffixes)


def prepare_folder(folder: Path | None, names: Iterable[str], *sources: Path | None) -> None:
    if folder:
        protect([folder, *(folder / name for name in names)], *sources)
        folder.mkdir(parents=True, exist_ok=True)


def protect(outputs: Iterable[Path | None], *sources: Path | None) -> None:
    """Refuse to replace an input, or a file that a run folder keeps."""
    for output in (Path(os.path.realpath(path)) for path in outputs if path):
        if any(
            source and output.exists() and source.exists() and output.samefile(source)
            for source in sources
        ):
            raise InputError(f"Writing {output} would overwrite an input. Choose another --out.")
        if is_run_file(output):
            raise InputError(
                f"{output} belongs to a run folder, which would be damaged. Choose another --out."
            )


def emit(given: Printing, facts: object, text: str) -> None:
    print(json.dumps(plain(facts), indent=2) if given.json else printable(text))
