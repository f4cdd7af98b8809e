"""Reading CSV and TSV. Every cell stays text, for its column to read."""

import csv
import gzip
import io
import itertools
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from costopt.columns.cells import RawTable
from costopt.errors import InputError
from costopt.files.header import HEAD_ROWS, Header, find_header, missing_header_error
from costopt.files.sizes import check_size

# Arrow parses a block that fits the processor's cache three times as fast as a whole chunk.
_BLOCK_BYTES, _BLOCKS_PER_CHUNK = 2 * 2**20, 8
# By preference. The library's own ranking reads UTF-8 with many symbols as Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]


def read_delimited(path: Path, wanted: Collection[str], compressed: bool) -> Iterator[RawTable]:
    encoding, head = _first_lines(path, compressed)
    separator, header, lines = _locate(path, head, wanted)
    if not header.has_rows:
        return
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f'{separator} \t"\x1a'):
            ragged.append(row)
        return "skip"

    # With threads a ragged row's number is not known.
    layout = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=_BLOCK_BYTES,
        skip_rows=lines,
        column_names=header.names,
        encoding=encoding,
    )
    syntax = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_ragged,
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(header.names, pa.large_string())
    )
    # Arrow's own stream: if its threads outlive a Python file at exit, the process aborts.
    with pa.input_stream(path, "gzip" if compressed else None) as file:
        blocks = pyarrow.csv.open_csv(file, layout, syntax, as_text)
        while (parts := list(itertools.islice(blocks, _BLOCKS_PER_CHUNK))) and not ragged:
            batch = pa.Table.from_batches(parts)
            frame = batch.to_pandas().set_axis(pd.RangeIndex(len(batch)) + lines + 1)
            lines += len(batch)
            _refuse_open_quote(path, frame.iloc[:, -1], separator, frame.shape[1])
            yield RawTable(_without_empty_rows(frame, batch), has_semicolons=separator == ";")
    if ragged:
        row = ragged[0]
        raise InputError(
            f"Row {row.number} of {path} has {row.actual_columns} fields where the others "
            f"have {row.expected_columns}: {row.text[:60]!r}. Mend or remove that row; text that "
            f"holds {separator!r} must be in quotes."
        )


def _first_lines(path: Path, compressed: bool) -> tuple[str, list[str]]:
    """Return the file's encoding, and the lines among which the header must be."""
    check_size(path, 0 if compressed else path.stat().st_size)
    with gzip.open(path) if compressed else open(path, "rb") as file:
        # Plain ASCII says nothing of the encoding, so the first block that is not joins the first.
        blocks = _whole_lines(file, path)
        head = next(blocks, b"")
        telling = (block for block in blocks if not block.isascii())
        sample = head + (next(telling, b"") if head.isascii() else b"")
        # A file that unpacks to too much is refused before any of it is parsed.
        deque(blocks if compressed else (), maxlen=0)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0)
    possible = {name for match in matches for name in match.could_be_from_charset}
    if not possible:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    encoding = min(possible, key=_ENCODINGS.index)
    lines = itertools.islice(io.TextIOWrapper(io.BytesIO(head), encoding), HEAD_ROWS)
    return encoding, [line.lstrip("\ufeff") for line in lines]


def _whole_lines(file: io.BufferedIOBase, path: Path) -> Iterator[bytes]:
    """Yield blocks that cut no character in two, until the file ends or proves too large."""
    while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
        check_size(path, file.tell())
        # In UTF-16 a line's end takes two bytes.
        yield block + file.read(len(block) % 2 if b"\0" in block else 0)


def _locate(path: Path, head: list[str], wanted: Collection[str]) -> tuple[str, Header, int]:
    """Return the separator, the header, and the number of lines up to the header's end."""
    found, grids = [], []
    for separator in ",;\t|":
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        grids.append([row for row, _ in rows])
        if header := find_header(grids[-1], wanted):
            found.append((separator, header, rows[header.row][1]))
    if not found:
        raise missing_header_error(path, grids, wanted)
    return max(found, key=lambda entry: (entry[1].matches, len(entry[1].names)))


def _refuse_open_quote(path: Path, last: pd.Series, separator: str, width: int) -> None:
    """In any other column an open quote leaves a short row; in the last it swallows whole rows."""
    broken = last[last.str.contains("[\r\n]")]
    whole_row = f"[\r\n](?:[^\r\n{separator}]*[{separator}]){{{min(max(width - 1, 1), 50)}}}"
    if len(swallowing := broken.index[broken.str.contains(whole_row)]):
        raise InputError(
            f"Row {swallowing[0]} of {path} opens a quote that runs on over the rows after it. "
            "Close or remove that quote."
        )


def _without_empty_rows(frame: pd.DataFrame, batch: pa.Table) -> pd.DataFrame:
    empty = True
    for column in batch.columns:
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not pc.any(empty).as_py():
            return frame
    return frame[~np.asarray(empty)]
