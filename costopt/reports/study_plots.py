"""The plots of `compare` and `stability`."""

import pandas as pd
from matplotlib.figure import Figure

from costopt.reports.canvas import NotebookFigure, annotated_grid, inert
from costopt.reports.phrases import number


def heat_map(table: pd.DataFrame, metric: str) -> Figure:
    grid = table.groupby(["resampler", "classifier"], sort=False)[metric].mean().unstack(sort=False)
    low, high = grid.min(axis=None), grid.max(axis=None)
    shade = (grid - low) / max(high - low, 1e-12)
    figure = NotebookFigure(
        figsize=(3 + 0.7 * grid.shape[1], 2.2 + 0.32 * len(grid)), layout="constrained"
    )
    axes = figure.subplots()
    annotated_grid(axes, grid, 1 - shade if "cost" in metric else shade, number)
    axes.tick_params("x", rotation=40, rotation_mode="xtick")
    axes.set_title(f"{metric} (darker is better)")
    return figure


def spread_plot(draws: pd.DataFrame, studies: list[str], metrics: list[str]) -> Figure:
    """Draw each method's median, with a band from the 10th to the 90th percentile."""
    figure = NotebookFigure(figsize=(5 * len(studies) + 1, 2 * len(metrics)), layout="constrained")
    grid = figure.subplots(len(metrics), len(studies), sharex="col", squeeze=False)
    for column, study in zip(grid.T, studies, strict=True):
        column[-1].set_xlabel(study.replace("_", " "))
        for axes, metric in zip(column, metrics, strict=True):
            axes.set_ylabel(metric)
            for method, rows in draws[draws["study"] == study].groupby("method", sort=False):
                low, median, high = (
                    rows.groupby(study)[metric].quantile(q) for q in (0.1, 0.5, 0.9)
                )
                (line,) = axes.plot(median, marker=".", label=inert(method))
                axes.fill_between(median.index, low, high, color=line.get_color(), alpha=0.12)
    handles, labels = max(
        (axes.get_legend_handles_labels() for axes in grid[0]), key=lambda pair: len(pair[0])
    )
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    return figure
