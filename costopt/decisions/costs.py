"""Costs as users state them, and the checked table that the rest of the package uses."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from costopt.decisions.labels import Classes, as_column, label_key
from costopt.errors import InputError, listing
from costopt.hints import Label, PerRow

CELL_NAMES = (("tn", "fp"), ("fn", "tp"))
_MOST_RANGES = 12


@dataclass(frozen=True)
class Between:
    """A cost that is only known to lie in a range.

    Args:
        low, high: The ends of the range.

    >>> costs = Costs(fn=Between(5, 20), fp=1)
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        ends = (self.low, self.high)
        if not all(isinstance(e, Real) and np.isfinite(e) for e in ends) or self.low > self.high:
            raise InputError(f"Between needs two finite numbers, the lower first, not {ends}.")


Cost: TypeAlias = Between | PerRow


@dataclass(frozen=True, kw_only=True, eq=False)
class Costs:
    """The costs of two classes. Each is a number, a `Between`, a column name or a value per row.

    Args:
        fn, fp: The cost of a miss, and of a false alarm.
        tp, tn: The cost of a catch, and of a correct pass. Benefits are negative.

    >>> costs = Costs(fn="amount", fp=5, tp=5)
    """

    fn: Cost
    fp: Cost
    tp: Cost = 0
    tn: Cost = 0


CostMatrix: TypeAlias = Costs | ArrayLike | Mapping[Label, Mapping[Label, Cost]] | None
# None stands for per-row values that a saved model does not hold.
Cell: TypeAlias = float | Between | str | np.ndarray | pd.Series | None
RowReader = Callable[[PerRow, str], np.ndarray]


