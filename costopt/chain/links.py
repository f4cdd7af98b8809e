"""The chain: raw cells -> Columns -> Members -> Calibration -> Policy -> decision."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import logit

from costopt.columns.features import Features
from costopt.columns.schema import Columns
from costopt.decisions.costs import CostMatrix, CostTable, read_costs
from costopt.decisions.labels import Classes
from costopt.decisions.rule import threshold_at
from costopt.decisions.scored import prior_shift, shares_at
from costopt.learners.additive import Additive
from costopt.learners.candidate import SCORE, MemberRecipe
from costopt.learners.composite import Blended, Member
from costopt.threads import usable_threads


@dataclass(frozen=True)
class Members:
    """Fitted learners, how they were made, and made-up rows for checking them after a load."""

    predictors: list[Member]
    recipe: list[MemberRecipe]
    check_rows: Features


@dataclass(frozen=True)
class Calibration:
    """`slopes` times the members' scores, plus `intercept`, are log-odds at the class `shares`.

    With a `prevalence` they are then carried to that event rate.
    """

    classes: Classes
    slopes: np.ndarray
    intercept: np.ndarray
    shares: np.ndarray
    prevalence: float | None

    @cached_property
    def offset(self) -> np.ndarray:
        shift = prior_shift(self.shares, self.classes.first_event, self.prevalence)
        return self.intercept + shift[1:]

    def read_costs(self, cost_matrix: CostMatrix) -> CostTable:
        shares = shares_at(self.shares, self.classes.first_event, self.prevalence)
        return read_costs(cost_matrix, self.classes, shares)


@dataclass(frozen=True)
class Policy:
    """A row is flagged when its urgency under `costs` reaches `cut`, which `limits` chose."""

    costs: CostTable
    cut: float = 0.0
    limits: dict[str, float] = field(default_factory=dict)
    confidence: float | None = None

    @property
    def threshold(self) -> float:
        return np.nan if self.costs.per_row else float(threshold_at(self.cut, self.costs.resolve()))

    @property
    def cost_multiplier(self) -> float:
        return float(np.exp(-self.cut))


@dataclass(frozen=True)
class Chain:
    columns: Columns
    members: Members
    calibration: Calibration
    policy: Policy

    @cached_property
    def predictor(self) -> Blended:
        """The weighted members as one predictor, whose additive parts are merged for speed."""
        return Blended.merged(self.members.predictors, list(self.calibration.slopes))

    def logits(self, features: Features) -> np.ndarray:
        if len(features) == 0:
            return np.empty((0, len(self.calibration.intercept)))
        scores = self.predictor.logits(features, usable_threads())
        return scores + self.calibration.offset

    @property
    def score_threshold(self) -> float:
        return float(self.score_at(np.array([self.policy.threshold]))[0])

    def score_at(self, probabilities: np.ndarray) -> np.ndarray:
        """For an existing score, return its lowest value that reaches each probability."""
        member, calibration = self.members.predictors[0], self.calibration
        if self.members.recipe[0]["classifier"] != SCORE or not isinstance(member, Additive):
            return probabilities * np.nan
        curve, column = member.curves[0], self.columns.used[0]
        wanted = (logit(probabilities) - calibration.offset[0]) / calibration.slopes[0]
        scores = (
            np.interp(wanted, curve.values[:-1, 0], curve.knots, right=np.inf)
            + self.columns.origins[0]
        )
        return np.ceil(scores - 1e-9) if column.profile.is_whole else scores
