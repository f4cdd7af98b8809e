"""A deployable model: a scorer, costs, and one operating point."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Integral
from typing import IO, Any

import numpy as np
import pandas as pd

from costopt.decisions.costs import CostTable, read_costs
from costopt.decisions.front import recommended_cut, worst_regret
from costopt.decisions.rule import Choices, probabilities_of, threshold_at
from costopt.decisions.scored import Scored, check_prevalence, shares_at
from costopt.decisions.sweep import Sweep, costs_at
from costopt.errors import InputError, listing
from costopt.metrics.performance import performance_table
from costopt.models.archive import Trusted, library_versions, read_archive, write_archive
from costopt.models.explanation import Explanation, coefficient_table, explain
from costopt.models.scorer import Scorer
from costopt.tables.output import atomic
from costopt.tables.rows import Table

_CHECK_TOLERANCE = 1e-4
# The shipped model is not quite the one that scored the rows, so a cut lands at a slightly
# different place in it. Intervals allow for shifts of this size over the root of the events.
_WOBBLE = (0.0, -1.0, -0.4, 0.4, 1.0)


class Model:
    """Made by a search, by `select` or by `costopt.load`.

    `regret` is the worst-case regret per row when costs are ranges, and otherwise None.
    """

    def __init__(
        self,
        scorer: Scorer,
        costs: CostTable,
        cut: float,
        prevalence: float | None,
        performance: Callable[[], pd.DataFrame],
        regret: float | None = None,
    ) -> None:
        self._scorer, self._costs, self._cut = scorer, costs.without_values(), cut
        self._measure, self.prevalence, self.regret = performance, prevalence, regret

    @classmethod
    def at(
        cls, scorer: Scorer, costs: CostTable, sweep: Sweep, cut: float, prevalence: float | None
    ) -> "Model":
        """Return the model at one cut of a sweep over cross-fitted scores."""

        def performance() -> pd.DataFrame:
            is_event = sweep.scored.is_event
            size = min(sweep.scored.effective_size(rows) for rows in (is_event, ~is_event))
            decisions = [sweep.choices.decide(cut + shift / size**0.5) for shift in _WOBBLE]
            return performance_table(sweep.scored, scorer.classes, decisions, sweep.costs)

        regret = float(worst_regret(sweep, costs, np.array([cut]))[0]) if costs.uncertain else None
        return cls(scorer, costs, cut, prevalence, performance, regret)

    @property
    def classes_(self) -> np.ndarray:
        return self._scorer.classes.decode(self._scorer.classes.sorted_codes)

    @property
    def positive(self) -> Any:
        """The event's label, or a list if several classes are events."""
        events = self._scorer.classes.events
        return events[0] if len(events) == 1 else events

    @property
    def columns(self) -> list[str]:
        """The columns that prediction reads, for features or for costs."""
        features = [column.name for column in self._scorer.schema.columns]
        return list(dict.fromkeys(features + self._costs.columns))

    @property
    def threshold(self) -> float:
        """The event probability from which a row is flagged; NaN where no single one exists."""
        if self._costs.per_row:
            return float("nan")
        return float(threshold_at(self._cut, self._costs.resolve()))

    @property
    def cost_multiplier(self) -> float:
        """The factor on the cost of a miss that makes this point the break-even one."""
        return float(np.exp(-self._cut))

    @property
    def recipe(self) -> pd.DataFrame:
        """The trials that this model blends, heaviest first."""
        return pd.DataFrame(self._scorer.recipe)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The terms of a linear or additive model, in log-odds."""
        return coefficient_table(self._scorer, self.prevalence)

    @cached_property
    def performance(self) -> pd.DataFrame:
        """What to expect on new rows, with 95% intervals, corrected for the search."""
        return self._measure()

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, with columns in the order of `classes_`."""
        logits = self._scorer.logits(self._scorer.schema.table(X), self.prevalence)
        return probabilities_of(logits)[:, self._scorer.classes.sorted_codes]

    def predict(
        self, X: Any, *, cost_matrix: Any = None, capacity: int | None = None
    ) -> np.ndarray:
        """Return the cheapest decision for each row, as the user's labels.

        With `capacity`, at most that many rows are flagged: those that are expected to save the
        most, and on a tie the earlier.
        """
        return decide_in_chunks(self, [X], cost_matrix, capacity)[0]

    def select(self, *, cost_matrix: Any = None, prevalence: float | None = None) -> "Model":
        """Return the recommended point under new costs or a new event rate, with no training.

        A model holds no row's costs, so under per-row costs its performance has only the metrics
        that need no decision. `evaluate` gives the rest.
        """
        if cost_matrix is None and prevalence is None:
            return self
        scorer = self._scorer
        prevalence = check_prevalence(prevalence) or self.prevalence
        costs = self._costs
        if cost_matrix is not None or costs.assumed:
            costs = self._read_costs(cost_matrix, prevalence)
        scored = scorer.evidence.expand().moved(scorer.shares, prevalence)
        if not costs.per_row:
            sweep = Sweep(scored, costs.resolve())
            return Model.at(scorer, costs, sweep, recommended_cut(sweep, costs), prevalence)
        if costs.uncertain:
            raise InputError(
                "A range beside a per-row cost needs the training rows' costs, which a model does "
                "not hold. Use the search result's select, or give a single number."
            )
        table = performance_table(scored, scorer.classes, [], None).reindex(self.performance.index)
        return Model(scorer, costs, 0.0, prevalence, table.copy)

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        cost_matrix: Any = None,
        prevalence: float | None = None,
        by: Any = None,
    ) -> pd.DataFrame:
        """Return the performance table on new labelled rows.

        `prevalence` reweights the rows to that event rate; it does not change the model. With
        `by`, the index gains a first level: 'overall', then each subgroup.
        """
        classes, table = self._scorer.classes, self._scorer.schema.table(X)
        if len(table) == 0:
            raise InputError("X has no rows to evaluate. Pass at least one.")
        codes = classes.encode(table.per_row(y, "y"))
        weights, units = table.weights(sample_weight), table.groups(groups)
        subgroups = {} if by is None else table.subgroups(by)
        costs, cut = self._rule(table, cost_matrix)
        logits = self._scorer.logits(table, self.prevalence)
        scored = Scored(logits, codes, weights, classes.first_event, units)
        if check_prevalence(prevalence) and np.ptp(scored.is_event.astype(int)) == 0:
            raise InputError("Reweighting to a prevalence takes both events and other rows.")
        scored = scored.reweighted(prevalence)
        decisions = Choices.weigh(scored.probabilities, costs, classes.first_event).decide(cut)
        overall = performance_table(scored, classes, [decisions], costs)
        if by is None:
            return overall
        parts = [
            performance_table(
                scored.subgroup(rows), classes, [decisions[rows]], costs_at(costs, rows)
            )
            for rows in subgroups.values()
        ]
        return pd.concat([overall, *parts], keys=["overall", *subgroups], names=["subgroup"])

    def explain(self, X: Any, *, label: Any = None) -> Explanation:
        """Return each column's contribution to each row's log-odds, with a global `ranking`.

        With more than two classes the odds are those of `label` (by default the rarest event)
        against the commonest class that is no event.
        """
        classes = self._scorer.classes
        code = len(classes) - 1 if label is None else classes.code_of(label)
        if not code:
            raise InputError(f"label is {label!r}, but must be in {listing(classes.labels[1:])}.")
        return explain(self._scorer, self._scorer.schema.table(X), code, self.prevalence)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one reads back."""
        scorer, table = self._scorer, self.performance
        content = {
            "versions": library_versions(),
            "scorer": vars(scorer),
            "costs": self._costs,
            "cut": self._cut,
            "prevalence": self.prevalence,
            "regret": self.regret,
            "performance": {"metrics": list(table.index), "values": table.to_numpy()},
            "check_logits": scorer.predictor.logits(scorer.check_rows),
        }
        with atomic(path) as file:
            write_archive(file, "model", content)
            _read(file, trusted=None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_measure": self.performance.copy}

    def __repr__(self) -> str:
        point = f"threshold={self.threshold:.4g}"
        if np.isnan(self.threshold):
            point = f"cost_multiplier={self.cost_multiplier:.4g}"
        return f"Model(positive={self.positive!r}, {point}, members={len(self._scorer.recipe)})"

    def _read_costs(self, cost_matrix: Any, prevalence: float | None) -> CostTable:
        classes = self._scorer.classes
        shares = shares_at(self._scorer.shares, classes.first_event, prevalence)
        return read_costs(cost_matrix, classes, shares)

    def _rule(self, table: Table, cost_matrix: Any) -> tuple[np.ndarray, float]:
        """Return the costs and cut for these rows. New rows' own costs keep the chosen point."""
        if cost_matrix is None:
            return self._costs.resolve(table.numbers), self._cut
        costs = self._read_costs(cost_matrix, self.prevalence)
        if costs.per_row and self._costs.per_row:
            cut = self._cut
        else:
            cut = self.select(cost_matrix=cost_matrix)._cut if costs.uncertain else 0.0
        return costs.resolve(table.numbers), cut


