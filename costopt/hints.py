"""Names for the loose types that users pass and that files hold."""

import os
from collections.abc import Hashable, Iterable
from datetime import timedelta
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

FilePath: TypeAlias = str | os.PathLike[str]
Duration: TypeAlias = float | str | timedelta
Label: TypeAlias = str | int | float
Scalar: TypeAlias = Label | None
Positive: TypeAlias = Label | Iterable[Label] | None
Missing: TypeAlias = str | float | Iterable[str | float] | None
Names: TypeAlias = Iterable[Hashable]
# A column's name, or one value for each row.
PerRow: TypeAlias = str | ArrayLike
# Objects of libraries that publish no types: a scikit-learn estimator, or an imblearn sampler.
Estimator: TypeAlias = Any
# Settings that are handed on to such an object, and data as JSON or TOML holds it.
Parameters: TypeAlias = dict[str, Any]
Plain: TypeAlias = Any
