"""What a view is fitted on, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy import sparse

from costopt.columns.features import Features
from costopt.columns.schema import Columns
from costopt.views.formulas import Residuals

Matrix: TypeAlias = np.ndarray | sparse.csr_array


class View(Protocol):
    @property
    def credit(self) -> sparse.csr_array:
        """How each of the view's features is shared among the plain ones that it came from."""

    def transform(self, features: Features) -> Matrix: ...


@dataclass(frozen=True)
class Training:
    """A fold's training rows. Labels are cross-fitted over `parts`, which may run `forward` in
    time.

    No derived feature is made from a plain one that is not `free`.
    """

    columns: Columns
    features: Features
    y: np.ndarray
    weights: np.ndarray
    parts: np.ndarray
    forward: bool
    free: np.ndarray
    residuals: Callable[[], Residuals]


@dataclass(frozen=True)
class Fitted:
    """`levels` is as for plain features, and `plain` says which one each is a copy of, or -1.

    Where the view has learnt from labels, `own` holds its last columns for the rows that it was
    fitted on, made without each row's label.
    """

    view: View
    levels: np.ndarray
    plain: np.ndarray
    own: np.ndarray | None = None
