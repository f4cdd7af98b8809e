"""What a reader must be told before trusting the figures."""

from costopt.errors import listing
from costopt.reports.facts import DataFacts, Facts, Performance
from costopt.reports.phrases import number, saves

FEW_EVENTS = 50


def leak_warning(data: DataFacts) -> str | None:
    if not data["separating"]:
        return None
    return (
        f"Possible leak: {listing(data['separating'])} alone separates the classes almost "
        "perfectly. If that is not known at decision time, leave it out with drop= (--drop): "
        "the figures will not hold."
    )


def data_notes(data: DataFacts) -> list[str]:
    notes = [f"Left out as constant: {listing(data['constant'])}."] if data["constant"] else []
    if data["identifiers"]:
        names = listing(data["identifiers"])
        notes.append(f"Left out as identifiers: {names}. keep= (--keep) overrides this.")
    if data["text"]:
        notes.append(f"Read as free text: {listing(data['text'])}.")
    if data["grouped_by"] is not None:
        found = (
            f"Rows with the same {data['grouped_by']!r}"
            if data["grouped_by"]
            else "Copies and near-copies of rows"
        )
        notes.append(
            f"{found} share their outcome, as one patient's visits would. They are kept together "
            f"on one side of every split, in {data['groups']:,} groups, so the figures are for new "
            "cases. groups= (--groups) overrides this."
        )
    if data["beyond_limits"]:
        counts = ", ".join(f"{n:,} in {name!r}" for name, n in data["beyond_limits"].items())
        notes.append(f"Values beyond a detection limit are read as that limit: {counts}.")
    return notes


def worries(facts: Facts) -> list[str]:
    """Return what should worry a reader, the gravest first."""
    data, found = facts["data"], []
    rarer, least = (
        min(data["events"], data["rows"] - data["events"]),
        facts["sample_size"]["minimum_rows"],
    )
    if "external" in facts:
        offset = facts["performance"]["calibration_intercept"]
        if (offset["low"] or 0) > 0.1 or (offset["high"] or 0) < -0.1:
            found.append(
                f"The model's risks are too {'low' if offset['estimate'] > 0 else 'high'} here. "
                "Recalibrate it on local rows."
            )
    if rarer < FEW_EVENTS:
        noun = "events" if rarer == data["events"] else "non-events"
        found.append(f"Only {rarer} {noun}: too few for stable figures. Read the intervals.")
    found += reporting_faults(facts["performance"])
    if "search" in facts and least and data["rows"] < least:
        found.append(
            f"A regression on these predictors would call for {least:,} rows, and there are "
            f"{data['rows']:,}."
        )
    if "external" not in facts:
        found.append(
            "The figures are for cases like these. Validate the model before using it at another "
            "site or time."
        )
    return found


def reporting_faults(performance: Performance) -> list[str]:
    """Warn of the ways in which a single metric would mislead about this model."""
    value = {name: metric["estimate"] for name, metric in performance.items()}
    faults = []
    if not saves(performance):
        faults.append("No saving is shown: its interval includes doing as well without a model.")
    if value["sensitivity"] < 0.5 and (value["accuracy"] > 0.8 or value["auroc"] > 0.8):
        faults.append(
            f"Accuracy is {number(value['accuracy'])} and AUROC {number(value['auroc'])}, yet "
            f"sensitivity is only {number(value['sensitivity'])}. Do not quote them without it."
        )
    for high, low in (
        ("sensitivity", "specificity"),
        ("specificity", "sensitivity"),
        ("sensitivity", "ppv"),
    ):
        if value[low] is not None and value[high] - value[low] > 0.5:
            faults.append(
                f"A {high} of {number(value[high])} is bought with a "
                f"{low.replace('ppv', 'PPV')} of {number(value[low])}. Report both."
            )
            break
    slope = performance["calibration_slope"]
    if slope["low"] is not None and (slope["high"] < 0.9 or slope["low"] > 1.1):
        faults.append(f"Calibration is poor: its slope is {number(slope['estimate'])}, not 1.")
    if value["delta_brier"] <= 0:
        faults.append(
            "The probabilities are no better than the event rate alone (null Brier score)."
        )
    return faults
