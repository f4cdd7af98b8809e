"""The plots of a search. They are made without pyplot, so no window or state is involved."""

import io
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from costopt.errors import InputError, suggestion
from costopt.files.output import printable
from costopt.hints import Parameters
from costopt.reports.phrases import number

Tables = dict[str, pd.DataFrame]
BLUE, ORANGE, GREY = "#1f5fa8", "#c8501e", "#777777"
_REFERENCE: Parameters = {"color": GREY, "linestyle": "--", "linewidth": 1}


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def inert(text: object) -> str:
    """Keep a user's dollar signs from being read as mathematics."""
    return printable(str(text))[:40].replace("$", r"\$")


def draw(kind: str, tables: Tables) -> Figure:
    if kind not in KINDS:
        raise InputError(f"There is no plot {kind!r}. {suggestion(kind, KINDS)}")
    figure = NotebookFigure(figsize=(5.2, 4))
    figure.subplots_adjust(left=0.15, right=0.96, bottom=0.14, top=0.91)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    KINDS[kind](axes, tables)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize="small")
    return figure


def _mark(axes: Axes, table: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    chosen = table["recommended"]
    axes.plot(x[chosen], y[chosen], "o", color=ORANGE, markersize=8, label="Recommended")


def _log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _front(axes: Axes, tables: Tables) -> None:
    front = tables["front"]
    dots = axes.scatter(
        front["specificity"], front["sensitivity"], 14, front["expected_cost"], cmap="viridis_r"
    )
    axes.figure.colorbar(dots, ax=axes, label="Expected cost per case")
    _mark(axes, front, front["specificity"], front["sensitivity"])
    axes.set(title="Pareto front", xlabel="Specificity", ylabel="Sensitivity")


def _roc(axes: Axes, tables: Tables) -> None:
    points = tables["points"]
    axes.plot(1 - points["specificity"], points["sensitivity"], color=BLUE)
    axes.plot([0, 1], [0, 1], label="No skill", **_REFERENCE)
    _mark(axes, points, 1 - points["specificity"], points["sensitivity"])
    axes.set(title="ROC curve", xlabel="1 - specificity", ylabel="Sensitivity")


def _precision_recall(axes: Axes, tables: Tables) -> None:
    points = tables["points"]
    axes.plot(points["sensitivity"], points["ppv"], color=BLUE)
    axes.axhline(points["ppv"].iloc[-1], label="No skill", **_REFERENCE)
    _mark(axes, points, points["sensitivity"], points["ppv"])
    axes.set(title="Precision and recall", xlabel="Sensitivity", ylabel="PPV", ylim=(0, 1.02))


def _calibration(axes: Axes, tables: Tables) -> None:
    bins = tables["calibration"]
    error = 1.96 * np.sqrt(bins["predicted"] * (1 - bins["predicted"]) / bins["rows"])
    axes.errorbar(bins["predicted"], bins["observed"], error, fmt="o-", color=BLUE, elinewidth=0.7)
    top = min(1, 1.1 * bins[["predicted", "observed"]].max(axis=None))
    axes.plot([0, top], [0, top], label="Perfect", **_REFERENCE)
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed event rate")


def _decision_curve(axes: Axes, tables: Tables) -> None:
    curve = tables["decision_curve"]
    axes.plot(curve["threshold"], curve["model"], color=BLUE, label="Model")
    axes.plot(curve["threshold"], curve["flag_all"], label="Treat all", **_REFERENCE)
    axes.axhline(0, color="black", linewidth=1, label="Treat none")
    top = max(curve[["model", "flag_all"]].max(axis=None), 1e-6)
    axes.set(title="Decision curve", xlabel="Threshold probability", ylabel="Net benefit")
    axes.set_ylim(-0.15 * top, 1.1 * top)


def _cost_curve(axes: Axes, tables: Tables) -> None:
    curve = tables["cost_curve"]
    axes.plot(curve["cost_ratio"], curve["moved"], color=BLUE, label="Point moved to suit")
    axes.plot(curve["cost_ratio"], curve["recommended"], color=ORANGE, label="Recommended point")
    axes.axhline(1, label="Best constant decision", **_REFERENCE)
    _log_x(axes)
    axes.set(
        title="Cost curve",
        xlabel="Cost of a miss, in false alarms",
        ylabel="Relative cost",
        ylim=(0, 1.3),
    )


def _cost_threshold(axes: Axes, tables: Tables) -> None:
    points = tables["points"]
    points = points[(points["flag_rate"] > 0) | points["recommended"]]
    x = "threshold" if points["threshold"].notna().all() else "cost_multiplier"
    axes.plot(points[x], points["expected_cost"], color=BLUE)
    _mark(axes, points, points[x], points["expected_cost"])
    if x == "cost_multiplier":
        _log_x(axes)
    label = "Threshold" if x == "threshold" else "Multiplier on the cost of a miss"
    axes.set(title="Cost against threshold", xlabel=label, ylabel="Expected cost per case")


def _confusion_matrix(axes: Axes, tables: Tables) -> None:
    counts = tables["confusion_matrix"]
    per_thousand = 1000 * counts / counts.sum(axis=None)
    annotated_grid(axes, per_thousand, counts.div(counts.sum(axis=1), axis=0), number)
    axes.figure.subplots_adjust(left=0.25)
    axes.set(title="Decisions per 1,000 cases", xlabel="Predicted", ylabel="Actual")


def annotated_grid(
    axes: Axes, values: pd.DataFrame, shade: pd.DataFrame, form: Callable[[float], str]
) -> None:
    """`shade` runs from 0 to 1."""
    axes.pcolormesh(
        np.arange(shade.shape[1]),
        np.arange(len(shade)),
        shade.to_numpy(float),
        cmap="Blues",
        vmin=-0.05,
        vmax=1.1,
    )
    axes.set_ylim(len(shade) - 0.5, -0.5)
    axes.set_xticks(range(values.shape[1]), map(inert, values.columns))
    axes.set_yticks(range(len(values)), map(inert, values.index))
    for (row, column), value in np.ndenumerate(
        values.to_numpy(float) if values.size <= 600 else []
    ):
        colour = "white" if shade.iat[row, column] > 0.6 else "black"
        axes.text(column, row, form(value), ha="center", va="center", color=colour, fontsize=9)


KINDS = {
    "front": _front,
    "roc": _roc,
    "precision_recall": _precision_recall,
    "calibration": _calibration,
    "decision_curve": _decision_curve,
    "cost_curve": _cost_curve,
    "cost_threshold": _cost_threshold,
    "confusion_matrix": _confusion_matrix,
}
