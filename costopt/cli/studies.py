"""The commands for the two fixed studies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from costopt.cli import inputs
from costopt.cli.commands import Compare, Stability
from costopt.cli.inputs import emit
from costopt.columns.table import Table
from costopt.decisions.labels import label_key
from costopt.errors import InputError
from costopt.experiments import comparison, sufficiency
from costopt.files.output import atomic, write_table

_COMPARISON_FILES = ("table", "folds", "class_counts", "tests", "by_resampler", "by_classifier")
_STABILITY_FILES = ("table", "draws", "skipped")


def compare(given: Compare) -> None:
    _prepare_folder(given.out, _COMPARISON_FILES, *given.data, given.cost_matrix)
    stems = [path.stem for path in given.data]
    names = stems if len(set(stems)) == len(stems) else list(map(str, given.data))
    X, y = {}, {}
    for position, (name, path) in enumerate(zip(names, given.data, strict=True)):
        targets = [given.target[position]] if len(given.target) == len(names) else given.target
        X[name], y[name] = inputs.labelled_table(given, path, targets)
    labels = {name: {label_key(label) for label in y[name].unique()} for name in names}
    columns = {name: Table(X[name]) for name in names}
    arguments = inputs.data_arguments(given)
    for key in ("drop", "keep"):
        arguments[key] = _shared_out(
            arguments.get(key), names, lambda n, c: columns[n].find(c) is not None
        )
    positive = _shared_out(
        given.positive, names, lambda name, label: label_key(label) in labels[name]
    )
    arguments["positive"] = {name: found or None for name, found in positive.items()}
    result = comparison.compare(
        X,
        y,
        {name: inputs.costs(given, y[name].unique()) for name in names},
        resamplers=_names(given.resamplers),
        classifiers=_names(given.classifiers),
        space=given.space,
        trial_timeout=given.trial_timeout,
        **arguments,
    )
    rankings = [ranking.reset_index() for ranking in result.rankings.values()]
    tables = [result.table, result.folds, result.class_counts, result.tests, *rankings]
    _deliver(given, result, dict(zip(_COMPARISON_FILES, tables, strict=True)), {})


def stability(given: Stability) -> None:
    _prepare_folder(given.out, _STABILITY_FILES, given.data)
    result = sufficiency.stability(
        *inputs.labelled_table(given, given.data, [given.target]),
        event_rates=_numbers(given.event_rates, float) or sufficiency.EVENT_RATES,
        sizes=_numbers(given.sizes, int) or sufficiency.SIZES,
        rows=given.rows,
        event_rate=given.event_rate,
        repeats=given.repeats,
        resamplers=_names(given.resamplers) or sufficiency.RESAMPLERS,
        screen=given.screen,
        **inputs.data_arguments(given),
    )
    tables = {name: getattr(result, name) for name in _STABILITY_FILES}
    _deliver(
        given, result, tables, {"statement": result.statement, "levels_off": result.levels_off}
    )


def _shared_out(
    values: list[str] | None, names: list[str], has: Callable[[str, str], bool]
) -> dict[str, list[str]]:
    """Give each dataset the values that it has. One that none has goes to all, to be refused."""
    strangers = [value for value in values or () if not any(has(name, value) for name in names)]
    return {name: [v for v in values or () if has(name, v) or v in strangers] for name in names}


def _names(options: list[str] | None) -> list[str] | None:
    return [name.strip() for option in options for name in option.split(",")] if options else None


def _numbers(text: str | None, kind: type) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")] if text else []
    except ValueError:
        raise InputError(f"{text!r} is not a list of numbers with commas between.") from None


def _prepare_folder(folder: Path | None, names: tuple[str, ...], *sources: Path | None) -> None:
    inputs.prepare_folder(folder, ["plot.png", *(f"{name}.csv" for name in names)], *sources)


def _deliver(
    given: Compare | Stability,
    result: comparison.Comparison | sufficiency.Stability,
    tables: dict[str, pd.DataFrame],
    facts: dict[str, object],
) -> None:
    if given.out:
        for name, table in tables.items():
            write_table(given.out / f"{name}.csv", table)
        with atomic(given.out / "plot.png") as file:
            result.plot().savefig(file, format="png", dpi=120)
    emit(
        given,
        facts | {name: table.to_dict("records") for name, table in tables.items()},
        str(result),
    )
