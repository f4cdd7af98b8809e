"""A deployable model: a chain, and the binned held-out scores that let it pick another point."""

from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Integral
from typing import IO, TypedDict, Unpack

import numpy as np
import pandas as pd

from costopt.chain.held_out import HeldOut, choose
from costopt.chain.links import Chain
from costopt.columns.cells import RawTable, Spelling
from costopt.columns.changes import FEWEST_ROWS, SAMPLE_ROWS
from costopt.columns.features import Features
from costopt.columns.table import Table, TableLike
from costopt.decisions.costs import CostMatrix
from costopt.decisions.front import worst_regret
from costopt.decisions.rule import Choices, probabilities_of
from costopt.decisions.scored import Binned, Scored, check_prevalence
from costopt.decisions.sweep import Sweep, costs_at
from costopt.errors import InputError, listing
from costopt.files.output import atomic
from costopt.hints import FilePath, Label, Missing, PerRow
from costopt.metrics.performance import performance_table
from costopt.models.checking import Checker, unusual_names
from costopt.models.explanation import Explanation, coefficient_table, explain
from costopt.storage.archive import library_versions, read_archive, write_archive
from costopt.storage.foreign import Trusted
from costopt.storage.kinds import ModelFile

_CHECK_TOLERANCE = 1e-4
# The shipped model is not quite the one that scored the rows, so a cut lands at a slightly
# different place in it. Intervals allow for shifts of this size over the root of the events.
_CUT_SHIFTS = (0.0, -1.0, -0.4, 0.4, 1.0)


class Reading(TypedDict, total=False):
    """How to read doubtful text, as in `search`. By default it is read as in training."""

    decimal: str | None
    date_order: str | None
    missing: Missing


