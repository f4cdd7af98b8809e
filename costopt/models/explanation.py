"""What each column does to a model's log-odds."""

from collections.abc import Iterator
from numbers import Integral
from typing import ClassVar

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.features import Features
from costopt.columns.kinds import Column
from costopt.columns.levels import CategoryColumn
from costopt.columns.table import Table
from costopt.errors import InputError
from costopt.learners.additive import Additive
from costopt.learners.composite import Screened
from costopt.views.encoding import Curve

_CHUNK_CELLS = 500_000


class Explanation(pd.DataFrame):
    """Each column's contribution to each row's log-odds. A row's sum plus `baseline` gives them."""

    _metadata: ClassVar[list[str]] = ["baseline"]
    baseline: float

    @property
    def ranking(self) -> pd.Series:
        """The mean size of each column's contribution, largest first."""
        return self.abs().mean().sort_values(ascending=False).rename("importance")


def explain(chain: Chain, table: Table, features: Features, code: int) -> Explanation:
    columns = chain.columns
    if len(features) == 0:
        raise InputError("X has no rows to explain. Pass at least one.")
    chunks = features.chunks(_CHUNK_CELLS)
    values = np.concatenate([chain.predictor.contributions(c)[..., code - 1] for c in chunks])
    values = np.add.reduceat(values, columns.starts, axis=1)
    names = [column.name for column in columns.used]
    if table.by_name or table.has_names:
        names = [table.column(name).name for name in names]
    explanation = Explanation(values, index=table.frame.index, columns=names)
    first = chain.predictor.logits(features[:1])[0] + chain.calibration.offset
    explanation.baseline = float(first[code - 1] - values[0].sum())
    return explanation


def reasons(chain: Chain, table: Table, features: Features, top: int) -> pd.DataFrame:
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top (--reasons) is {top!r}. Give a whole number, 1 or more.")
    explanation = explain(chain, table, features, len(chain.calibration.classes) - 1)
    effects, rows, found = explanation.to_numpy(), np.arange(len(table)), {}
    cells = np.column_stack([table.column(c.name).to_numpy(object) for c in chain.columns.used])
    for rank, leading in enumerate(np.argsort(-np.abs(effects), axis=1, kind="stable").T[:top], 1):
        found[f"column_{rank}"] = explanation.columns.to_numpy(object)[leading]
        found[f"value_{rank}"] = cells[rows, leading]
        found[f"direction_{rank}"] = np.array(["lowers", "none", "raises"])[
            np.sign(effects[rows, leading]).astype(int) + 1
        ]
    return pd.DataFrame(found, explanation.index)


def coefficient_table(chain: Chain) -> pd.DataFrame:
    predictor, features = chain.predictor.only, np.arange(len(chain.columns.levels))
    if isinstance(predictor, Screened):
        features, predictor = predictor.features, predictor.inner
    if not isinstance(predictor, Additive):
        raise InputError(
            "Only a linear or additive model has coefficients. Search with space='interpretable', "
            "or use explain(X) on this one."
        )
    columns = [chain.columns.used[owner] for owner in chain.columns.owners]
    names = [name for column in chain.columns.used for name, _ in column.features]
    intercept, rows = predictor.intercept + chain.calibration.offset, []
    for feature, curve in zip(features, predictor.curves, strict=True):
        (_, _, reference), *terms = _terms(columns[feature], curve)
        intercept = intercept + reference
        rows += [(names[feature], *term) for term in terms]
    records = [
        (chain.calibration.classes.labels[code], name, term, value, coefficients[code - 1])
        for code in range(1, len(chain.calibration.classes))
        for name, term, value, coefficients in [
            ("(intercept)", "intercept", None, intercept),
            *rows,
        ]
    ]
    table = pd.DataFrame(records, columns=["class", "column", "term", "value", "coefficient"])
    table["odds_ratio"] = np.exp(table["coefficient"].clip(upper=700))
    return table.drop(columns="class") if len(chain.calibration.classes) == 2 else table


def _terms(column: Column, curve: Curve) -> Iterator[tuple[str, str | float | None, np.ndarray]]:
    """Yield the part that moves into the intercept, then each term relative to it."""
    if isinstance(column, CategoryColumn):
        values = curve.at(np.append(np.arange(count := len(column.profile.shares)), np.nan))
        yield "reference", None, values[0]
        for code in range(count):
            yield "level", column.label(code), values[code] - values[0]
        yield "other", None, values[-1] - values[0]
        return
    knots, values = curve.knots + getattr(column, "origin", 0.0), curve.values
    slope = (values[-2] - values[0]) / (knots[-1] - knots[0])
    # A straight line's outer knots lie far outside the data; a flag's are its two values.
    if len(knots) == 2:
        reference = values[0] - slope * knots[0]
        yield "reference", None, reference
        yield "per unit", None, slope
    else:
        reference = np.zeros_like(slope)
        yield "reference", None, reference
        for knot, value in zip(knots, values, strict=False):
            yield "at", float(knot), value
    yield "missing", None, values[-1] - reference
