"""Writing files whole or not at all, in the format that their name says, with text kept inert."""

import gzip
import json
import os
import re
import secrets
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from costopt.errors import InputError, listing
from costopt.hints import FilePath

PRIVATE = 0o600
PARTIAL_SUFFIX = ".partial"
TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".json", ".txt", "")
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CHUNK_ROWS = 100_000
_NUMERIC = "iuf"


@contextmanager
def atomic(path: FilePath, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path`, or what it links to, only if the block ends well.

    A new file gets `mode`; one that is replaced keeps its permissions.
    """
    path = Path(os.path.realpath(path))
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {problem}. Name a file in an existing folder.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Name a file.")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    old = path.stat() if path.exists() else None
    mode = PRIVATE if old else mode
    try:
        with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            _inherit(partial, old)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _inherit(path: Path, old: os.stat_result) -> None:
    # Only root may give a file away, but anyone may give it to a group of theirs.
    for owner in (-1, old.st_uid) if hasattr(os, "chown") else ():
        with suppress(PermissionError):
            os.chown(path, owner, old.st_gid)
    other_group = path.stat().st_gid != old.st_gid
    path.chmod(stat.S_IMODE(old.st_mode) & ~(stat.S_IRWXG if other_group else 0))


def suffix_of(path: Path, allowed: Collection[str]) -> str:
    """Return the ending that names the file's format, or refuse one that would be a lie."""
    suffix = "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()
    if suffix not in allowed:
        raise InputError(
            f"Cannot write {path} in the format that its name says. "
            f"End the name in one of {listing(filter(None, allowed))}."
        )
    return suffix


def write_table(path: Path, frame: pd.DataFrame, *, index: bool = False, mode: int = 0o666) -> None:
    write_parts(path, [frame.reset_index() if index else frame], mode)


def write_parts(path: Path, parts: Iterable[pd.DataFrame], mode: int = 0o666) -> None:
    """Write a table that comes in parts. Delimited text needs only one in memory at a time."""
    suffix = suffix_of(path, TABLE_SUFFIXES)
    with atomic(path, mode) as file:
        if suffix == ".parquet":
            frame = pd.concat(parts)
            # A spreadsheet's column can hold numbers and text, and Parquet's cannot.
            mixed = [
                name for name in frame if pd.api.types.infer_dtype(frame[name]).startswith("mixed")
            ]
            frame.astype(dict.fromkeys(mixed, "str")).to_parquet(file, index=False)
        elif suffix == ".json":
            file.write(json_text(pd.concat(parts)).encode())
        else:
            for chunk in delimited_text(parts, "\t" if ".tsv" in suffix else ","):
                file.write(gzip.compress(chunk.encode(), 6) if ".gz" in suffix else chunk.encode())


def write_json(path: Path, content: object) -> None:
    with atomic(path, PRIVATE) as file:
        file.write(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def json_text(frame: pd.DataFrame) -> str:
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.dumps(records, default=lambda cell: getattr(cell, "isoformat", cell.__str__)())


def delimited_text(parts: Iterable[pd.DataFrame], separator: str = ",") -> Iterator[str]:
    """Yield chunks in which no cell can run as a spreadsheet formula."""
    chunks = (
        part.iloc[start : start + _CHUNK_ROWS]
        for part in parts
        for start in range(0, max(len(part), 1), _CHUNK_ROWS)
    )
    for number, chunk in enumerate(chunks):
        if not number:
            names = _inert(pd.Series(chunk.columns)).tolist()
            yield chunk[:0].to_csv(index=False, sep=separator, header=names, lineterminator="\n")
        cells, written = [_cells(column) for _, column in chunk.items()], pa.BufferOutputStream()
        structure = f'["\n{separator}]'
        texts = compress(cells, (dtype.kind not in _NUMERIC for dtype in chunk.dtypes))
        needs_quotes = any(pc.any(pc.match_substring_regex(c, structure)).as_py() for c in texts)
        style = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter=separator,
            quoting_style="needed" if needs_quotes else "none",
        )
        # Ten times as fast as pandas' writer.
        pyarrow.csv.write_csv(pa.table(cells, [""] * len(cells)), written, style)
        yield written.getvalue().to_pybytes().decode()


def _cells(column: pd.Series) -> pa.Array:
    """Arrow would spell dates and truths its own way, and write a label of 1.0 as 1."""
    if column.dtype.kind not in _NUMERIC:
        return pa.array(_inert(column))
    text = pc.cast(pa.array(column), pa.string())
    is_float = column.dtype.kind == "f"
    return pc.replace_substring_regex(text, r"^-?\d+$", r"\0.0") if is_float else text


def _inert(values: pd.Series) -> pd.Series:
    positions, words = pd.factorize(values.astype("str"), use_na_sentinel=False)
    text = pd.Series(words).str.replace("\r\n?", "\n", regex=True)
    text = text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)
    return text.take(positions).set_axis(values.index)


def printable(text: str) -> str:
    """Spell out the control characters that could drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