class Model:
    """Made by a search, by `select` or by `costopt.load`.

    Every method that scores rows first checks them against training, unless `check` is False, and
    takes the options of `Reading`.

    `regret` is the worst-case regret per row when costs are ranges, and otherwise None.
    """

    def __init__(
        self,
        chain: Chain,
        bins: Callable[[], list[Binned]],
        performance: Callable[[], pd.DataFrame],
        regret: float | None = None,
    ) -> None:
        self._chain, self._bins, self._measure, self.regret = chain, bins, performance, regret
        self._classes, self.prevalence = chain.calibration.classes, chain.calibration.prevalence

    @classmethod
    def at(cls, held_out: HeldOut, chain: Chain, sweep: Sweep | None) -> "Model":
        """Return the model at the chain's cut of a sweep. Without one, decisions go unmeasured."""
        policy, calibration, regret = chain.policy, chain.calibration, None

        def performance() -> pd.DataFrame:
            if sweep is None:
                scored = held_out.reported.moved(calibration.shares, calibration.prevalence)
                return performance_table(scored, calibration.classes, [], None)
            is_event = sweep.scored.is_event
            size = min(sweep.scored.effective_size(rows) for rows in (is_event, ~is_event))
            decisions = [sweep.choices.decide(policy.cut + s / size**0.5) for s in _CUT_SHIFTS]
            return performance_table(sweep.scored, calibration.classes, decisions, sweep.costs)

        if sweep and policy.costs.uncertain:
            regret = float(worst_regret(sweep, policy.costs, np.array([policy.cut]))[0])
        return cls(chain, lambda: held_out.bins, performance, regret)

    @property
    def classes_(self) -> np.ndarray:
        return self._classes.decode(self._classes.sorted_codes)

    @property
    def positive(self) -> Label | list[Label]:
        """The event's label, or a list if several classes are events."""
        events = self._classes.events
        return events[0] if len(events) == 1 else events

    @property
    def columns(self) -> list[str]:
        """The columns that prediction reads, for features or for costs."""
        features = [column.name for column in self._chain.columns.used]
        return list(dict.fromkeys(features + self._chain.policy.costs.columns))

    @property
    def threshold(self) -> float:
        """The event probability from which a row is flagged; NaN where no single one exists."""
        return self._chain.policy.threshold

    @property
    def cost_multiplier(self) -> float:
        """The factor on the cost of a miss that makes this point the break-even one."""
        return float(np.exp(-self._chain.policy.cut))

    @property
    def recipe(self) -> pd.DataFrame:
        """The trials that this model blends, heaviest first."""
        return pd.DataFrame(self._chain.members.recipe)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The terms of a linear or additive model, in log-odds."""
        return coefficient_table(self._chain)

    @cached_property
    def performance(self) -> pd.DataFrame:
        """What to expect on new rows, with 95% intervals, corrected for the search."""
        return self._measure()

    def predict_proba(
        self, X: TableLike, *, check: bool = True, **reading: Unpack[Reading]
    ) -> np.ndarray:
        """Return calibrated probabilities, with columns in the order of `classes_`."""
        logits = self._chain.logits(self._read(X, check, reading)[1])
        return probabilities_of(logits)[:, self._classes.sorted_codes]

    def predict(
        self,
        X: TableLike,
        *,
        cost_matrix: CostMatrix = None,
        capacity: int | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> np.ndarray:
        """Return the cheapest decision for each row, as the user's labels.

        With `capacity`, at most that many rows are flagged: those that are expected to save the
        most, and on a tie the earlier.
        """
        choices, cut, _ = self._weigh(*self._read(X, check, reading), cost_matrix)
        return self._classes.decode(choices.decide(cut, _checked(capacity)))

    def check(self, X: TableLike, **reading: Unpack[Reading]) -> pd.DataFrame:
        """Compare X with the training rows, column by column.

        `status` is ok, drifted, recoded, rescaled or emptied, and `refused` says whether scoring
        would stop for it. `drift` is the largest change in any share of the rows, and `unusual`
        the share with an unseen level or a value far outside training.
        """
        table, features = self._read(X, False, reading)
        if len(table) == 0:
            raise InputError("X has no rows to check. Pass at least one.")
        return self._checker.comparison(table, features)

    def select(
        self,
        *,
        cost_matrix: CostMatrix = None,
        prevalence: float | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        min_ppv: float | None = None,
        max_flag_rate: float | None = None,
        confidence: float | None = 0.95,
    ) -> "Model":
        """Return the recommended point under new costs or a new event rate, with no training.

        With limits, it is the cheapest point that meets them all with approximately the given
        confidence; `confidence=None` trusts the point estimates. A model holds no row's costs, so
        under per-row costs the metrics that need a decision are NaN. `evaluate` gives them.
        """
        limits = {"min_sensitivity": min_sensitivity, "min_specificity": min_specificity}
        limits |= {"min_ppv": min_ppv, "max_flag_rate": max_flag_rate}
        if all(change is None for change in (cost_matrix, prevalence, *limits.values())):
            return self
        held_out = HeldOut.of_bins(self._bins())
        chosen = choose(self._chain, held_out, cost_matrix, prevalence, confidence, limits)
        return Model.at(held_out, *chosen)

    def evaluate(
        self,
        X: TableLike,
        y: PerRow,
        *,
        groups: PerRow | None = None,
        sample_weight: PerRow | None = None,
        cost_matrix: CostMatrix = None,
        prevalence: float | None = None,
        by: PerRow | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """Return the performance table on new labelled rows.

        `prevalence` reweights the rows to that event rate; it does not change the model. With
        `by`, the index gains a first level: 'overall', then each subgroup.
        """
        classes, (table, features) = self._classes, self._read(X, check, reading)
        if len(table) == 0:
            raise InputError("X has no rows to evaluate. Pass at least one.")
        codes = classes.encode(table.per_row(y, "y"))
        weights, units = table.weights(sample_weight), table.groups(groups)
        subgroups = {} if by is None else table.subgroups(by)
        costs, cut = self._rule(table, cost_matrix)
        logits = self._chain.logits(features)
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

    def explain(
        self,
        X: TableLike,
        *,
        label: Label | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> Explanation:
        """Return each column's contribution to each row's log-odds, with a global `ranking`.

        With more than two classes the odds are those of `label` (by default the rarest event)
        against the commonest class that is no event.
        """
        classes = self._classes
        code = len(classes) - 1 if label is None else classes.code_of(label)
        if not code:
            raise InputError(f"label is {label!r}, but must be in {listing(classes.labels[1:])}.")
        return explain(self._chain, *self._read(X, check, reading), code)

    def save(self, path: FilePath) -> None:
        """Write the model file. An existing file is replaced only once the new one reads back."""
        chain, table = self._chain, self.performance
        figures = (list(table.index), table.to_numpy(), self.regret)
        checks = chain.predictor.logits(chain.members.check_rows)
        content = ModelFile(library_versions(), chain, self._bins(), *figures, checks)
        with atomic(path) as file:
            write_archive(file, content)
            _opened(file, trusted=None)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Model, (self._chain, self._bins().copy, self.performance.copy, self.regret)

    def __repr__(self) -> str:
        point = f"threshold={self.threshold:.4g}"
        if np.isnan(self.threshold):
            point = f"cost_multiplier={self.cost_multiplier:.4g}"
        return (
            f"Model(positive={self.positive!r}, {point}, members={len(self._chain.members.recipe)})"
        )

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._chain)

    def _read(self, X: TableLike, check: bool, reading: Reading) -> tuple[Table, Features]:
        table = self._chain.columns.table(X, Spelling.given(**reading))
        features = self._chain.columns.encode(table)
        if check and len(features) >= FEWEST_ROWS:
            self._checker.refuse_changes(table, features)
        return table, features

    def _weigh(
        self, table: Table, features: Features, cost_matrix: CostMatrix
    ) -> tuple[Choices, float, np.ndarray]:
        costs, cut = self._rule(table, cost_matrix)
        probabilities = probabilities_of(self._chain.logits(features))
        return Choices.weigh(probabilities, costs, self._classes.first_event), cut, probabilities

    def _rule(self, table: Table, cost_matrix: CostMatrix) -> tuple[np.ndarray, float]:
        """Return these rows' costs and cut. The model's own costs, or each row's, keep its cut."""
        if cost_matrix is None:
            return self._chain.policy.costs.resolve(table.numbers), self._chain.policy.cut
        costs = self._chain.calibration.read_costs(cost_matrix)
        own = self._chain.policy.costs
        if (costs.per_row and own.per_row) or (not costs.per_row and costs.cells == own.cells):
            cut = self._chain.policy.cut
        else:
            cut = self.select(cost_matrix=cost_matrix)._chain.policy.cut if costs.uncertain else 0.0
        return costs.resolve(table.numbers), cut


