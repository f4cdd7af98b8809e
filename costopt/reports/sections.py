"""The page as one list of sections over plain tables, for a search and an external validation
alike.

A section that has nothing to say for these facts yields nothing, and is left out.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from costopt.metrics.curves import NEAR_BEST
from costopt.reports import cautions, methods, phrases
from costopt.reports.blocks import Block, Control, Grid, Plots, Source, Text
from costopt.reports.facts import Facts
from costopt.reports.phrases import METRIC_NAMES, number, with_interval

_MOST_TERMS = 4000
_WITHHELD = "withheld"


def _interval(row: pd.Series, key: str, scale: float = 1) -> str:
    low, high = ("low", "high") if key == "estimate" else (f"{key}_low", f"{key}_high")
    found = {"estimate": row[key], "low": row[low], "high": row[high]}
    return with_interval({name: None if pd.isna(x) else x for name, x in found.items()}, scale)


def _differences(facts: Facts, table: Source) -> Iterator[Block]:
    if (found := table("differences")) is None:
        return
    moved = found[found["status"] != "ok"].sort_values("drift", ascending=False)
    yield Text(
        f"These {facts['data']['rows']:,} rows differ clearly from the training rows in "
        f"{len(moved)} of {phrases.count(len(found), 'column')}. The shift is the largest change "
        "in "
        "any share of the rows, such as those above some age."
    )
    rows = [[name, r.status, r.training, r.now, f"{r.drift:.0%}"] for name, r in moved.iterrows()]
    if rows:
        yield Grid(
            "Columns that differ", ["Column", "Finding", "In training", "Here", "Shift"], rows, 4
        )
    promised, seen = facts["external"]["promised"], facts["performance"]
    names = (
        "prevalence",
        "auroc",
        "calibration_slope",
        "calibration_intercept",
        "sensitivity",
        "specificity",
    )
    rows = [
        [METRIC_NAMES[name], with_interval(promised[name]), with_interval(seen[name])]
        for name in names
    ]
    yield Grid(
        "Expected and found, with 95% intervals",
        ["", "Expected from development", "Found here"],
        rows,
    )


def _decision(facts: Facts, table: Source) -> Iterator[Block]:
    if leak := cautions.leak_warning(facts["data"]):
        yield Text(leak, "alert")
    yield Text(
        f"{phrases.rule_in_words(facts)} {phrases.counts_in_words(facts['performance'])}", "lead"
    )
    yield Text(
        " ".join(filter(None, [phrases.saving_in_words(facts), phrases.rival_in_words(facts)]))
    )
    for worry in cautions.worries(facts)[:2]:
        yield Text(worry, "alert")
    if facts["actions"]:
        yield Grid("Actions", *phrases.action_table(facts), 2)
    source = "these rows" if "external" in facts else "new cases like those studied"
    yield Text(
        f"{phrases.costs_in_words(facts)} Figures are for {source}; brackets hold 95% intervals.",
        "note",
    )


def _point(facts: Facts, table: Source) -> Iterator[Block]:
    yield Control()
    low, high = map(number, facts["costs"]["near_best_ratios"])
    yield Text(
        f"A miss costs as much as {number(facts['costs']['ratio'])} false alarms here. The model's "
        f"point stays within {NEAR_BEST:.0%} of the best one if that figure is anywhere from "
        f"{low} to {high}."
    )


def _warnings(facts: Facts, table: Source) -> Iterator[Block]:
    yield from map(Text, cautions.worries(facts)[2:] + cautions.data_notes(facts["data"]))


def _cohort(facts: Facts, table: Source) -> Iterator[Block]:
    data = facts["data"]
    totals = {"others": data["rows"] - data["events"], "events": data["events"]}
    skipped = data["skipped"]
    flow = (
        f"Of {data['rows'] + skipped:,} rows read, {skipped:,} were left out for their label, and"
    )
    flow = (
        flow
        if skipped >= 5
        else "Fewer than five rows were left out for their label, and"
        if skipped
        else "No row was left out:"
    )
    yield Text(f"{flow} {data['rows']:,} were used, with {phrases.count(data['events'], 'event')}.")
    if "external" not in facts:
        yield Text(phrases.sample_size_in_words(facts))
        reasons = {
            "constant": "The same in every row",
            "identifiers": "An identifier",
            "unused": "Dropped, or given another role",
        }
        if rows := [[name, why] for key, why in reasons.items() for name in dict(data)[key]]:  # type: ignore[attr-defined]
            yield Grid("Columns left out", ["Column", "Why"], rows, 2)
    if (found := table("cohort")) is None:
        yield Text(
            "This run was made before predictors were tabulated. Search again to get their table.",
            "note",
        )
        return

    def cell(row: pd.Series, side: str) -> str:
        values = row[[side, f"{side}_low", f"{side}_high"]].to_numpy(float)
        if np.isnan(values[0]):
            return _WITHHELD
        if row["measure"] == "count":
            return f"{values[0]:,.0f} ({values[0] / totals[side]:.1%})"
        middle, low, high = (
            np.datetime64(int(x), "D") if row["measure"] == "date" else number(x) for x in values
        )
        return f"{middle} ({low} to {high})"

    rows = [
        [
            row["column"],
            row["level"] or "length" * (row["measure"] == "length"),
            *(cell(row, side) for side in totals),
        ]
        for _, row in found.iterrows()
    ]
    head = ["Predictor", "", f"No event ({totals['others']:,})", f"Event ({totals['events']:,})"]
    yield Grid("Predictors by outcome: median (quartiles), or count (share)", head, rows, 2)
    shown = found["column"].nunique()
    rest = f" Only the first {shown} predictors are shown." if shown < data["columns"] else ""
    yield Text(
        "A predictor with no line for missing values has none. No group of one to four people is "
        f"shown.{rest}",
        "note",
    )


def _use(facts: Facts, table: Source) -> Iterator[Block]:
    yield from map(Text, phrases.columns_in_words(facts))
    yield Plots(["importance"])
    if (effects := table("effects")) is not None and len(effects):
        yield Plots(["effects"], wide=True)
    yield Text(
        "Both are measured on made-up rows whose columns are each spread as in training. They "
        "describe the model, not causes, and columns that move together share their credit.",
        "note",
    )
    if (terms := table("equation")) is not None and len(terms) <= _MOST_TERMS:
        keys = [key for key in ("class", "column") if key in terms]
        is_reference = (terms["term"] == "level") & ~terms.duplicated([*keys, "term"])
        rows = [
            [
                *map(str, row[keys]),
                row["term"],
                _value(row["value"]) + " (reference)" * first,
                f"{row['coefficient']:.7g}",
            ]
            for (_, row), first in zip(terms.iterrows(), is_reference, strict=True)
        ]
        yield Text(methods.EQUATION)
        yield Grid(
            "The equation",
            [*map(str.capitalize, keys), "Term", "Value", "Coefficient"],
            rows,
            len(keys) + 2,
        )


def _value(value: object) -> str:
    return (
        "(empty)"
        if value == ""
        else value
        if isinstance(value, str)
        else ""
        if pd.isna(value)
        else f"{value:.8g}"
    )


def _rivals(facts: Facts, table: Source) -> Iterator[Block]:
    yield Plots(["roc", "calibration", "decision_curve", "precision_recall"])
    yield Text(
        "Net benefit counts each catch as 1, less each false alarm at the odds of the threshold.",
        "note",
    )
    if (found := table("comparison")) is None:
        return
    for name, part in found.groupby("against", sort=False):
        rows = [
            [
                METRIC_NAMES[metric],
                *(
                    _interval(row, key, 1000 if "cost" in metric else 1)
                    for key in ("estimate", "rival", "difference")
                ),
            ]
            for (_, metric), row in part.iterrows()
        ]
        yield Grid(
            f"Against {name}, on the same rows", ["", "This model", str(name), "Difference"], rows
        )
    yield Text(methods.RIVALS, "note")


def _by(name: str) -> Callable[[Facts, Source], Iterator[Block]]:
    def section(facts: Facts, table: Source) -> Iterator[Block]:
        if (found := table(name)) is None:
            return
        metrics = ("auroc", "calibration_slope", "sensitivity", "flag_rate")
        rows = [
            [
                str(key),
                f"{r['rows']:,.0f}",
                f"{r['events']:,.0f}",
                number(r["observed_over_expected"]),
                *(_interval(r, m) for m in metrics),
            ]
            for key, r in found.iterrows()
        ]
        yield Plots([name], wide=True)
        yield Grid(
            "With 95% intervals",
            [
                "",
                "Rows",
                "Events",
                "Observed over expected",
                *map(METRIC_NAMES.__getitem__, metrics),
            ],
            rows,
        )

    return section


def _metrics(facts: Facts, table: Source) -> Iterator[Block]:
    yield Plots(["front", "cost_threshold", "cost_curve", "confusion_matrix"])
    levels, performance = _no_skill(facts), facts["performance"]
    # Counts are left to the plot's rates where one of them is small, since the rest would give it
    # away.
    counts = ("tp", "fp", "fn", "tn")
    hidden = counts if any(0 < performance[name]["estimate"] < 4.5 for name in counts) else ()
    rows = [
        [
            name if "[" in name else name.replace("_", " "),
            with_interval(metric),
            number(levels[name]) if name in levels else "",
        ]
        for name, metric in performance.items()
        if name not in hidden
    ]
    yield Grid(
        "Every metric at the model's point", ["Metric", "Estimate (95% interval)", "No skill"], rows
    )
    yield Text(
        "Relative cost is 0 for perfect decisions and 1 for giving every case the same one. No "
        "skill "
        "is that one decision for costs and accuracy, the event rate for probabilities, and "
        "otherwise "
        "flagging as many cases at random. No single metric describes a model.",
        "note",
    )


def _no_skill(facts: Facts) -> dict[str, float]:
    """Return what flagging as many cases at random, or the best constant decision, would score."""
    value = {name: metric["estimate"] for name, metric in facts["performance"].items()}
    rate, flagged = value["prevalence"], value["flag_rate"]
    constant: float = min(facts["baselines"][key] for key in ("flag_none", "flag_all"))
    zeros = ("savings", "mcc", "informedness", "markedness", "weighted_kappa", "delta_brier")
    return dict.fromkeys(zeros, 0.0) | {
        "expected_cost": constant,
        "total_cost": constant * sum(value[cell] for cell in ("tp", "fp", "fn", "tn")),
        "relative_cost": 1,
        "sensitivity": flagged,
        "specificity": 1 - flagged,
        "fpr": flagged,
        "fnr": 1 - flagged,
        "ppv": rate,
        "npv": 1 - rate,
        "f1": 2 * rate * flagged / (rate + flagged),
        "g_mean": (flagged * (1 - flagged)) ** 0.5,
        "balanced_accuracy": 0.5,
        "accuracy": value["majority_rate"],
        "auroc": 0.5,
        "auprc": rate,
        "brier": value["null_brier"],
    }


def _members(facts: Facts, table: Source) -> Iterator[Block]:
    if "search" not in facts:
        return
    rows = [
        [
            phrases.member_name(m),
            m["resampler"],
            m["loss"],
            f"{m['weight']:.0%}",
            number(m["training_cost_ratio"]),
        ]
        for m in facts["recipe"]
    ]
    yield Grid(
        "The blend", ["Learner", "Resampler", "Loss", "Weight", "Tilt toward events"], rows, 3
    )
    rows = [
        [
            e["treatment"],
            e["verdict"],
            str(e["trials"]),
            "" if e["change"] is None else f"{e['change']:+.1%}",
        ]
        for e in facts["treatments"]
    ]
    yield Grid(
        "Did these treatments of imbalance help?",
        ["Treatment", "Verdict", "Trials", "Change in loss"],
        rows,
        2,
    )
    yield Text(
        "The tilt is the factor by which training raised the odds of an event; calibration undoes "
        "it. "
        "A verdict compares the best trial with a treatment to the best of the same learner "
        "without. "
        "Their other settings differ too, so it is a guide and not an experiment.",
        "note",
    )


def _methods(facts: Facts, table: Source) -> Iterator[Block]:
    yield from map(Text, methods.paragraphs(facts))


def _checklist(facts: Facts, table: Source) -> Iterator[Block]:
    present = {title for title, section in SECTIONS[:-1] if next(section(facts, table), None)}
    yield Grid(
        "TRIPOD+AI (Collins and others, BMJ 2024), item by item",
        ["Item", "Topic", "Where"],
        methods.checklist(present),
        3,
    )


SECTIONS: list[tuple[str, Callable[[Facts, Source], Iterator[Block]]]] = [
    ("How these rows differ", _differences),
    ("What to do", _decision),
    ("Other operating points", _point),
    ("Further cautions", _warnings),
    ("Who was studied", _cohort),
    ("What the model uses", _use),
    ("Performance", _rivals),
    ("Subgroups", _by("subgroups")),
    ("Over time", _by("periods")),
    ("Costs and metrics", _metrics),
    ("How the model was built", _members),
    ("Methods", _methods),
    ("Reporting checklist", _checklist),
]


def sections(facts: Facts, table: Source) -> list[tuple[str, list[Block]]]:
    return [
        (title, blocks) for title, section in SECTIONS if (blocks := list(section(facts, table)))
    ]
