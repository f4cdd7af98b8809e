"""The commands that apply a saved model. They import nothing of the search."""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from costopt.cli import inputs
from costopt.cli.commands import Check, Evaluate, Predict
from costopt.cli.inputs import emit, protect
from costopt.columns.cells import RawTable
from costopt.columns.table import Table
from costopt.errors import InputError, listing
from costopt.files.output import (
    TABLE_SUFFIXES,
    delimited_text,
    json_text,
    printable,
    suffix_of,
    write_table,
)
from costopt.files.reading import read_chunks, read_table
from costopt.models.model import Model, answer_chunks, load
from costopt.reports.words import table_text


def _model(given: Check, *others: Path | None) -> Model:
    path = inputs.model_path(given.model)
    protect([given.out], path, given.data, *others)
    if given.out:
        suffix_of(given.out, TABLE_SUFFIXES)
    return load(path, given.trusted or ())


def predict(given: Predict) -> None:
    model, identifiers = _model(given, given.cost_matrix), []
    cost_matrix = inputs.costs(given, model.classes_)

    def chunks() -> Iterator[RawTable]:
        for chunk in read_chunks(given.data, model.columns, given.sheet):
            table = Table(chunk)
            positions = [table.position(name, "--id") for name in given.identifier or ()]
            identifiers.append(chunk.frame.iloc[:, positions])
            yield chunk

    options = (cost_matrix, given.capacity, given.check, inputs.reading(given))
    answers = answer_chunks(model, chunks(), *options)
    carried = pd.concat(identifiers, ignore_index=True)
    if len(clashes := carried.columns.intersection(answers.columns)):
        raise InputError(f"--id {listing(clashes)} clashes with a column of the output. Rename it.")
    _write(given, pd.concat([carried.loc[:, ~carried.columns.duplicated()], answers], axis=1))


def _write(given: Predict, answers: pd.DataFrame) -> None:
    if given.out:
        write_table(given.out, answers)
        facts = {
            "rows": len(answers),
            "out": str(given.out),
            "unusual": (answers["unusual"] != "").sum(),
        }
        marked = f"; {facts['unusual']:,} are marked as unusual" if facts["unusual"] else ""
        emit(given, facts, f"Wrote {len(answers):,} decisions to {given.out}{marked}")
    elif given.json:
        print(json_text(answers))
    else:
        for text in delimited_text(answers):
            sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())


def check(given: Check) -> None:
    model = _model(given)
    table = model.check(read_table(given.data, model.columns, given.sheet), **inputs.reading(given))
    if given.out:
        write_table(given.out, table, index=True)
    emit(given, table.to_dict("index"), table_text(table.filter(regex="^(?!missing)")))


def evaluate(given: Evaluate) -> None:
    model = _model(given, given.cost_matrix)
    table = model.evaluate(
        *inputs.labelled_table(given, given.data, [given.target]),
        groups=given.groups,
        sample_weight=given.sample_weight,
        cost_matrix=inputs.costs(given, model.classes_),
        prevalence=given.prevalence,
        by=given.by,
        check=given.check,
        **inputs.reading(given),
    )
    if given.out:
        write_table(given.out, table, index=True)
    facts = table.to_dict("index")
    if given.by:
        facts = {name: table.loc[name].to_dict("index") for name in table.index.unique("subgroup")}
    emit(given, facts, table_text(table))
