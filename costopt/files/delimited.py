"""Reading CSV and TSV. A cell that could mean two things stays text, for the schema to decide."""

import csv
import gzip
import io
import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from costopt.columns.cells import EVIDENT_POINT, PLAIN_BLANKS, RawTable
from costopt.errors import InputError
from costopt.files.header import HEAD_ROWS, Header, find_header, missing_header_error
from costopt.files.sizes import check_size, size_limit

_CHUNK_BYTES = 16 * 2**20
# By preference. The library's own ranking reads UTF-8 with many symbols as Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_PLAIN = re.compile("|".join([r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+)?", *map(re.escape, PLAIN_BLANKS)]))
_EVIDENT = re.compile(EVIDENT_POINT)


@dataclass(frozen=True)
class _Layout:
    """`lines` counts those up to the end of the header."""

    path: Path
    encoding: str
    separator: str
    header: Header
    lines: int
    has_quotes: bool

    def options(self, decimals: list[str], on_ragged: Any) -> tuple[Any, Any, Any]:
        names = self.header.names
        types = dict.fromkeys(names, pa.large_string()) | dict.fromkeys(decimals, pa.float64())
        return (
            pyarrow.csv.ReadOptions(
                # With threads a ragged row's number is not known.
                use_threads=on_ragged is None,
                block_size=_CHUNK_BYTES,
                skip_rows=self.lines,
                column_names=names,
                encoding=self.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=self.has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=PLAIN_BLANKS),
        )

    def frame(self, batch: pa.RecordBatch, start: int) -> pd.DataFrame:
        frame = batch.to_pandas(split_blocks=True).set_axis(
            pd.RangeIndex(start, start + len(batch))
        )
        if self.has_quotes and batch.columns[-1].type != pa.float64():
            _refuse_open_quote(self.path, frame.iloc[:, -1], self.separator, frame.shape[1])
        return _without_empty_rows(frame, batch)


def read_delimited(
    path: Path, wanted: Collection[str], compressed: bool, at_once: bool
) -> Iterator[RawTable]:
    def open_bytes() -> IO[bytes] | gzip.GzipFile:
        return gzip.open(path) if compressed else open(path, "rb")

    check_size(path, 0 if compressed else path.stat().st_size)
    with open_bytes() as file:
        content = file.read(size_limit(path) + 1 if compressed else -1)
    check_size(path, len(content))
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    possible = {name for match in matches for name in match.could_be_from_charset}
    if not possible:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    encoding = min(possible, key=_ENCODINGS.index)
    del matches
    with io.TextIOWrapper(open_bytes(), encoding) as text:
        head = [line.lstrip("\ufeff") for line in itertools.islice(text, HEAD_ROWS)]
    separator, header, lines = _locate(path, head, wanted)
    if not header.first_rows:
        return
    layout = _Layout(path, encoding, separator, header, lines, b'"' in content)
    del content
    # Arrow's own stream: if its threads outlive a Python file at exit, the process aborts.
    stream = partial(pa.input_stream, path, "gzip" if compressed else None)
    if at_once:
        with suppress(pa.ArrowInvalid), stream() as file:
            yield RawTable(_read_whole(file, layout), floats_had_points=True)
            return
    with stream() as file:
        yield from map(RawTable, _read_text(file, layout))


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


def _read_whole(file: pa.NativeFile, layout: _Layout) -> pd.DataFrame:
    """Read a clean file on all cores, parsing columns of plain decimals on the way.

    Anything irregular raises ArrowInvalid, and is left for `_read_text` to handle or explain.
    """
    header = layout.header
    decimals = [
        name
        for name, cells in zip(header.names, zip(*header.first_rows, strict=True), strict=True)
        if all(map(_PLAIN.fullmatch, cells)) and any(map(_EVIDENT.search, cells))
    ]
    table = pyarrow.csv.read_csv(file, *layout.options(decimals, None))
    return layout.frame(table, layout.lines + 1)


def _read_text(file: pa.NativeFile, layout: _Layout) -> Iterator[pd.DataFrame]:
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f'{layout.separator} \t"\x1a'):
            ragged.append(row)
        return "skip"

    start = layout.lines + 1
    for batch in pyarrow.csv.open_csv(file, *layout.options([], on_ragged)):
        if ragged:
            break
        yield layout.frame(batch, start)
        start += len(batch)
    if ragged:
        row = ragged[0]
        raise InputError(
            f"Row {row.number} of {layout.path} has {row.actual_columns} fields where the others "
            f"have {row.expected_columns}: {row.text[:60]!r}. Mend or remove that row; text that "
            f"holds {layout.separator!r} must be in quotes."
        )


def _refuse_open_quote(path: Path, last: pd.Series, separator: str, width: int) -> None:
    """In any other column an open quote leaves a short row; in the last it swallows whole rows."""
    broken = last[last.str.contains("[\r\n]")]
    whole_row = f"[\r\n](?:[^\r\n{separator}]*[{separator}]){{{min(max(width - 1, 1), 50)}}}"
    if len(swallowing := broken.index[broken.str.contains(whole_row)]):
        raise InputError(
            f"Row {swallowing[0]} of {path} opens a quote that runs on over the rows after it. "
            "Close or remove that quote."
        )


def _without_empty_rows(frame: pd.DataFrame, batch: pa.RecordBatch) -> pd.DataFrame:
    empty = True
    for column in batch.columns:
        is_number = column.type == pa.float64()
        blank = pc.is_null(column) if is_number else pc.equal(pc.utf8_trim_whitespace(column), "")
        empty = pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return frame
    return frame[~np.asarray(empty)]
