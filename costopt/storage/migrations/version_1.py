"""From format version 1, in which "$" named a record's kind and other objects were mappings."""

import numpy as np
from scipy.special import ndtri

from costopt.columns.profile import GRID, Profile
from costopt.hints import Plain
from costopt.learners.committees import Committees
from costopt.learners.kernels import KernelMachine
from costopt.storage.migrations.skops_reader import read_attributes
from costopt.views.encoding import Encoder

_ENSEMBLES = {
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
}
_TREE_KEYS = ("starts", "children", "features", "thresholds", "missing_goes_left")


def upgrade(kind: str, content: Plain, blob: bytes) -> Plain:
    if kind == "run":
        content["signature"] |= {"text": [], "monotone": {}, "against": None}
        content["settings"]["space"] |= {"views": [], "view": {}, "changes": None}
        return content
    return {"model": _model, "trial": _trial, "problem": _problem}[kind](content, blob)


def _fields(old: Plain, blob: bytes) -> Plain:
    return {key: _record(value, blob) for key, value in old.items()}


def _record(old: Plain, blob: bytes) -> Plain:
    if isinstance(old, list):
        return [_record(item, blob) for item in old]
    if not isinstance(old, dict):
        return old
    # A cost column could be named "$" too, but its value is no text.
    if not isinstance(old.get("$"), str):
        return {"kind": "mapping", "items": [list(item) for item in _fields(old, blob).items()]}
    kind = old.pop("$")
    record = {"kind": kind} | _fields(old, blob)
    return _CHANGES[kind](record, blob) if kind in _CHANGES else record


def _model(old: Plain, blob: bytes) -> Plain:
    scorer, performance = (_fields(old.pop(key), blob) for key in ("scorer", "performance"))
    model = _fields(old, blob)
    # The members were stored as one weighted sum, which is now the only member.
    members = {"kind": "members", "predictors": [scorer["predictor"]]}
    calibration = {"kind": "calibration", "slopes": np.ones(1), "prevalence": model["prevalence"]}
    policy = {"kind": "policy", "limits": _record({}, blob), "confidence": None}
    rows = scorer["check_rows"]["shape"][0]
    check_rows = {
        "kind": "features",
        "values": scorer["check_rows"],
        "dates": np.empty((rows, 0)),
        "texts": [],
    }
    chain = {
        "kind": "chain",
        "columns": _columns(scorer, blob),
        "members": members | {"recipe": scorer["recipe"], "check_rows": check_rows},
        "calibration": calibration | _picked(scorer, "classes", "intercept", "shares"),
        "policy": policy | _picked(model, "costs", "cut"),
    }
    values = zip(("estimate", "low", "high"), _array(performance["values"], blob).T, strict=True)
    columns = {"kind": "mapping", "items": [["metric", performance["metrics"]], *map(list, values)]}
    figures = {"performance": {"kind": "table", "columns": columns}, "front": None}
    return (
        model
        | figures
        | {"kind": "model", "chain": chain, "held_out": [scorer["evidence"] | {"periods": None}]}
    )


def _trial(old: Plain, blob: bytes) -> Plain:
    trial = _fields(old, blob)
    return trial | {"kind": "trial", "own_logits": trial["probe"], "new_level_logits": None}


def _problem(old: Plain, blob: bytes) -> Plain:
    parts = {key: {"kind": key} | _fields(old.pop(key), blob) for key in ("folds", "findings")}
    problem = _fields(old, blob)
    parts["findings"] |= {"beyond_limits": _record({}, blob), "grouped_by": None, "codes": []}
    problem |= {"against": None, "cohort": None, "merit": 0.0}
    parts["folds"]["order"], problem["monotone"] = None, _record({}, blob)
    return problem | parts | {"kind": "problem", "columns": _columns(problem, blob)}


def _array(record: Plain, blob: bytes) -> np.ndarray:
    data = blob[record["at"][0] : sum(record["at"])]
    return np.frombuffer(data, record["dtype"]).reshape(record["shape"])


def _picked(record: Plain, *keys: str) -> Plain:
    return {key: record[key] for key in keys}


def _columns(owner: Plain, blob: bytes) -> Plain:
    """Units, zones and centuries were not stored, so cells are read as they always were."""
    schema, stored, used = owner["schema"], owner["check_rows"], []
    features = iter(_array(stored, blob).T)
    for column in schema["columns"]:
        values, *_ = (next(features) for _ in [0, *column.get("parts", ())])
        profile = _rough_profile(
            values.astype(float) + column.get("origin", 0), column.get("levels")
        )
        unknown: Plain = {"unit": None, "zone": "unknown", "offsets": [], "last_year": 2039}
        used.append(
            column
            | unknown
            | {
                "window": [-np.inf, np.inf],
                "hashes": np.empty(0, np.uint64),
                "gaps_were_text": False,
                "profile": profile,
            }
        )
    spelling = schema["spelling"] | {"grouped": True}
    return schema | {"kind": "columns", "used": used, "spelling": spelling}


def _rough_profile(values: np.ndarray, levels: list[str] | None) -> Profile:
    """The check rows were drawn from a normal with each feature's mean and deviation."""
    nothing, present = np.empty(0), values[~np.isnan(values)]
    if levels is not None:
        return Profile.of_levels(np.full(len(levels), 1 / len(levels)), 0.5 * ("" in levels))
    spread = ndtri(GRID.clip(1e-4, 1 - 1e-4)) * present.std(ddof=1) if len(present) > 3 else nothing
    return Profile(0.25, present.sum() / max(len(present), 1) + spread, nothing, nothing, nothing)


def _forest(record: Plain, blob: bytes) -> Plain:
    width = record["view"]["sources"]["shape"][0]
    trees = {"kind": "trees", "values": record["shares"], "width": width}
    return record | {"trees": trees | _picked(record, *_TREE_KEYS)}


def _wrapped(record: Plain, blob: bytes) -> Plain:
    """Built-in learners were library objects too. They become arrays, without their library."""
    start, size = record["estimator"]["at"]
    fitted = read_attributes(blob[start : start + size], _ENSEMBLES | {"SVC"})
    # Only a user's own arguments lead to what arrays cannot stand for; that stays an object.
    if fitted is None:
        return record
    try:
        if hasattr(fitted, "support_vectors_"):
            if fitted.probability is True or fitted.kernel is None:
                return record
            machine = KernelMachine.of(fitted, Encoder([]), fitted._gamma, fitted._n_support)
            return {"kind": "kernel_machine"} | vars(machine) | _picked(record, "encoder")
        committees = Committees.of(fitted, Encoder([]), record["smoothing"])
        return {"kind": "committees"} | vars(committees) | _picked(record, "encoder")
    except AttributeError:
        return record


_CHANGES = {
    "costs": lambda record, blob: record | {"actions": None},
    "forest": _forest,
    "wrapped": _wrapped,
}