@dataclass(frozen=True, eq=False)
class CostTable:
    """Cells by actual class and by decision, which is a class's code unless there are `actions`.

    The first action is the one for non-events. Any other counts as flagging a row.
    """

    cells: list[list[Cell]]
    assumed: bool = False
    actions: list[Label] | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[Cell]:
        return itertools.chain.from_iterable(self.cells)

    @property
    def per_row(self) -> bool:
        return not all(isinstance(cell, float | Between) for cell in self)

    @property
    def uncertain(self) -> bool:
        return any(isinstance(cell, Between) for cell in self)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(cell for cell in self if isinstance(cell, str)))

    def without_values(self) -> "CostTable":
        cells: list[list[Cell]] = [
            [cell if isinstance(cell, float | Between | str) else None for cell in row]
            for row in self.cells
        ]
        return replace(self, cells=cells)

    def decisions(self, classes: Classes) -> Classes:
        return classes if self.actions is None else Classes(self.actions, 1)

    def resolve(self, read: RowReader | None = None) -> np.ndarray:
        """Return costs as [row, actual, decision], with one row if they never vary.

        A range counts at its midpoint. `read` turns a column name or given values into numbers.
        """
        values, shape = [], (len(self.cells), len(self.cells[0]))
        for position, cell in enumerate(self):
            if isinstance(cell, Between):
                values.append(np.array([(cell.low + cell.high) / 2]))
            elif isinstance(cell, float):
                values.append(np.array([cell]))
            elif cell is None or read is None:
                raise InputError(
                    "This model's costs were given as one value per row, so new rows need their "
                    "own: pass cost_matrix=Costs(...) (--cost-fn, --cost-fp) with their values."
                )
            else:
                name = CELL_NAMES[position // 2][position % 2] if shape == (2, 2) else "matrix"
                values.append(read(cell, f"the cost {name}"))
        return np.stack(np.broadcast_arrays(*values), axis=-1).reshape(-1, *shape)

    def check(self, values: np.ndarray, classes: Classes) -> None:
        """Refuse costs whose mean, at any ends of the ranges, leaves nothing to decide."""
        mean = values.mean(axis=0, keepdims=True)
        for offset in self.corner_offsets():
            check_trade_off(mean + offset, classes, self.decisions(classes))

    def corner_offsets(self) -> list[np.ndarray]:
        """Return how far each extreme combination of the ranges lies from the midpoints."""
        halves = [(c.high - c.low) / 2 if isinstance(c, Between) else 0.0 for c in self]
        if np.count_nonzero(halves) > _MOST_RANGES:
            raise InputError(
                f"The costs hold {np.count_nonzero(halves)} ranges, and the limit is "
                f"{_MOST_RANGES}, since every combination is tried. Fix the surer ones."
            )
        corners = itertools.product(*({-half, half} for half in halves))
        return [np.reshape(corner, (len(self.cells), -1)) for corner in corners]


def is_matrix(cost_matrix: CostMatrix) -> bool:
    return cost_matrix is not None and not isinstance(cost_matrix, Costs)


def read_costs(cost_matrix: CostMatrix, classes: Classes, shares: np.ndarray) -> CostTable:
    """Check a user's costs. `shares` are the class frequencies, for when costs are unknown."""
    if cost_matrix is None:
        return _assumed(classes, shares)
    if isinstance(cost_matrix, Costs):
        table = _from_named(cost_matrix, classes)
    else:
        table = (
            _from_table(cost_matrix, classes)
            if isinstance(cost_matrix, pd.DataFrame | Mapping)
            else _from_array(cost_matrix, classes)
        )
    if not table.per_row:
        table.check(table.resolve(), classes)
    return table


def correct_costs(costs: np.ndarray) -> np.ndarray:
    """Return the cost of the right decision for each class: its own label, or its best action."""
    # With two classes a row's own costs can make the error the cheaper, and it is still the error.
    is_pair = costs.shape[-2:] == (2, 2)
    return np.diagonal(costs, axis1=-2, axis2=-1) if is_pair else costs.min(axis=-1)


def regrets(costs: np.ndarray) -> np.ndarray:
    """Return what each decision costs beyond the correct one."""
    return costs - correct_costs(costs)[..., None]


def error_costs(costs: np.ndarray) -> np.ndarray:
    """Return the mean regret of an error on each actual class."""
    return regrets(costs.mean(axis=0)).sum(axis=1) / (costs.shape[2] - 1)


def cost_ratio(costs: np.ndarray, first_event: int) -> float:
    """Return a miss's mean regret over a false alarm's, rounded so that units cannot matter."""
    regret = regrets(costs.mean(axis=0))
    miss, alarm = regret[first_event:, :first_event], regret[:first_event, first_event:]
    return float(f"{miss.mean() / alarm.mean():.10g}")


def check_trade_off(costs: np.ndarray, classes: Classes, decisions: Classes) -> None:
    """Refuse costs that leave nothing to decide. Per-row costs are judged by their mean."""
    regret = regrets(costs.mean(axis=0))
    mean = costs.mean(axis=0)
    if decisions is classes and (too_cheap := mean < np.diagonal(mean)[:, None]).any():
        actual, predicted = classes.decode(np.argwhere(too_cheap)[0]).tolist()
        raise InputError(
            f"Predicting {predicted!r} for a row that is {actual!r} is an error, yet it is cheaper "
            "than the correct answer. Rows are actual classes, columns are predictions, and "
            "benefits are negative costs."
        )
    first = classes.first_event
    free = [
        label for label, col in zip(decisions.labels, regret.T, strict=True) if (col <= 0).all()
    ]
    if free or not (regret[first:, :first].any() and regret[:first, first:].any()):
        decision = f"predicting {free[0]!r}" if free else "one decision"
        raise InputError(
            f"Under these costs {decision} is always right, so there is nothing to learn. "
            "Make both a miss and a false alarm cost more than the correct answer."
        )


def _assumed(classes: Classes, shares: np.ndarray) -> CostTable:
    if len(classes) == 2 and shares[1] > shares[0] * (1 + 1e-9):
        raise InputError(
            f"The event {classes.labels[1]!r} is the larger class, so the imbalance ratio cannot "
            "stand in for costs. Give them: Costs(fn=..., fp=...) (--cost-fn, --cost-fp)."
        )
    matrix = (shares.max() / shares)[:, None] * (1 - np.eye(len(classes)))
    return CostTable(matrix.tolist(), assumed=True)


def _from_named(costs: Costs, classes: Classes) -> CostTable:
    if len(classes) > 2:
        raise InputError(
            f"Costs(fn=, fp=) describes two classes, but there are {len(classes)}: "
            f"{listing(classes.labels)}. Give a matrix with a row and a column for each."
        )
    return CostTable([[_cell(getattr(costs, name), name) for name in row] for row in CELL_NAMES])


def _cell(value: Cost, name: str) -> Cell:
    if isinstance(value, Between):
        return Between(float(value.low), float(value.high))
    if isinstance(value, str | pd.Series):
        return value
    if np.ndim(value):
        return as_column(value, f"The cost {name}").to_numpy()
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(
            f"The cost {name} is {value!r}. Give a finite number, Between(low, high), "
            "a column name or one value per row."
        )
    return float(value)


def _from_array(given: CostMatrix, classes: Classes) -> CostTable:
    size = len(classes)
    layout = f"a {size} by {size} matrix of numbers (rows actual, columns predicted)"
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"cost_matrix must be Costs(fn=, fp=) or {layout}: {error}") from None
    if matrix.shape != (size, size):
        raise InputError(
            f"The cost matrix has shape {matrix.shape}, but the labels {listing(classes.labels)} "
            f"need {layout}. For other actions, pass a DataFrame that names them."
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(
            f"The cost matrix has NaN or infinity in row {row}, column {column}. "
            "Give every cell a finite cost."
        )
    if classes.sorted_codes == [1, 0]:
        (tn, fp), (fn, tp) = matrix
        raise InputError(
            f"The event {classes.labels[1]!r} sorts before {classes.labels[0]!r}, so a bare "
            "matrix could be read either way round. If you meant [[tn, fp], [fn, tp]], pass "
            f"costopt.Costs(fn={fn:g}, fp={fp:g}, tp={tp:g}, tn={tn:g})."
        )
    order = np.argsort(classes.sorted_codes)
    return CostTable(matrix[np.ix_(order, order)].tolist())


def _from_table(
    given: "pd.DataFrame | Mapping[Label, Mapping[Label, Cost]]", classes: Classes
) -> CostTable:
    """Read a row for each class, and a column for each class or else for each action."""
    if isinstance(given, Mapping):
        if not all(isinstance(row, Mapping) for row in given.values()):
            raise InputError(
                "A dict of costs needs a dict for each class: {0: {'approve': 0, ...}, ...}."
            )
        given = pd.DataFrame(
            {label: pd.Series(dict(row), dtype=object) for label, row in given.items()}
        ).T
    names, rows = given.columns.tolist(), np.argsort(_codes(given.index, classes, "row"))
    cells = [
        [_cell(given.iat[row, n], f"of {name!r} for {label!r}") for n, name in enumerate(names)]
        for row, label in zip(rows, classes.labels, strict=True)
    ]
    is_label = [classes.code_of(name) is not None for name in names]
    if (len(names) <= len(classes) and any(is_label)) or not all(
        isinstance(name, str) or known for name, known in zip(names, is_label, strict=True)
    ):
        order = np.argsort(_codes(given.columns, classes, "column"))
        return CostTable([[row[n] for n in order] for row in cells])
    if classes.first_event > 1 or len(set(map(label_key, names))) < max(len(names), 2):
        raise InputError(
            f"The actions are {listing(names)}. Give two or more, each with its own name, and let "
            "every class but one be an event (positive=)."
        )
    # A cost that differs by row is taken to exceed a fixed one, as an amount does a fee.
    sizes = [
        [
            cell if isinstance(cell, float) else cell.low if isinstance(cell, Between) else 1e300
            for cell in row
        ]
        for row in cells
    ]
    order = np.lexsort(np.array([np.negative(sizes[-1]), sizes[0]]))
    return CostTable([[row[n] for n in order] for row in cells], actions=[names[n] for n in order])


def _codes(labels: pd.Index, classes: Classes, axis: str) -> list[int]:
    codes = [code for code in map(classes.code_of, labels) if code is not None]
    if not len(set(codes)) == len(labels) == len(classes):
        raise InputError(
            f"The cost matrix's {axis} labels are {listing(labels)}, but the classes are "
            f"{listing(classes.labels)}. Label its rows (actual) and columns (predicted) by class."
        )
    return codes
