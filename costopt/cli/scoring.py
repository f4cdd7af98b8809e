"""The commands that apply a saved model. They import nothing of the search."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pandas as pd

from costopt.cli import inputs
from costopt.cli.commands import Evaluate, Predict
from costopt.cli.inputs import emit, protect
from costopt.columns.cells import RawTable
from costopt.columns.table import Table
from costopt.errors import InputError, listing
from costopt.files.output import atomic, csv_bytes, printable, write_csv
from costopt.files.reading import read_chunks
from costopt.models.model import Model, decide_in_chunks, load
from costopt.reports.words import table_text


def predict(given: Predict) -> None:
    path = inputs.model_path(given.model)
    protect([given.out], path, given.data, given.cost_matrix)
    model = load(path, given.trusted or ())
    cost_matrix = inputs.costs(given, model.classes_)
    identifiers = []

    def chunks() -> Iterator[RawTable]:
        for chunk in read_chunks(given.data, model.columns, inputs.spelling(given), given.sheet):
            table = Table(chunk)
            positions = [table.position(name, "--id") for name in given.identifier or ()]
            identifiers.append(chunk.frame.iloc[:, positions])
            yield chunk

    answers = _answers(model, *decide_in_chunks(model, chunks(), cost_matrix, given.capacity))
    carried = pd.concat(identifiers, ignore_index=True)
    if len(clashes := carried.columns.intersection(answers.columns)):
        raise InputError(f"--id {listing(clashes)} clashes with a column of the output. Rename it.")
    _write(given, pd.concat([carried.loc[:, ~carried.columns.duplicated()], answers], axis=1))


def _answers(model: Model, decisions: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    events = model.positive if isinstance(model.positive, list) else [model.positive]
    is_event = [label in events for label in model.classes_]
    answers = {"prediction": decisions, "probability": probabilities[:, is_event].sum(axis=1)}
    if len(model.classes_) > 2:
        names = [f"probability_{label}" for label in model.classes_]
        answers |= dict(zip(names, probabilities.T, strict=True))
    return pd.DataFrame(answers)


def _write(given: Predict, answers: pd.DataFrame) -> None:
    if given.json and not given.out:
        print(answers.to_json(orient="records", date_format="iso", double_precision=15))
        return
    with atomic(given.out) if given.out else nullcontext(sys.stdout.buffer) as file:
        if given.out and given.out.suffix.lower() == ".parquet":
            answers.to_parquet(file, index=False)
        else:
            for start in range(0, len(answers), 100_000):
                text = csv_bytes(answers.iloc[start : start + 100_000], header=not start)
                file.write(printable(text.decode()).encode() if file.isatty() else text)
    if given.out:
        emit(
            given,
            {"rows": len(answers), "out": str(given.out)},
            f"Wrote {len(answers):,} decisions to {given.out}",
        )


def evaluate(given: Evaluate) -> None:
    path = inputs.model_path(given.model)
    protect([given.out], path, given.data, given.cost_matrix)
    model = load(path, given.trusted or ())
    table = model.evaluate(
        *inputs.labelled_table(given, given.data, [given.target]),
        groups=given.groups,
        sample_weight=given.sample_weight,
        cost_matrix=inputs.costs(given, model.classes_),
        prevalence=given.prevalence,
        by=given.by,
    )
    if given.out:
        write_csv(given.out, table, index=True)
    facts = table.to_dict("index")
    if given.by:
        facts = {name: table.loc[name].to_dict("index") for name in table.index.unique("subgroup")}
    emit(given, facts, table_text(table))
