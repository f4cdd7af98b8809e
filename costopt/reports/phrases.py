"""Numbers and costs as a reader would say them."""

from costopt.errors import listing
from costopt.hints import Plain
from costopt.learners.candidate import MemberRecipe, family_of
from costopt.reports.facts import Facts, ModelFacts, Performance
from costopt.views.registry import PLAIN

METRIC_NAMES = {
    "expected_cost": "Cost per 1,000 cases",
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "flag_rate": "Share flagged",
    "prevalence": "Event rate",
    "net_benefit": "Net benefit",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


def number(value: float | None) -> str:
    """
    >>> number(1234.5), number(0.012345), number(None)
    ('1,234', '0.0123', 'n/a')
    """
    if value is None or value != value:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 12) + 0:.3g}"


def with_interval(metric: dict[str, Plain], scale: float = 1) -> str:
    estimate, low, high = (
        number(None if metric[key] is None else metric[key] * scale)
        for key in ("estimate", "low", "high")
    )
    return estimate if metric["low"] is None else f"{estimate} ({low} to {high})"


def count(value: float, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def costs_in_words(facts: Facts) -> str:
    costs, labels = facts["costs"], facts["data"]["labels"]

    def amount(actual: int, predicted: int) -> str:
        cell, mean = costs["cells"][actual][predicted], costs["means"][actual][predicted]
        if isinstance(cell, list):
            return f"costs between {number(cell[0])} and {number(cell[1])}"
        if cell is None or isinstance(cell, str):
            source = "its own amount" if cell is None else f"the value in column {cell!r}"
            return f"costs {source} ({number(mean)} on average)"
        return f"costs {number(cell)}" if cell >= 0 else f"earns {number(-cell)}"

    if len(labels) == 2 and not facts["actions"]:
        text = f"The event is {labels[1]!r}. A miss {amount(1, 0)}; a false alarm {amount(0, 1)}"
        for name, code in (("a catch", 1), ("a correct pass", 0)):
            text += f"; {name} {amount(code, code)}" if costs["cells"][code][code] != 0 else ""
    else:
        rows = [
            f"for class {label!r}, "
            + ", ".join(
                f"{'predicting ' * (not facts['actions'])}{other!r} {amount(actual, predicted)}"
                for predicted, other in enumerate(costs["decisions"])
                if costs["cells"][actual][predicted] != 0
            )
            for actual, label in enumerate(labels)
        ]
        text = f"Events are {listing(facts['data']['event_labels'])}. Costs: " + "; ".join(rows)
    if costs["assumed"]:
        return f"No costs were given, so they are assumed from the imbalance ratio. {text}."
    if any(isinstance(cell, list) for row in costs["cells"] for cell in row):
        return f"{text}. Expected costs below take each range at its middle."
    return f"{text}."


def rule_in_words(model: ModelFacts) -> str:
    if model["actions"] and model["threshold"] is not None:
        steps = [
            f"{a['action']!r} from {band[0]:.3g}" for a in model["actions"] if (band := a["band"])
        ]
        rule = f"Act on a case by its probability: {', '.join(steps)}."
    elif model["threshold"] is not None:
        rule = f"Flag a case when its probability is at least {model['threshold']:.3g}."
        if model["score_threshold"] is not None:
            rule = f"{rule[:-1]}, which is a score of {model['score_threshold']:.6g} or more."
    elif abs(model["cost_multiplier"] - 1) < 1e-9:
        rule = "Give each case the decision with the lowest expected cost."
    else:
        factor = number(model["cost_multiplier"])
        rule = f"Give each case its cheapest decision, counting a miss {factor} times its cost."
    if idle := [action["action"] for action in model["actions"] if action["never_cheapest"]]:
        rule += f" {listing(idle)} is never the cheapest action."
    if model["regret"] is not None:
        rule += (
            f" Within the cost ranges, its worst-case regret is {number(model['regret'])} per case."
        )
    return rule


def counts_in_words(performance: Performance) -> str:
    events = 1000 * performance["prevalence"]["estimate"]
    caught = events * performance["sensitivity"]["estimate"]
    needless = (1000 - events) * performance["fpr"]["estimate"]
    digits = 1 if events < 10 else 0
    events, caught = round(events, digits), round(caught, digits)
    money = performance.get("money_caught", {}).get("estimate")
    return (
        f"Of 1,000 cases, {events:g} are events: {caught:g} are caught and "
        f"{events - caught:.{digits}f} missed, and {needless:.{digits}f} other cases are "
        "flagged needlessly."
    ) + ("" if money is None else f" That catches {money:.0%} of the money at stake.")


def saves(performance: Performance) -> bool:
    """A saving is claimed only where its whole interval lies above zero."""
    return bool((performance["savings"]["low"] or 0) > 0)


def saving_in_words(facts: Facts) -> str:
    performance, baselines = facts["performance"], facts["baselines"]
    names = {
        "flag_none": "flagging none",
        "flag_all": "flagging all",
        "logistic": "plain logistic regression",
    }
    if facts["actions"]:
        names["flag_none"] = f"giving every case {facts['costs']['decisions'][0]!r}"
        names["flag_all"] = "the best other action for all"
    others = ", ".join(
        f"{number(1000 * baselines[key])} for {name}"
        for key, name in names.items()
        if baselines.get(key) is not None
    )
    cheaper = names[min(("flag_none", "flag_all"), key=baselines.__getitem__)]
    cost = with_interval(performance["expected_cost"], 1000)
    text = f"Per 1,000 cases that costs {cost}, against {others}. "
    if not saves(performance):
        return f"{text}The data does not show that this is cheaper than {cheaper}."
    return f"{text}It saves {with_interval(performance['savings'], 1000)} against {cheaper}."


def columns_in_words(facts: Facts) -> list[str]:
    if not facts["leading_columns"]:
        return []
    overall = number(facts["performance"]["auroc"]["estimate"])
    return [
        f"The model leans most on {listing(facts['leading_columns'])}. Each must be known at "
        "decision time.",
        *(
            f"For rows with a new level of {name!r}, expect an AUROC of {number(auroc)}, against "
            f"{overall} overall."
            for name, auroc in facts.get("new_levels", {}).items()
        ),
    ]


def member_name(member: MemberRecipe) -> str:
    view, classifier = family_of(member)
    return classifier if view == PLAIN else f"{classifier} on {view}"


def rival_in_words(facts: Facts) -> str:
    if facts["against"] is None:
        return ""
    cost, auroc = (
        {
            key: metric[name]
            for key, name in (
                ("estimate", "difference"),
                ("low", "difference_low"),
                ("high", "difference_high"),
            )
        }
        for metric in (facts["performance"]["expected_cost"], facts["performance"]["auroc"])
    )
    verdict = (
        "is cheaper"
        if (cost["high"] or 0) < 0
        else "is dearer"
        if (cost["low"] or 0) > 0
        else "is not shown to be cheaper"
    )
    return (
        f"Against {facts['against']!r} the model {verdict}: its cost differs by "
        f"{with_interval(cost, 1000)} per 1,000 cases, and its AUROC by {with_interval(auroc)}."
    )


def sample_size_in_words(facts: Facts) -> str:
    size, rows = facts["sample_size"], facts["data"]["rows"]
    parameters = count(size["parameters"], "candidate parameter")
    each = f"There are {number(size['events_per_parameter'])} events for each of {parameters}"
    if (least := size["minimum_rows"]) is None:
        return f"{each}; the fit is too weak to work out Riley's minimum sample size."
    verdict = "meet" if rows >= least else "fall short of"
    return (
        f"{each}, and the {rows:,} rows {verdict} Riley's minimum of {least:,} for a regression at "
        f"this event rate and fit (Cox-Snell R-squared {number(size['r_squared'])})."
    )


def action_table(model: ModelFacts) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            str(action["action"]),
            "never"
            if action["never_cheapest"]
            else " to ".join(map(number, action["band"] or ())) or "depends on the case",
            "n/a" if action["share"] is None else f"{action['share']:.1%}",
            number(None if action["cost"] is None else 1000 * action["cost"]),
        ]
        for action in model["actions"]
    ]
    return ["Action", "Probability", "Share of cases", "Cost per 1,000 cases"], rows
