"""From files and option text to the values that the Python interface takes."""

import json
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from costopt.cli import commands
from costopt.cli.commands import Costing, Labelled, Printing, Training
from costopt.columns.cells import RawTable, Spelling
from costopt.columns.table import Table
from costopt.decisions.costs import Between, Cost, CostMatrix, Costs
from costopt.decisions.labels import MISSING_MARKERS, label_key, spelling_of
from costopt.errors import InputError, listing
from costopt.files.output import printable
from costopt.files.reading import read_table
from costopt.hints import Label, Parameters
from costopt.models.model import Reading
from costopt.reports.facts import plain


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
        f"It needs a header that names the predicted classes ({listing(labels)}) after one cell "
        "of its own, and a row for each actual class that starts with its label."
    )
    try:
        table = Table(read_table(path, labels), spelling)
    except InputError as error:
        raise InputError(f"The cost matrix cannot be read: {error.with_flags} {layout}") from None
    if table.frame.shape[1] != len(table) + 1:
        raise InputError(f"The cost matrix in {path} is not square, or lacks labels. {layout}")
    # Parquet stores a pandas index after the columns.
    first = (
        0
        if label_key(table.names[0]) not in map(label_key, labels)
        or table.columns[-1].dtype.kind not in "OU"
        else -1
    )
    names = [name for name in table.names if name != table.names[first]]
    values = {name: table.numbers(name, "costs") for name in names}
    return pd.DataFrame(values, table.columns[first].to_numpy())


def data_arguments(given: Training) -> Parameters:
    """Return the options that this command shares with `search` and `compare`, by their names."""
    names = ("cv", "groups", "timestamps", "gap", "sample_weight", "prevalence", "drop", "keep")
    arguments = {name: value for name in names if (value := getattr(given, name, None)) is not None}
    with suppress(KeyError, ValueError):
        arguments["gap"] = float(arguments["gap"])
    shared = ("positive", "random_state", "n_jobs", "ray", "verbose")
    return arguments | dict(reading(given)) | {name: getattr(given, name) for name in shared}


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


def protect(outputs: Iterable[Path | None], *inputs: Path | None) -> None:
    for output in outputs:
        for source in inputs:
            if (
                output
                and source
                and output.exists()
                and source.exists()
                and output.samefile(source)
            ):
                raise InputError(
                    f"Writing {output} would overwrite an input. Choose another --out."
                )


def emit(given: Printing, facts: object, text: str) -> None:
    print(json.dumps(plain(facts), indent=2) if given.json else printable(text))
