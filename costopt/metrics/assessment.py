"""Scored rows with their decisions: one source for the performance table, subgroups and reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from costopt.decisions.labels import Classes
from costopt.decisions.rule import Choices
from costopt.decisions.scored import Scored, next_period_margin
from costopt.decisions.sweep import costs_at
from costopt.hints import Label
from costopt.metrics.intervals import TOTALS, allowing_for_few, intervals, widened
from costopt.metrics.performance import Replicates, replicates
from costopt.metrics.resampling import REPLICATES

_OF_PROBABILITIES = ("calibration_slope", "calibration_intercept")


@dataclass(frozen=True)
class Rival:
    """Another predictor's log-odds for each row of a table.

    A raw score has its own `ranks`, a rule its `flags`, and another model its `decisions`.
    """

    name: str
    logits: np.ndarray
    ranks: np.ndarray | None = None
    flags: np.ndarray | None = None
    decisions: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Rival":
        return replace(
            self, **{key: x[rows] for key, x in vars(self).items() if isinstance(x, np.ndarray)}
        )

    def scored(self, like: Scored) -> Scored:
        return replace(like, logits=self.logits, ranks=self.ranks)


@dataclass(frozen=True)
class Assessment:
    """The first set of `decisions` gives the estimates. Any others are plausible alternatives, and
    the replicates are dealt out among them all. Without `costs` there are none.
    """

    scored: Scored
    classes: Classes
    decisions: list[np.ndarray]
    costs: np.ndarray | None
    actions: list[Label] | None = None

    def take(self, rows: np.ndarray) -> "Assessment":
        costs = None if self.costs is None else costs_at(self.costs, rows)
        return replace(
            self,
            scored=self.scored.take(rows),
            decisions=[d[rows] for d in self.decisions],
            costs=costs,
        )

    def subgroup(self, rows: np.ndarray) -> "Assessment":
        return replace(self.take(rows), scored=self.scored.subgroup(rows))

    def of_rival(self, rival: Rival, decide: Callable[[Choices], np.ndarray]) -> "Assessment":
        """Return the same rows as the rival scores them. `decide` is the model's own rule."""
        scored, decisions = rival.scored(self.scored), rival.decisions
        if self.costs is None:
            return replace(self, scored=scored)
        if rival.flags is not None:
            decisions = rival.flags * (self.costs.shape[2] - 1)
        elif decisions is None:
            decisions = decide(Choices.weigh(scored.probabilities, self.costs, scored.first_event))
        return replace(self, scored=scored, decisions=[decisions])

    def replicates(self, count: int = REPLICATES) -> Replicates:
        return replicates(
            self.scored, self.classes, self.decisions, self.costs, self.actions, count
        )

    def performance(self, rival: "Assessment | None" = None) -> pd.DataFrame:
        """Return estimate, low and high by metric; for rows in periods, of the next period.

        With a rival, its figures follow, and then ours less its own, from the same replicates.
        """
        ours = self.replicates()
        periods = [self._in_period(rows) for rows in self.scored.by_period()]
        table = self._table(ours, periods)
        if rival is None:
            return table
        theirs = rival.replicates()
        # A raw score was calibrated on these very rows, so its calibration says nothing.
        theirs |= {
            name: theirs[name] * np.nan
            for name in _OF_PROBABILITIES
            if rival.scored.ranks is not None
        }
        its_periods = [rival._in_period(rows) for rows in self.scored.by_period()]
        paired = (
            ours
            if len(self.decisions) < 2
            else replace(self, decisions=self.decisions[:1]).replicates()
        )
        gaps = intervals({name: paired[name] - theirs[name] for name in ours})
        if periods:
            gaps = widened(gaps, next_period_margin(np.subtract(periods, its_periods), 0.025))
        gaps.loc[table["low"].isna(), ["low", "high"]] = np.nan
        parts = {"rival": rival._table(theirs, its_periods), "difference": gaps}
        return table.join(
            [
                part.set_axis([key, f"{key}_low", f"{key}_high"], axis=1)
                for key, part in parts.items()
            ]
        )

    def _in_period(self, rows: np.ndarray) -> list[float]:
        scale = len(self.scored.y) / len(rows)
        return [
            values[0] * (scale if name in TOTALS else 1)
            for name, values in self.take(rows).replicates(0).items()
        ]

    def _table(self, metrics: Replicates, periods: list[list[float]]) -> pd.DataFrame:
        table = intervals(metrics)
        if periods:
            no_benefits = self.costs is not None and bool((self.costs >= 0).all())
            table = widened(table, next_period_margin(np.array(periods), 0.025), no_benefits)
        return allowing_for_few(table, self.scored)