def _checked(capacity: int | None) -> int | None:
    if capacity is not None and (not isinstance(capacity, Integral) or capacity < 0):
        raise InputError(f"capacity is {capacity!r}. Give a whole number of rows, 0 or more.")
    return capacity


def answer_chunks(
    model: Model,
    chunks: Iterable[RawTable],
    cost_matrix: CostMatrix,
    capacity: int | None,
    check: bool,
    reading: Reading,
) -> pd.DataFrame:
    """Return the decision, the probabilities and the unusual columns of each row of one batch.

    One chunk's features are held at a time. A sorted file's chunks are subgroups, so the check
    is made once, on a sample of them all.
    """
    classes, columns, stride = model._classes, model._chain.columns, 0
    capacity, choices, answers, samples = _checked(capacity), [], [], []
    for chunk in chunks:
        table, features = model._read(chunk, False, reading)
        weighed, cut, probabilities = model._weigh(table, features, cost_matrix)
        stride = stride or len(table) // SAMPLE_ROWS + 1
        samples.append(
            (table.frame.iloc[::stride].copy(), features[np.arange(0, len(table), stride)])
        )
        answer = {"probability": probabilities[:, classes.first_event :].sum(axis=1)}
        for code in classes.sorted_codes if len(classes) > 2 else ():
            answer[f"probability_{classes.labels[code]}"] = probabilities[:, code]
        answers.append(pd.DataFrame(answer | {"unusual": unusual_names(columns, table, features)}))
        choices.append(weighed)
    if check:
        frames, samples_read = zip(*samples, strict=True)
        sample = columns.table(RawTable(pd.concat(frames)), Spelling.given(**reading))
        model._checker.refuse_changes(sample, Features.joined(list(samples_read)))
    joined = pd.concat(answers, ignore_index=True)
    joined.insert(0, "prediction", classes.decode(Choices.joined(choices).decide(cut, capacity)))
    return joined


def load(path: FilePath, trusted: Trusted = ()) -> Model:
    """Open a model file. `trusted` names the types of your own learners, if it holds any."""
    return _opened(path, trusted)


def _opened(source: FilePath | IO[bytes], trusted: Trusted | None) -> Model:
    content = read_archive(source, ModelFile, trusted)
    try:
        chain = content.chain
        drift = np.abs(
            chain.predictor.logits(chain.members.check_rows) - content.check_logits
        ).max()
    except ImportError as error:
        raise InputError(f"{source} needs the package {error.name}. Install it.") from None
    except Exception as error:  # Whatever a learner's library raises on contents it cannot use.
        raise InputError(f"{source} is damaged ({error}). Copy or save it again.") from None
    if not drift <= _CHECK_TOLERANCE:
        versions = ", ".join(f"{name} {number}" for name, number in content.versions.items())
        raise InputError(
            f"{source} no longer predicts its check rows as it did when it was saved (log-odds "
            f"changed by {drift:.2g}). Use the versions it was saved with ({versions}), or retrain."
        )
    index = pd.Index(content.metrics, name="metric")
    table = pd.DataFrame(content.figures, index, ["estimate", "low", "high"])
    return Model(chain, content.bins.copy, table.copy, content.regret)
