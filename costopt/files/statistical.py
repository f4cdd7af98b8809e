"""Stata, SAS and SPSS files, with their value labels and missing codes."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from costopt.columns.cells import RawTable
from costopt.errors import InputError

# Labels under which a code in a column of quantities, such as 999, is no quantity.
_NO_ANSWER = (
    r"(?i).*\b(missing|unknown|refused?|declined|n/?a|no answer|no response|don.?t know|do not know"
    r"|not (known|applicable|asked|done|measured|recorded|available|stated))\b"
)


def _stata(path: Path, labels: bool) -> pd.DataFrame:
    return pd.read_stata(path, convert_categoricals=labels)


def _spss(path: Path, labels: bool) -> pd.DataFrame:
    if not find_spec("pyreadstat"):
        raise InputError(
            f'Reading {path} needs an extra. Install it with: pip install "costopt[spss]"'
        )
    return pd.read_spss(path, convert_categoricals=labels)


def _sas(path: Path, labels: bool) -> pd.DataFrame:
    """SAS keeps value labels in a catalogue, not in the file."""
    if path.suffix.lower() == ".sas7bdat":
        return pd.read_sas(path, format="sas7bdat", encoding="infer")
    frame = pd.read_sas(path, format="xport", encoding="latin-1")
    # pandas reads the transport format's zero as its smallest number.
    return frame.replace(16.0**-65, 0.0)


READERS: dict[str, Callable[[Path, bool], pd.DataFrame]] = {
    ".dta": _stata,
    ".sav": _spss,
    ".zsav": _spss,
    ".sas7bdat": _sas,
    ".xpt": _sas,
}


def read_statistical(path: Path) -> RawTable:
    read = READERS[path.suffix.lower()]
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = read(path, True)
            labelled = frame.select_dtypes("category").columns
            codes = read(path, False)[labelled] if len(labelled) else frame[labelled]
    except InputError:
        raise
    except Exception as error:  # Each reader has errors of its own for a damaged file.
        raise InputError(
            f"{path} cannot be read ({' '.join(str(error).split())[:200]}). Export it again."
        ) from None
    for name in labelled:
        frame[name] = frame[name].astype(object)
        codes[name] = codes[name].mask(frame[name].astype("str").str.match(_NO_ANSWER))
    rows = pd.RangeIndex(1, len(frame) + 1)
    return RawTable(frame.set_axis(rows), codes=codes.set_axis(rows))
