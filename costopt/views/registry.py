"""The view registry. Ranges for each entry's settings live in search_spaces/."""

from collections.abc import Callable
from dataclasses import dataclass

from costopt.columns.dates import DateColumn
from costopt.columns.numbers import NumberColumn
from costopt.columns.schema import Columns
from costopt.columns.text import TextColumn
from costopt.hints import Parameters
from costopt.views.base import Fitted, Training
from costopt.views.derived import MANY_LEVELS, arithmetic_promises, fit_derived, levels_promise
from costopt.views.words import fit_words

PLAIN = "plain"


@dataclass(frozen=True)
class ViewKind:
    """A view is searched if it `applies` to the columns, and tried early if it `promises` a gain.

    It goes with any of its `classifiers`. `bounds` are those of its settings,
    and `width` is about how many features it adds. A sparse view suits no resampler that reads it.
    """

    fit: Callable[[Training, Parameters], Fitted]
    applies: Callable[[Columns], bool]
    promises: Callable[[Training], bool]
    classifiers: tuple[str, ...]
    bounds: dict[str, tuple[float, float]]
    width: int
    is_sparse: bool = False


def _count(columns: Columns, kind: type) -> int:
    return len(columns.positions(kind))


def _may_have_codes(columns: Columns) -> bool:
    numbers = (c.profile for c in columns.used if isinstance(c, NumberColumn))
    is_whole = any(not len(p.values) and p.is_whole for p in numbers)
    return bool(is_whole or (columns.levels > MANY_LEVELS).any())


_TREES = ("lightgbm", "xgboost", "extra_trees")
_CROSSES = {"categories": (0, 30), "triples": (0, 1), "shrinkage": (0.01, 1e4)}
VIEWS = {
    "levels": ViewKind(
        fit_derived,
        _may_have_codes,
        levels_promise,
        _TREES,
        _CROSSES,
        60,
    ),
    "arithmetic": ViewKind(
        fit_derived,
        lambda columns: (
            max(_count(columns, NumberColumn), _count(columns, DateColumn)) > 1
            or (_count(columns, NumberColumn) > 0 and bool((columns.levels > 2).any()))
        ),
        arithmetic_promises,
        (*_TREES, "mlp"),
        {"quantities": (2, 100), "kept": (1, 1000), "second_operation": (0, 1)}
        | {"against_level": (0, 100), **_CROSSES},
        50,
    ),
    "words": ViewKind(
        fit_words,
        lambda columns: _count(columns, TextColumn) > 0,
        lambda training: True,
        ("logistic",),
        {"flag_size": (0, 10)},
        30,
        is_sparse=True,
    ),
}
