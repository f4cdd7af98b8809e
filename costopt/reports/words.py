"""Results as plain text."""

import textwrap
from collections.abc import Sequence

import pandas as pd

from costopt.files.output import printable
from costopt.hints import Plain
from costopt.reports.cautions import data_notes, leak_warning, worries
from costopt.reports.facts import DataFacts, Facts, ModelFacts, Performance, Status
from costopt.reports.phrases import (
    action_table,
    columns_in_words,
    costs_in_words,
    count,
    counts_in_words,
    member_name,
    number,
    rival_in_words,
    rule_in_words,
    saving_in_words,
    with_interval,
)

_GLOSSES = {
    "ppv": ", the share of flagged cases that are events",
    "expected_cost": " for each case",
    "relative_cost": "; 0 is perfect, and 1 is one decision for all",
}
_HEADLINE = ("sensitivity", "specificity", "ppv", "auroc", "expected_cost", "relative_cost")


def data_check(data: DataFacts) -> str:
    lines = [leak_warning(data), _data_line(data), *data_notes(data)]
    return _wrapped(lines)


def _data_line(data: DataFacts) -> str:
    line = (
        f"{data['rows']:,} rows, {count(data['columns'], 'column')}, "
        f"{count(data['events'], 'event')} (imbalance ratio {number(data['imbalance_ratio'])})."
    )
    if data["prevalence"]:
        line += f" Figures are for a stated event rate of {number(100 * data['prevalence'])}%."
    return line


def summary_text(facts: Facts) -> str:
    performance = facts["performance"]
    highlights = pd.DataFrame(facts["highlights"]).set_index("point")
    shown = highlights[["sensitivity", "specificity", "ppv", "expected_cost"]].map(number)
    if facts["score_threshold"] is not None:
        shown["score"] = highlights["score_threshold"].map(number)
    rule = "threshold" if facts["threshold"] is not None else "cost_multiplier"
    shown[rule.replace("cost_multiplier", "times a miss counts")] = highlights[rule].map(number)
    shown[""] = highlights["recommended"].map({True: "<- recommended", False: ""})
    decision = [
        rule_in_words(facts),
        counts_in_words(performance),
        saving_in_words(facts),
        rival_in_words(facts),
    ]
    sections = [
        _wrapped([leak_warning(facts["data"]), *decision]) + _actions(facts),
        _wrapped(
            [*(f"Caution: {worry}" for worry in worries(facts)[:2]), *columns_in_words(facts)]
        ),
        _wrapped([_data_line(facts["data"]), *data_notes(facts["data"]), costs_in_words(facts)]),
        "Expected on new rows, with 95% intervals:\n" + _headline(performance),
        f"Some of the {count(facts['front_points'], 'operating point')} to choose from:\n"
        + shown.reset_index().to_string(index=False),
    ]
    return "\n\n".join(sections + ([_wrapped(_ending(facts))] if "search" in facts else []))


def _ending(facts: Facts) -> list[str | None]:
    search = facts["search"]
    failures = ", ".join(f"{n} {cause}" for cause, n in search["failures"].items())
    members = ", ".join(dict.fromkeys(member_name(member) for member in facts["recipe"]))
    return [
        f"{count(search['complete'], 'trial')} completed in {search['seconds']:.1f} s"
        f"{f' (also {failures})' if failures else ''}; "
        f"ended by: {search['ended_by'] or 'not yet'}. The model uses {members}.",
        "An unexpected error is a fault in costopt or in a learner, not in your data. The "
        "'traceback' column of the trials (trials.csv) says where it arose."
        if "unexpected error" in search["failures"]
        else None,
    ]


def model_text(model: ModelFacts) -> str:
    performance = model["performance"]
    if performance["sensitivity"]["estimate"] is None:
        return _wrapped([rule_in_words(model), "Use `costopt evaluate` to see how that performs."])
    return (
        _wrapped([rule_in_words(model), counts_in_words(performance)])
        + _actions(model)
        + "\n"
        + _headline(performance)
    )


def _headline(performance: Performance) -> str:
    return "\n".join(
        f"  {name:<14} {with_interval(performance[name])}{_GLOSSES.get(name, '')}"
        for name in _HEADLINE
    )


def _actions(model: ModelFacts) -> str:
    head, rows = action_table(model)
    return "\n" + printable(pd.DataFrame(rows, columns=head).to_string(index=False)) if rows else ""


def description_text(
    model: ModelFacts, columns: dict[str, str], costs: dict[str, Plain], versions: dict[str, str]
) -> str:
    matrix = pd.DataFrame(costs, dtype=object).T.fillna("by row")
    sections = [
        "Columns:\n" + "\n".join(f"  {name} ({kind})" for name, kind in columns.items()),
        "Costs, by actual class and decision (the event is "
        f"{model['positive']!r}):\n{matrix.to_string()}",
        model_text(model),
        _wrapped(
            ["Saved with " + ", ".join(f"{name} {number}" for name, number in versions.items())]
        ),
    ]
    return "\n\n".join(sections)


def table_text(table: pd.DataFrame) -> str:
    return printable(table.to_string(float_format=number, na_rep="n/a"))


def comparison_text(
    table: pd.DataFrame, rankings: dict[str, pd.DataFrame], tests: pd.DataFrame
) -> str:
    shown = ["accuracy", "f1_weighted", "auroc", "mean", "expected_cost", "relative_cost", "pairs"]
    sections = [
        "Accuracy, F1 and their mean with AUROC are at threshold 0.5; costs at each pair's own."
    ]
    sections += [table_text(ranking[shown]) for ranking in rankings.values()]
    sections.append(table_text(tests.set_index(["factor", "metric", "test"])))
    reasons = table.groupby("reason").size()
    sections += [
        _wrapped([f"{count(n, 'pair')} failed: {reason}" for reason, n in reasons.items()])
    ]
    return "\n\n".join(filter(None, sections))


def status_text(status: Status) -> str:
    left = "unknown" if status["time_left"] is None else f"{status['time_left']:.0f} s"
    failures = ", ".join(f"{n} {cause}" for cause, n in status["failures"].items()) or "none"
    lines = [
        f"State: {status['state']}"
        + (f" ({status['ended_by']})" if status["state"] == "finished" else ""),
        f"Trials: {status['trials']} ({status['complete']} complete, {status['running']} running)",
        f"Failures: {failures}",
        f"Time: {status['elapsed']:.0f} s spent; time left: {left}",
        "Best single trial over time (search figures; quote the report's):",
    ]
    lines += [
        f"  {best['elapsed']:8.1f} s  trial {best['trial']:<5} loss {best['objective']:.4f}  "
        f"expected cost {number(best['expected_cost'])}"
        for best in status["best_over_time"]
    ]
    return "\n".join(lines)


def _wrapped(lines: Sequence[str | None]) -> str:
    filled = (textwrap.fill(printable(line), 100, break_on_hyphens=False) for line in lines if line)
    return "\n".join(filled)
