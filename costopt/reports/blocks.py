"""What a section of the page can hold. The template knows these and nothing of their meaning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

Source = Callable[[str], pd.DataFrame | None]


@dataclass(frozen=True)
class Text:
    """`style` is lead, note, alert or empty."""

    form: ClassVar[str] = "text"
    text: str
    style: str = ""


@dataclass(frozen=True)
class Grid:
    """The first `words` columns hold words, and the rest numbers. A long one starts folded."""

    form: ClassVar[str] = "grid"
    caption: str
    head: list[str]
    rows: list[list[str]]
    words: int = 1


@dataclass(frozen=True)
class Plots:
    form: ClassVar[str] = "plots"
    kinds: list[str]
    wide: bool = False


@dataclass(frozen=True)
class Control:
    form: ClassVar[str] = "control"


Block = Text | Grid | Plots | Control
