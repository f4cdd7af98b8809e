"""Writing files whole or not at all, with users' text kept inert."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pandas as pd

from costopt.errors import InputError
from costopt.hints import FilePath

PARTIAL_SUFFIX = ".partial"
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@contextmanager
def atomic(path: FilePath, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` only if the block ends well."""
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {problem}. Name a file in an existing folder.")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def csv_bytes(frame: pd.DataFrame, *, index: bool = False, header: bool = True) -> bytes:
    """Return CSV in which no cell can run as a spreadsheet formula."""
    frame = frame.reset_index() if index else frame.copy()
    for name in frame.columns[[dtype.kind in "OUS" for dtype in frame.dtypes]]:
        frame[name] = _inert(frame[name])
    names = _inert(pd.Series(frame.columns)).tolist() if header else False
    return frame.to_csv(index=False, header=names, lineterminator="\n").encode()


def write_csv(path: Path, frame: pd.DataFrame, *, index: bool = False) -> None:
    with atomic(path) as file:
        file.write(csv_bytes(frame, index=index))


def _inert(values: pd.Series) -> pd.Series:
    text = values.astype("str").str.replace("\r\n?", "\n", regex=True)
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def printable(text: str) -> str:
    """Spell out the control characters that could drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
