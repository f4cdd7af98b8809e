"""The commands that make a model with no training, or describe one."""

from costopt.cli import inputs
from costopt.cli.commands import Describe, FromScores, Recalibrate, Select
from costopt.cli.inputs import emit
from costopt.columns.kinds import kind_of
from costopt.files.reading import read_table
from costopt.files.run_files import RESULT_NAMES
from costopt.hints import Parameters
from costopt.models.existing import from_scores as calibrate
from costopt.models.model import Model, load
from costopt.models.outputs import write_result
from costopt.models.summary import cost_cells, describe_point
from costopt.reports.facts import ModelFacts, plain
from costopt.reports.words import description_text, model_text, summary_text


def facts_of(model: Model) -> ModelFacts:
    return describe_point(model.scorer.chain, model.performance, model.regret)


def deliver(given: Recalibrate | Select, model: Model) -> None:
    if given.out:
        model.save(given.out)
    saved = f"Wrote {given.out}" if given.out else "Add --out FILE to save this model."
    emit(given, facts := facts_of(model), f"{model_text(facts)}\n{saved}")


def from_scores(given: FromScores) -> None:
    inputs.prepare_folder(given.out, RESULT_NAMES, given.data, given.cost_matrix)
    X, y = inputs.labelled_table(given, given.data, [given.target])
    arguments: Parameters = inputs.data_arguments(given) | {
        "against": given.against,
        "column": given.score,
    }
    result = calibrate(X, y, inputs.costs(given, y.unique()), **arguments)
    if given.out:
        write_result(given.out, result)
    saved = (
        f"Wrote {', '.join(RESULT_NAMES)} to {given.out}"
        if given.out
        else "Add --out FOLDER to keep the model and the report."
    )
    emit(given, facts := result.summary(), f"{summary_text(facts)}\n{saved}")


def recalibrate(given: Recalibrate) -> None:
    path = inputs.model_path(given.model)
    inputs.check_out(given.out, inputs.MODEL_SUFFIXES, path, given.data)
    model = load(path, given.trusted or ())
    if given.target:
        X, y = inputs.labelled_table(given, given.data, [given.target])
    else:
        X, y = read_table(given.data, model.columns, given.sheet), None
    deliver(
        given,
        model.recalibrate(
            X, y, slope=given.slope, check=given.check, **inputs.data_arguments(given)
        ),
    )


def describe(given: Describe) -> None:
    model = load(inputs.model_path(given.model), given.trusted or ())
    chain = model.scorer.chain
    classes, kinds = (
        chain.calibration.classes,
        {column.name: kind_of(column) for column in chain.columns.used},
    )
    columns = {name: kinds.get(name, "cost") for name in model.columns}
    decisions = chain.policy.costs.decisions(classes).labels
    costs = {
        label: dict(zip(decisions, row, strict=True))
        for label, row in zip(classes.labels, cost_cells(chain), strict=True)
    }
    facts = facts_of(model)
    more = {
        "columns": columns,
        "costs": costs,
        "prevalence": model.prevalence,
        "recipe": chain.members.recipe,
    }
    emit(
        given,
        {**facts, **more, "versions": model.versions},
        description_text(facts, columns, plain(costs), model.versions),
    )
