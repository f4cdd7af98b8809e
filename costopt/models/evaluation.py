"""A model on new labelled rows, beside a rival if there is one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from costopt.chain.links import Chain, Policy
from costopt.chain.rivals import rival_of
from costopt.columns.features import Features
from costopt.columns.table import Table
from costopt.decisions.scored import Scored, check_prevalence
from costopt.errors import InputError, listing
from costopt.hints import Parameters, PerRow
from costopt.metrics.assessment import Assessment, Rival
from costopt.models.scoring import Scorer, periods_of
from costopt.validation.folds import dealt_splits
from costopt.validation.problem import read_rival

if TYPE_CHECKING:
    from costopt.models.model import Model


@dataclass(frozen=True)
class Evaluation:
    scorer: Scorer
    policy: Policy
    table: Table
    features: Features
    ours: Assessment
    rivals: dict[str, Assessment]

    @classmethod
    def of(cls, model: "Model", given: Parameters) -> "Evaluation":
        """`given` holds the arguments of `Model.evaluate`."""
        scorer, policy, chain = model.scorer, model.policy(given["cost_matrix"]), model.scorer.chain
        table, features = scorer.read(given["X"], given["check"], given["reading"])
        scored = labelled(
            chain, table, features, given["y"], given["groups"], given["sample_weight"]
        )
        if check_prevalence(given["prevalence"]) and np.ptp(scored.is_event.astype(int)) == 0:
            raise InputError("Reweighting to a prevalence takes both events and other rows.")
        scored = scored.reweighted(given["prevalence"])
        decide = scorer.rule(policy, given["capacity"], periods_of(table, given["per"]))
        decisions = decide(scorer.weigh(policy, table, scored.logits))
        costs, classes = policy.costs.resolve(table.numbers), chain.calibration.classes
        ours, rivals = Assessment(scored, classes, [decisions], costs, policy.costs.actions), {}
        if (against := given["against"]) is not None:
            is_model = isinstance(against, type(model))
            rival = (
                _other_model(against, scorer, policy, given)
                if is_model
                else _other_score(against, table, scored)
            )
            rivals[rival.name] = ours.of_rival(rival, decide)
        return cls(scorer, policy, table, features, ours, rivals)

    def performance(self, by: PerRow | None = None) -> pd.DataFrame:
        rival = next(iter(self.rivals.values()), None)
        subgroups = {} if by is None else self.table.subgroups(by)
        overall = self.ours.performance(rival)
        if by is None:
            return overall
        parts = [
            self.ours.subgroup(rows).performance(rival and rival.subgroup(rows))
            for rows in subgroups.values()
        ]
        return pd.concat([overall, *parts], keys=["overall", *subgroups], names=["subgroup"])


def labelled(
    chain: Chain,
    table: Table,
    features: Features,
    y: PerRow | None,
    groups: PerRow | None,
    weights: PerRow | None,
) -> Scored:
    if len(table) == 0:
        raise InputError("X has no rows. Pass at least one.")
    classes = chain.calibration.classes
    codes = np.zeros(len(table), int) if y is None else classes.encode(table.per_row(y, "y"))
    return Scored(
        chain.logits(features),
        codes,
        table.weights(weights),
        classes.first_event,
        table.groups(groups),
    )


def _other_score(against: PerRow, table: Table, scored: Scored) -> Rival:
    name, scores = read_rival(table, against, scored.logits.shape[1] + 1)
    if np.bincount(scored.y, minlength=2).min() < 5:
        raise InputError(
            "Comparing with a score takes at least 5 events and 5 other rows. Add rows."
        )
    return rival_of(name, scores, scored.y, scored.weights, dealt_splits(scored.y, scored.groups))


def _other_model(other: "Model", scorer: Scorer, policy: Policy, given: Parameters) -> Rival:
    """It decides by its own point, under the same capacity, and is judged by our costs."""
    options = {"check": given["check"], **given["reading"]}
    classes, decisions = scorer.chain.calibration.classes, scorer.decisions(policy)
    order = [classes.code_of(label) for label in other.classes_]
    theirs = other.scorer.decisions(other.policy(given["cost_matrix"])).labels
    if (
        None in order
        or len(order) != len(classes)
        or any(decisions.code_of(name) is None for name in theirs)
    ):
        raise InputError(
            f"against is a model that decides among {listing(theirs)}, and this one among "
            f"{listing(decisions.labels)}. Select the same costs for both, or pass its scores."
        )
    chances = other.predict_proba(given["X"], **options)[:, np.argsort(np.array(order))]
    decided = other.predict(
        given["X"], **{k: given[k] for k in ("cost_matrix", "capacity", "per")}, **options
    )
    return Rival(
        "the other model",
        np.log(chances[:, 1:] / chances[:, :1]),
        decisions=decisions.encode(decided),
    )
