"""The plots of a report, each from its tables."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from costopt.errors import InputError, suggestion
from costopt.hints import Parameters
from costopt.reports.blocks import Source
from costopt.reports.canvas import NotebookFigure, annotated_grid, inert
from costopt.reports.phrases import METRIC_NAMES, number

Tables = Callable[[str], pd.DataFrame]
BLUE, ORANGE, GREY = "#1f5fa8", "#c8501e", "#777777"
_REFERENCE: Parameters = {"color": GREY, "linestyle": ":", "linewidth": 1}
# Each line has its own dashes too, for readers who cannot tell the colours apart.
_LINES = [(BLUE, "-"), ("#d98c00", "--"), ("#000000", "-.")]
_MOST_BARS = 15


def draw(kind: str, source: Source) -> Figure:
    if kind not in KINDS:
        raise InputError(f"There is no plot {kind!r}. {suggestion(kind, KINDS)}")

    def table(name: str) -> pd.DataFrame:
        if (found := source(name)) is None:
            raise InputError(
                f"The plot {kind!r} takes {'by=' if kind == 'subgroups' else 'timestamps='}."
            )
        return found

    figure = KINDS[kind](table)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _single(plot: Callable[[Axes, Tables], None]) -> Callable[[Tables], Figure]:
    def make(table: Tables) -> Figure:
        figure = NotebookFigure(figsize=(5.2, 4))
        figure.subplots_adjust(left=0.16, right=0.96, bottom=0.14, top=0.91)
        plot(axes := figure.subplots(), table)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small", edgecolor="none", framealpha=0.7)
        return figure

    return make


def _by_model(found: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Parameters]]:
    for (name, part), (colour, dashes) in zip(
        found.groupby("model", sort=False), _LINES, strict=False
    ):
        yield part, {"color": colour, "linestyle": dashes, "label": inert(f" {name}")}


def _mark(axes: Axes, table: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    chosen = table["recommended"]
    axes.plot(x[chosen], y[chosen], "D", color=ORANGE, markersize=7, label=" the model's point")


def _log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _front(axes: Axes, table: Tables) -> None:
    front = table("front")
    dots = axes.scatter(
        front["specificity"], front["sensitivity"], 14, front["expected_cost"], cmap="viridis_r"
    )
    # Left as it is, a colour bar would be a bitmap inside the vector figure.
    bar = axes.figure.colorbar(dots, ax=axes, label="Expected cost per case")
    if bar.solids:
        bar.solids.set_rasterized(False)
    _mark(axes, front, front["specificity"], front["sensitivity"])
    axes.set(title="The best trade-offs (Pareto front)", xlabel="Specificity", ylabel="Sensitivity")


def _roc(axes: Axes, table: Tables) -> None:
    for part, style in _by_model(table("roc")):
        axes.plot(1 - part["specificity"], part["sensitivity"], **style)
    points = table("points")
    axes.plot([0, 1], [0, 1], label=" no skill", **_REFERENCE)
    _mark(axes, points, 1 - points["specificity"], points["sensitivity"])
    axes.set(title="ROC curve", xlabel="1 - specificity", ylabel="Sensitivity")


def _precision_recall(axes: Axes, table: Tables) -> None:
    points = table("points")
    points = points[(points["sensitivity"] >= 0.03) | points["recommended"]]
    axes.plot(points["sensitivity"], points["ppv"], color=BLUE)
    axes.axhline(points["ppv"].iloc[-1], label=" no skill", **_REFERENCE)
    _mark(axes, points, points["sensitivity"], points["ppv"])
    top = min(1.02, 1.15 * points["ppv"].max())
    axes.set(title="Precision and recall", xlabel="Sensitivity", ylabel="PPV", ylim=(0, top))


def _calibration(axes: Axes, table: Tables) -> None:
    curves, bins, risks = (
        list(_by_model(table("calibration"))),
        table("calibration_bins"),
        table("risks"),
    )
    ours = curves[0][0]
    axes.fill_between(
        ours["predicted"], ours["low"], ours["high"], color=BLUE, alpha=0.15, linewidth=0
    )
    for part, style in curves:
        axes.plot(part["predicted"], part["observed"], **style)
    axes.plot(bins["predicted"], bins["observed"], "o", color=BLUE, markersize=4)
    right = 1.03 * ours["predicted"].max()
    top = min(1.02, 1.2 * max(right, ours["observed"].max(), bins["observed"].max()))
    axes.plot([0, right], [0, right], label=" perfect", **_REFERENCE)
    heights = 0.14 * top * risks["share"] / risks["share"].max()
    axes.bar(
        risks["from"],
        heights,
        risks["to"] - risks["from"],
        -0.16 * top,
        align="edge",
        color="#b5bcc6",
        label=" spread of the risks",
    )
    axes.set(
        title="Calibration, with a 95% band",
        xlabel="Predicted probability",
        ylabel="Observed event rate",
    )
    axes.set_yticks([tick for tick in MaxNLocator(6).tick_values(0, top) if 0 <= tick <= top])
    axes.set(xlim=(0, right), ylim=(-0.16 * top, top))


def _decision_curve(axes: Axes, table: Tables) -> None:
    curve = table("decision_curve")
    for name, (colour, dashes) in zip(curve.columns[:-1], _LINES, strict=False):
        axes.plot(curve[name], color=colour, linestyle=dashes, label=inert(f" {name}"))
    axes.plot(curve["flag all"], label=" flag all", **_REFERENCE)
    axes.axhline(0, color=GREY, linewidth=1, label=" flag none")
    top = max(curve.max(axis=None), 1e-6)
    axes.set(title="Decision curve", xlabel="Threshold probability", ylabel="Net benefit")
    axes.set_ylim(-0.15 * top, 1.1 * top)


def _cost_curve(axes: Axes, table: Tables) -> None:
    curve = table("cost_curve")
    axes.plot(curve["cost_ratio"], curve["moved"], color=BLUE, label=" point moved to suit")
    axes.plot(
        curve["cost_ratio"], curve["recommended"], "--", color=ORANGE, label=" the model's point"
    )
    axes.axhline(1, label=" one decision for all", **_REFERENCE)
    _log_x(axes)
    axes.set(title="If the costs were different", xlabel="Cost of a miss, in false alarms")
    axes.set(ylabel="Cost, as a share of one decision for all", ylim=(0, 1.3))


def _cost_threshold(axes: Axes, table: Tables) -> None:
    points = table("points")
    points = points[(points["flag_rate"] > 0) | points["recommended"]]
    x = "threshold" if points["threshold"].notna().all() else "cost_multiplier"
    axes.plot(points[x], points["expected_cost"], color=BLUE)
    _mark(axes, points, points[x], points["expected_cost"])
    if x == "cost_multiplier":
        _log_x(axes)
    label = "Threshold" if x == "threshold" else "How many times its cost a miss is counted"
    axes.set(title="Cost against threshold", xlabel=label, ylabel="Expected cost per case")


def _confusion_matrix(axes: Axes, table: Tables) -> None:
    counts = table("confusion_matrix")
    annotated_grid(axes, counts, counts.div(counts.sum(axis=1), axis=0), number)
    axes.figure.set_layout_engine("constrained")  # type: ignore[union-attr]
    axes.set(title="Decisions per 1,000 cases", xlabel="Decision", ylabel="Actual")


def _importance(table: Tables) -> Figure:
    found = table("importance")["importance"][:_MOST_BARS]
    figure = NotebookFigure(figsize=(5.2, 1.3 + 0.22 * len(found)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(found)), found, color=BLUE)
    axes.set_yticks(range(len(found)), [inert(name, 26) for name in found.index])
    axes.set(
        title="Importance", xlabel="Change in log-odds when shuffled", ylim=(len(found) - 0.4, -0.6)
    )
    return figure


def _effects(table: Tables) -> Figure:
    parts = list(table("effects").groupby("column", sort=False))
    rows = max(1, -(-len(parts) // 3))
    figure = NotebookFigure(figsize=(10.4, 2.7 * rows), layout="constrained")
    for place, (name, part) in enumerate(parts, 1):
        axes = figure.add_subplot(rows, 3, place)
        axes.set_title(inert(name, 30), fontsize="medium")
        if part["kind"].iloc[0] == "category":
            axes.barh(range(len(part)), part["probability"], color=BLUE)
            axes.set_yticks(
                range(len(part)), [inert(level or "(empty)", 16) for level in part["value"]]
            )
            axes.set(xlabel="Mean probability", ylim=(len(part) - 0.4, -0.6))
        else:
            axes.plot(part["value"].to_numpy(float), part["probability"], color=BLUE, marker=".")
            axes.set(ylabel="Mean probability", ylim=(0, 1.1 * part["probability"].max()))
        if part["kind"].iloc[0] == "date":
            axes.xaxis.set_major_formatter(lambda day, _: str(np.datetime64(int(day), "D")))
        axes.xaxis.set_major_locator(MaxNLocator(2 if part["kind"].iloc[0] == "date" else 4))
    return figure


def _forest(name: str, table: Tables) -> Figure:
    found, metrics = table(name), ("auroc", "calibration_intercept", "sensitivity", "flag_rate")
    figure = NotebookFigure(figsize=(10.4, 0.9 + 0.28 * len(found)), layout="constrained")
    places = np.arange(len(found))
    for axes, metric in zip(figure.subplots(1, len(metrics), sharey=True), metrics, strict=True):
        axes.hlines(places, found[f"{metric}_low"], found[f"{metric}_high"], color=BLUE)
        axes.plot(found[metric], places, "s", color=BLUE, markersize=5)
        axes.axvline(found[metric].iloc[0], **_REFERENCE)
        axes.set_yticks(places, [inert(key, 24) for key in found.index])
        axes.set(title=METRIC_NAMES[metric], ylim=(len(found) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure


KINDS: dict[str, Callable[[Tables], Figure]] = {
    "front": _single(_front),
    "roc": _single(_roc),
    "precision_recall": _single(_precision_recall),
    "calibration": _single(_calibration),
    "decision_curve": _single(_decision_curve),
    "cost_curve": _single(_cost_curve),
    "cost_threshold": _single(_cost_threshold),
    "confusion_matrix": _single(_confusion_matrix),
    "importance": _importance,
    "effects": _effects,
    "subgroups": partial(_forest, "subgroups"),
    "periods": partial(_forest, "periods"),
}
