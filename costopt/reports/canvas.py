"""What all plots share. They are made without pyplot, so no window or state is involved."""

import io
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from costopt.files.output import printable


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def inert(text: object, most: int = 40) -> str:
    """Keep a user's dollar signs from being read as mathematics."""
    return printable(str(text))[:most].replace("$", r"\$")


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