def decide_in_chunks(
    model: Model, chunks: Iterable[Any], cost_matrix: Any, capacity: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return decisions and probabilities for one batch, holding one chunk's features at a time."""
    if capacity is not None and (not isinstance(capacity, Integral) or capacity < 0):
        raise InputError(f"capacity is {capacity!r}. Give a whole number of rows, 0 or more.")
    scorer, classes = model._scorer, model._scorer.classes
    probabilities, choices = [], []
    for table in map(scorer.schema.table, chunks):
        costs, cut = model._rule(table, cost_matrix)
        probabilities.append(probabilities_of(scorer.logits(table, model.prevalence)))
        choices.append(Choices.weigh(probabilities[-1], costs, classes.first_event))
    decisions = classes.decode(Choices.joined(choices).decide(cut, capacity))
    return decisions, np.concatenate(probabilities)[:, classes.sorted_codes]


def load(path: str | os.PathLike[str], trusted: Trusted = ()) -> Model:
    """Open a model file. `trusted` names the types of your own learners, if it holds any."""
    return _read(path, trusted)


def _read(source: str | os.PathLike[str] | IO[bytes], trusted: Trusted | None) -> Model:
    content = read_archive(source, "model", trusted)
    try:
        scorer, stored = Scorer(**content["scorer"]), content["performance"]
        drift = np.abs(scorer.predictor.logits(scorer.check_rows) - content["check_logits"]).max()
    except ImportError as error:
        raise InputError(f"{source} needs the package {error.name}. Install it.") from None
    except Exception as error:  # Whatever a learner's library raises on contents it cannot use.
        raise InputError(f"{source} is damaged ({error}). Copy or save it again.") from None
    if not drift <= _CHECK_TOLERANCE:
        versions = ", ".join(f"{name} {number}" for name, number in content["versions"].items())
        raise InputError(
            f"{source} no longer predicts its check rows as it did when it was saved (log-odds "
            f"changed by {drift:.2g}). Use the versions it was saved with ({versions}), or retrain."
        )
    index = pd.Index(stored["metrics"], name="metric")
    table = pd.DataFrame(stored["values"], index, ["estimate", "low", "high"])
    return Model(
        scorer,
        content["costs"],
        content["cut"],
        content["prevalence"],
        table.copy,
        content["regret"],
    )
