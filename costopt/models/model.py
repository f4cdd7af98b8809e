"""A deployable model: a chain, and the binned held-out scores that let it pick another point."""

from dataclasses import replace
from functools import cached_property
from typing import IO, TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from costopt.chain.held_out import HeldOut
from costopt.chain.links import Chain, Policy
from costopt.chain.points import Figures, Request, choose, figures_at
from costopt.columns.table import TableLike
from costopt.decisions.capacity import Capacity
from costopt.decisions.costs import CostMatrix
from costopt.decisions.rule import probabilities_of
from costopt.decisions.scored import check_prevalence
from costopt.errors import InputError, listing
from costopt.files.output import atomic
from costopt.hints import FilePath, Label, PerRow
from costopt.models import recalibration
from costopt.models.evaluation import Evaluation, labelled
from costopt.models.explanation import Explanation, coefficient_table, explain, reasons
from costopt.models.scoring import Reading, Scorer, periods_of
from costopt.storage.archive import library_versions, read_archive, write_archive
from costopt.storage.foreign import Trusted
from costopt.storage.kinds import ModelFile, StoredTable

if TYPE_CHECKING:
    from costopt.reports.report import Report

_CHECK_TOLERANCE = 1e-4


class Model:
    """Made by a search, by `from_scores`, `select` or `recalibrate`, or by `costopt.load`.

    Rows to score are a DataFrame, an array, a dict or a list of dicts. Every method that scores
    them first checks them against training. By default text is read as it was in training.
    """

    def __init__(
        self, chain: Chain, figures: Figures, versions: dict[str, str] | None = None
    ) -> None:
        self.scorer, self._chain, self._figures = Scorer(chain), chain, figures
        self._classes, self._versions = chain.calibration.classes, versions

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._classes.decode(self._classes.sorted_codes)

    @property
    def positive(self) -> Label | list[Label]:
        """The event's label, or a list if several classes are events."""
        return self._classes.positive

    @property
    def columns(self) -> list[str]:
        """The columns that prediction reads, for features or for costs."""
        features = [column.name for column in self._chain.columns.used]
        return list(dict.fromkeys(features + self._chain.policy.costs.columns))

    @property
    def prevalence(self) -> float | None:
        """The event rate that the probabilities were carried to, if one was stated."""
        return self._chain.calibration.prevalence

    @property
    def threshold(self) -> float:
        """The event probability from which a row is flagged; NaN where no single one exists."""
        return self._chain.policy.threshold

    @property
    def score_threshold(self) -> float:
        """For a model from `from_scores`, the score from which a row is flagged; otherwise NaN."""
        return self._chain.score_threshold

    @property
    def cost_multiplier(self) -> float:
        """The factor on the cost of a miss that makes this point the break-even one."""
        return self._chain.policy.cost_multiplier

    @property
    def regret(self) -> float | None:
        """The worst-case regret per row when costs are ranges, and otherwise None."""
        return self._figures.regret

    @property
    def recipe(self) -> pd.DataFrame:
        """The trials that this model blends, heaviest first."""
        return pd.DataFrame(self._chain.members.recipe)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The terms of a linear or additive model, in log-odds."""
        return coefficient_table(self._chain)

    @property
    def versions(self) -> dict[str, str]:
        """The versions of costopt and its libraries that the model was saved or made with."""
        return self._versions or library_versions()

    @cached_property
    def performance(self) -> pd.DataFrame:
        """What to expect on new rows, with 95% intervals, corrected for the search."""
        return self._figures.performance().copy()

    @property
    def front(self) -> pd.DataFrame:
        """The operating points that `select` can take, from the same rows as `performance`."""
        if (front := self._figures.front()) is None:
            raise InputError(
                "This model has no front: that takes labelled rows with their costs. "
                "Call recalibrate(X, y), or use the search's result."
            )
        return front.copy()

    def predict_proba(
        self, X: TableLike, *, check: bool = True, **reading: Unpack[Reading]
    ) -> np.ndarray:
        """Return calibrated probabilities, with columns in the order of `classes_`.

        Args:
            X: The rows to score.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> risk = model.predict_proba(X_new)[:, 1]
        """
        logits = self._chain.logits(self.scorer.read(X, check, reading)[1])
        return probabilities_of(logits)[:, self._classes.sorted_codes]

    def predict(
        self,
        X: TableLike,
        *,
        cost_matrix: CostMatrix = None,
        capacity: Capacity = None,
        per: PerRow | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> np.ndarray:
        """Return the cheapest decision for each row, as the user's labels or actions.

        Args:
            X: The rows to score.
            cost_matrix: Other costs to decide by, or these rows' own values of per-row costs.
            capacity: The most rows to flag, or the most for each action, as in {"review": 200}.
                Places go to the rows that gain most over their next best decision, and on a tie to
                the earlier.
            per: A column or a value for each row. Each of its periods has that capacity.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> int((model.predict(X_new, capacity=20) == "yes").sum())
        20
        """
        policy, (table, features) = self.policy(cost_matrix), self.scorer.read(X, check, reading)
        decide = self.scorer.rule(policy, capacity, periods_of(table, per))
        codes = decide(self.scorer.weigh(policy, table, self._chain.logits(features)))
        return self.scorer.decisions(policy).decode(codes)

    def policy(self, cost_matrix: CostMatrix = None) -> Policy:
        """Return the rule under these costs. The model's own costs, or each row's, keep its cut."""
        own = self._chain.policy
        if cost_matrix is None:
            return own
        costs = self._chain.calibration.read_costs(cost_matrix)
        is_same = own.costs.per_row if costs.per_row else costs.cells == own.costs.cells
        if is_same and costs.actions == own.costs.actions:
            return replace(own, costs=costs)
        return self.select(cost_matrix=cost_matrix).policy() if costs.uncertain else Policy(costs)

    def check(self, X: TableLike, **reading: Unpack[Reading]) -> pd.DataFrame:
        """Compare X with the training rows, column by column.

        `status` is ok, drifted, recoded, rescaled or emptied, and `refused` says whether scoring
        would stop for it. `drift` is the largest change in any share of the rows, and `unusual`
        the share with an unseen level or a value far outside training.

        Args:
            X: The rows to compare.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> model.check(X_new.assign(age=X_new["age"] * 12)).loc["age", "status"]
        'rescaled'
        """
        return self.scorer.checker.comparison(*self.scorer.read(X, False, reading))

    def select(
        self,
        point: int | None = None,
        *,
        threshold: float | None = None,
        cost_matrix: CostMatrix = None,
        prevalence: float | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        min_ppv: float | None = None,
        max_flag_rate: float | None = None,
        confidence: float | None = 0.95,
    ) -> "Model":
        """Return the model at another point, with no training.

        A model holds no row's costs, so under per-row costs the metrics that need a decision are
        NaN. `evaluate` gives them.

        Args:
            point: A label of the front's index.
            threshold: The probability from which to flag.
            cost_matrix: New costs, whose recommended point is taken.
            prevalence: A new event rate, for data that was sampled by outcome.
            min_sensitivity, min_specificity, min_ppv, max_flag_rate: Limits from 0 to 1. The
                cheapest point that meets them all is taken.
            confidence: About how surely the limits must hold. None trusts the point estimates.

        >>> screening = model.select(min_sensitivity=0.9)
        """
        request = Request.among(locals())
        if request.is_empty:
            return self
        held_out = HeldOut.of_bins(self._figures.bins())
        return Model(*choose(self._chain, held_out, request, lambda: self.front), self._versions)

    def recalibrate(
        self,
        X: TableLike,
        y: PerRow | None = None,
        *,
        slope: bool = False,
        prevalence: float | None = None,
        groups: PerRow | None = None,
        sample_weight: PerRow | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> "Model":
        """Return a model whose probabilities suit the site that these rows come from.

        Args:
            X: Rows of the new site.
            y: Their labels. The model gets a new intercept, its figures and front become local, and
                the limits that chose its point are met again.
            slope: Whether to fit a new slope too.
            prevalence: Instead of labels, the local event rate. The intercept moves until the mean
                probability on X is that rate, and the figures are then unknown.
            groups, sample_weight: A column or a value for each row, as in `search`.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> local = model.recalibrate(X_new, y_new)
        """
        if (y is None) == (prevalence is None) or (slope and y is None):
            raise InputError(
                "Give either the labels y (--target), with slope=True (--slope) if you like, or "
                "the local event rate as prevalence= (--prevalence)."
            )
        table, features = self.scorer.read(X, check, reading)
        scored = labelled(self._chain, table, features, y, groups, sample_weight)
        if rate := check_prevalence(prevalence):
            chain = recalibration.to_prevalence(self._chain, scored, rate)
            return Model(
                replace(chain, policy=Policy(chain.policy.costs, chain.policy.cut)),
                Figures.unknown(self._classes),
            )
        chain, held_out = recalibration.with_labels(self._chain, table, scored, bool(slope))
        if chain.policy.limits:
            return Model(
                *choose(
                    chain,
                    held_out,
                    Request(limits=dict(chain.policy.limits), confidence=chain.policy.confidence),
                )
            )
        return Model(chain, figures_at(chain, held_out))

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
        against: "PerRow | Model | None" = None,
        capacity: Capacity = None,
        per: PerRow | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> pd.DataFrame:
        """Return the performance table on new labelled rows.

        Args:
            X, y: The new rows and their labels.
            groups, sample_weight: A column or a value for each row, as in `search`.
            cost_matrix, capacity, per: As in `predict`.
            prevalence: An event rate to reweight the rows to. It does not change the model.
            by: A column or a value for each row. The index gains a first level: 'overall', then
                each subgroup.
            against: A column, a score for each row or another model. The table gains its figures as
                `rival`, and ours less its own as `difference`.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> by_stage = model.evaluate(X_new, y_new, by="stage", against="age")
        """
        return Evaluation.of(self, locals()).performance(by)

    def report(
        self,
        X: TableLike,
        y: PerRow,
        path: FilePath | None = None,
        *,
        groups: PerRow | None = None,
        timestamps: PerRow | None = None,
        sample_weight: PerRow | None = None,
        cost_matrix: CostMatrix = None,
        prevalence: float | None = None,
        by: PerRow | None = None,
        against: "PerRow | Model | None" = None,
        capacity: Capacity = None,
        per: PerRow | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> "Report":
        """Write the report of an external validation, and return its tables and plots.

        Args:
            X, y: The new rows and their labels.
            path: The HTML file to write, if any.
            timestamps: A column or a value for each row, to show drift over time.
            groups, sample_weight, cost_matrix, prevalence, by, against, capacity, per: As in
                `evaluate`.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> calibration = model.report(X_new, y_new).plot("calibration")
        """
        evaluation = Evaluation.of(self, locals())
        from costopt.models.reporting import external_report

        return external_report(evaluation, self.performance, self.versions, by, timestamps).written(
            path
        )

    def explain(
        self,
        X: TableLike,
        *,
        label: Label | None = None,
        check: bool = True,
        **reading: Unpack[Reading],
    ) -> Explanation:
        """Return each column's contribution to each row's log-odds, with a global `ranking`.

        Args:
            X: The rows to score.
            label: With more than two classes, the one whose odds are explained, against the
                commonest class that is no event. By default it is the rarest event.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> leading = model.explain(X_new).ranking.head(3)
        """
        classes = self._classes
        code = len(classes) - 1 if label is None else classes.code_of(label)
        if not code:
            raise InputError(f"label is {label!r}, but must be in {listing(classes.labels[1:])}.")
        return explain(self._chain, *self.scorer.read(X, check, reading), code)

    def reasons(
        self, X: TableLike, top: int = 3, *, check: bool = True, **reading: Unpack[Reading]
    ) -> pd.DataFrame:
        """Return each row's `top` columns, strongest first.

        `column_1` names the first, `value_1` is the row's cell, and `direction_1` says whether it
        "raises" or "lowers" the risk against a typical row's.

        Args:
            X: The rows to score.
            top: How many columns to give for each row.
            check: With False, score the rows whatever the input check finds.
            reading: `decimal`, `date_order` and `missing`, as in `search`.

        >>> list(model.reasons(X_new, top=1))
        ['column_1', 'value_1', 'direction_1']
        """
        return reasons(self._chain, *self.scorer.read(X, check, reading), top)

    def save(self, path: FilePath) -> None:
        """Write the model file. An existing file is replaced only once the new one reads back.

        Args:
            path: The file to write.

        >>> model.save("model.costopt")
        """
        with atomic(path) as file:
            write_archive(file, self._file())
            _opened(file, trusted=None)

    def _file(self) -> ModelFile:
        chain, figures = self._chain, self._figures
        performance, points = StoredTable.of(figures.performance()), figures.front()
        front = None if points is None else StoredTable.of(points)
        checks = chain.predictor.logits(chain.members.check_rows)
        return ModelFile(
            library_versions(), chain, figures.bins(), performance, front, figures.regret, checks
        )

    def __reduce__(self) -> tuple[object, tuple[ModelFile]]:
        return _from_file, (self._file(),)

    def __repr__(self) -> str:
        point = f"threshold={self.threshold:.4g}"
        if np.isnan(self.threshold):
            point = f"cost_multiplier={self.cost_multiplier:.4g}"
        return (
            f"Model(positive={self.positive!r}, {point}, members={len(self._chain.members.recipe)})"
        )


def load(path: FilePath, trusted: Trusted = ()) -> Model:
    """Open a model file.

    Args:
        path: A file that `Model.save`, a search or a command wrote.
        trusted: The types of your own learners, or their full names, if it holds any.

    >>> model.save("model.costopt")
    >>> decisions = costopt.load("model.costopt").predict(X_new)
    """
    return _opened(path, trusted)


def _from_file(content: ModelFile) -> Model:
    def front() -> pd.DataFrame | None:
        if content.front is None:
            return figures_at(content.chain, HeldOut.of_bins(content.bins)).front()
        return content.front.frame()

    figures = Figures(content.performance.frame, front, content.bins.copy, content.regret)
    return Model(content.chain, figures, content.versions)


def _opened(source: FilePath | IO[bytes], trusted: Trusted | None) -> Model:
    content = read_archive(source, ModelFile, trusted)
    try:
        model = _from_file(content)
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
    return model
