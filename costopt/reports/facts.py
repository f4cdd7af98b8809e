"""What reports are made from: plain data that strict JSON can hold, as in summary.json."""

import math
from typing import NotRequired, TypeAlias, TypedDict

import numpy as np

from costopt.hints import Label, Plain
from costopt.learners.candidate import MemberRecipe

# By metric, then "estimate", "low" and "high". What is undefined is None.
Performance: TypeAlias = dict[str, dict[str, Plain]]


class DataFacts(TypedDict):
    rows: int
    skipped: int
    columns: int
    events: int
    event_labels: list[Label]
    labels: list[Label]
    class_counts: list[int]
    imbalance_ratio: float
    prevalence: float | None
    groups: int | None
    weighted: bool
    fingerprint: str
    constant: list[str]
    identifiers: list[str]
    unused: list[str]
    monotone: list[str]
    separating: list[str]
    beyond_limits: dict[str, int]
    grouped_by: str | None
    text: list[str]


class CostFacts(TypedDict):
    """A cell is a number, a [low, high] range, a column's name, or None for per-row values."""

    cells: list[list[float | list[float] | str | None]]
    decisions: list[Label]
    means: list[list[float]]
    assumed: bool
    ratio: float
    near_best_ratios: tuple[float, float]


class Action(TypedDict):
    """`band` holds the probabilities that lead to it, where fixed costs make that so."""

    action: Label
    band: list[float] | None
    share: float | None
    cost: float | None
    never_cheapest: bool


class SampleSize(TypedDict):
    parameters: int
    events_per_parameter: float
    r_squared: float
    minimum_rows: int | None


class External(TypedDict):
    promised: Performance
    versions: dict[str, str]


class ModelFacts(TypedDict):
    positive: Label | list[Label]
    threshold: float | None
    cost_multiplier: float
    score_threshold: float | None
    limits: dict[str, float]
    regret: float | None
    actions: list[Action]
    performance: Performance


class Treatment(TypedDict):
    treatment: str
    trials: int
    change: float | None
    verdict: str


class SearchFacts(TypedDict):
    trials: int
    complete: int
    failures: dict[str, int]
    seconds: float
    ended_by: str | None
    space: str
    sampler: str
    folds: int
    forward: bool
    reported_rows: int
    seed: int
    versions: dict[str, str]


class Facts(ModelFacts):
    """`baselines` are the costs of flag_none, flag_all and plain logistic regression."""

    data: DataFacts
    costs: CostFacts
    baselines: dict[str, Plain]
    against: str | None
    sample_size: SampleSize
    external: NotRequired[External]
    front_points: int
    highlights: list[dict[str, float]]
    recipe: list[MemberRecipe]
    leading_columns: list[str]
    new_levels: NotRequired[dict[str, float]]
    treatments: NotRequired[list[Treatment]]
    search: NotRequired[SearchFacts]


class Status(TypedDict):
    state: str
    ended_by: str | None
    trials: int
    complete: int
    running: int
    failures: dict[str, int]
    elapsed: float
    time_left: float | None
    best_over_time: list[dict[str, float]]


def plain(value: object) -> Plain:
    """Return data that strict JSON can hold: what is not finite becomes None."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
