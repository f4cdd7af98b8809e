"""The commands that apply a saved model. They import nothing of the search."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from costopt.cli import inputs
from costopt.cli.commands import Check, Evaluate, Predict
from costopt.cli.inputs import emit
from costopt.columns.table import Table
from costopt.errors import InputError
from costopt.files.output import (
    TABLE_SUFFIXES,
    delimited_text,
    json_text,
    printable,
    write_parts,
    write_table,
)
from costopt.files.reading import read_chunks, read_table
from costopt.hints import Parameters
from costopt.models.answers import Asked, answers
from costopt.models.model import Model, load
from costopt.reports.words import model_text, table_text


def _model(given: Check, *others: Path | None, suffixes: tuple[str, ...] = ()) -> Model:
    path = inputs.model_path(given.model)
    inputs.check_out(given.out, TABLE_SUFFIXES + suffixes, path, given.data, *others)
    return load(path, given.trusted or ())


def predict(given: Predict) -> None:
    model = _model(given, given.cost_matrix)
    policy = model.policy(inputs.costs(given, model.classes_))
    asked = Asked(given.identifier or [], given.reasons, inputs.capacity(given.capacity), given.per)
    chunks = read_chunks(given.data, model.columns, given.sheet)
    parts = answers(model.scorer, policy, chunks, asked, given.check, inputs.reading(given))
    if given.out:
        _write(given, given.out, parts)
    elif given.json:
        print(json_text(pd.concat(parts)))
    else:
        # Nothing is printed before the input check has passed.
        for text in list(delimited_text(parts)):
            sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())


def _write(given: Predict, out: Path, parts: Iterator[pd.DataFrame]) -> None:
    counts = Counter[str]()

    def counted(part: pd.DataFrame) -> pd.DataFrame:
        counts.update(rows=len(part), unusual=int((part["unusual"] != "").sum()))
        return part

    write_parts(out, map(counted, parts))
    marked = f"; {counts['unusual']:,} are marked as unusual" if counts["unusual"] else ""
    emit(given, {**counts, "out": str(out)}, f"Wrote {counts['rows']:,} decisions to {out}{marked}")


def check(given: Check) -> None:
    model = _model(given)
    table = model.check(read_table(given.data, model.columns, given.sheet), **inputs.reading(given))
    if given.out:
        write_table(given.out, table, index=True)
    emit(given, table.to_dict("index"), table_text(table.filter(regex="^(?!missing)")))


def evaluate(given: Evaluate) -> None:
    rival = inputs.model_path(Path(given.against)) if given.against else None
    model = _model(given, given.cost_matrix, rival, suffixes=inputs.PAGE_SUFFIXES)
    X, y = inputs.labelled_table(given, given.data, [given.target])
    is_model = rival and rival.is_file() and Table(X).find(given.against) is None
    arguments: Parameters = inputs.data_arguments(given) | {
        "cost_matrix": inputs.costs(given, model.classes_),
        "by": given.by,
        "against": load(rival, given.trusted or ()) if rival and is_model else given.against,
        "capacity": inputs.capacity(given.capacity),
        "per": given.per,
        "check": given.check,
    }
    if given.out and given.out.suffix.lower() in inputs.PAGE_SUFFIXES:
        facts = model.report(X, y, given.out, **arguments).facts
        emit(given, facts["performance"], f"{model_text(facts)}\nWrote {given.out}")
        return
    if arguments.pop("timestamps", None):
        raise InputError("--timestamps shows drift in a report. Add --out page.html, or use --by.")
    table = model.evaluate(X, y, **arguments)
    if given.out:
        write_table(given.out, table, index=True)
    figures = table.to_dict("index")
    if given.by:
        figures = {
            name: table.loc[name].to_dict("index") for name in table.index.unique("subgroup")
        }
    emit(given, figures, table_text(table))
