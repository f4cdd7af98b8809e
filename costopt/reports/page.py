"""The HTML report."""

import base64
import io
import warnings

import jinja2

from costopt.errors import listing
from costopt.metrics.curves import NEAR_BEST
from costopt.reports import cautions, phrases
from costopt.reports.facts import Facts
from costopt.reports.phrases import count
from costopt.reports.plots import KINDS, Tables, draw

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("costopt.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": phrases.number, "with_interval": phrases.with_interval}
_CONTROL_COLUMNS = ["sensitivity", "specificity", "expected_cost", "threshold", "cost_multiplier"]


def render(facts: Facts, tables: Tables) -> str:
    front, performance = tables["front"], facts["performance"]
    points = front[_CONTROL_COLUMNS].astype(object)
    return _TEMPLATES.get_template("report.html").render(
        facts,
        leak=cautions.leak_warning(facts["data"]),
        warnings=cautions.data_notes(facts["data"]) + cautions.reporting_faults(performance),
        costs_in_words=phrases.costs_in_words(facts),
        rule=phrases.rule_in_words(facts),
        counts=phrases.counts_in_words(performance),
        saving=phrases.saving_in_words(facts),
        control={
            "points": points.where(points.notna(), None).to_dict("records"),
            "recommended": int(front["recommended"].argmax()),
            "prevalence": performance["prevalence"]["estimate"],
            "baselines": facts["baselines"],
        },
        no_skill=_no_skill(facts),
        near_best=NEAR_BEST,
        pictures={kind: _picture(kind, tables) for kind in KINDS},
        methods=_methods(facts) if "search" in facts else "",
    )


def _picture(kind: str, tables: Tables) -> str:
    """Return SVG for an img element, where nothing in it can run."""
    picture = io.BytesIO()
    # A label in a script that the font lacks is no reason to alarm anyone.
    with warnings.catch_warnings(action="ignore"):
        draw(kind, tables).savefig(picture, format="svg", metadata={"Date": None})
    return base64.b64encode(picture.getvalue()).decode()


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


def _methods(facts: Facts) -> str:
    data, search = facts["data"], facts["search"]
    splits = f"{search['folds']}-fold cross-validation"
    if search["forward"]:
        splits = f"validation on {search['folds']} successive periods, each after its training rows"
    if data["groups"]:
        splits += f", keeping each of {data['groups']:,} groups on one side of every split"
    members = len(facts["recipe"])
    model = f"a blend of {members} calibrated trials" if members > 1 else "one calibrated trial"
    model += ", refitted on all rows"
    sampler = "tree-structured Parzen estimator" if search["sampler"] == "tpe" else "random sampler"
    versions = ", ".join(f"{name} {number}" for name, number in search["versions"].items())
    sentences = [
        f"We developed a cost-sensitive classifier on {data['rows']:,} rows with "
        f"{count(data['columns'], 'predictor')} and {count(data['events'], 'event')} "
        f"({listing(data['event_labels'])}).",
        phrases.costs_in_words(facts),
        "Rows carried sample weights." if data["weighted"] else "",
        f"Probabilities and figures were adjusted to an event rate of {data['prevalence']:g}."
        if data["prevalence"]
        else "",
        f"An Optuna study ({sampler}; space {search['space']!r}) completed "
        f"{count(search['complete'], 'trial')} over resampling, class weighting, loss, classifier "
        f"and hyperparameters, under {splits}.",
        "Imputation, scaling, feature selection and resampling were fitted on training folds only.",
        f"The final model is {model}.",
        phrases.rule_in_words(facts),
        f"Performance was estimated on {search['reported_rows']:,} out-of-fold rows, with "
        "calibration and blending repeated without the fold being scored; 95% intervals come from "
        f"a Bayesian bootstrap of {'groups' if data['groups'] else 'rows'}.",
        "This is internal validation only.",
        f"Software: {versions}. Seed {search['seed']}; data fingerprint {data['fingerprint']}.",
    ]
    return " ".join(filter(None, sentences))
