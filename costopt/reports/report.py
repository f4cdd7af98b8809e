"""A report: facts and plain tables, from which its plots and its page are made."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from costopt.files.output import atomic
from costopt.hints import FilePath
from costopt.reports.facts import Facts, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """Made by `Result.report` or `Model.report`. A table is worked out when first needed."""

    def __init__(
        self, facts: Facts, makers: Mapping[str, Callable[[], pd.DataFrame | None]]
    ) -> None:
        self.facts: Facts = plain(facts)
        self._makers = {name: cache(make) for name, make in makers.items()}

    def table(self, name: str) -> pd.DataFrame | None:
        """Return one table, or None if this report has no such table.

        Args:
            name: A key of `tables`.

        >>> front = result.report().table("front")
        """
        return self._makers[name]() if name in self._makers else None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table behind the page, by name."""
        return {
            name: found.copy() for name in self._makers if (found := self.table(name)) is not None
        }

    def plot(self, kind: str = "front") -> "Figure":
        """Return one plot, as a vector figure.

        Args:
            kind: front, roc, precision_recall, calibration, decision_curve, cost_curve,
                cost_threshold, confusion_matrix, importance, effects, subgroups or periods.

        >>> figure = result.report().plot("decision_curve")
        """
        from costopt.reports.plots import draw

        return draw(kind, self.table)

    def written(self, path: FilePath | None) -> "Report":
        """Write the page, unless there is no path, and return this report."""
        if path is not None:
            from costopt.reports.page import render

            page = render(self.facts, self.table)
            with atomic(path) as file:
                file.write(page.encode())
        return self

    def __repr__(self) -> str:
        return f"Report({'external validation' if 'external' in self.facts else 'development'})"
