"""One reader for CSV, TSV, Parquet and xlsx files, as people save them.

Delimited cells are returned as text. What they mean is decided per column, by the schema.
"""

import csv
import gzip
import io
import itertools
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from costopt.errors import InputError, listing
from costopt.tables.cells import Spelling
from costopt.tables.header import Header, find_header, missing_header_error
from costopt.tables.rows import check_names

MAX_BYTES = 8 * 2**30
MAX_EXPANSION = 200
_ALWAYS_ALLOWED = 256 * 2**20
_HEAD_ROWS = 200
_CHUNK_BYTES = 16 * 2**20
_CHUNK_ROWS = 100_000
# By preference. The library's own ranking reads UTF-8 with many symbols as Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_DAMAGE = (
    pa.ArrowException,
    CalamineError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
)


def read_table(
    path: Path, wanted: Collection[str], spelling: Spelling | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Return the table whose header names the `wanted` columns, indexed by row in the file."""
    frame = pd.concat(read_chunks(path, wanted, spelling, sheet))
    unnamed = [name for name in frame if str(name).startswith("Unnamed: ")]
    return frame.drop(columns=[n for n in unnamed if (frame[n].isna() | (frame[n] == "")).all()])


def read_chunks(
    path: Path, wanted: Collection[str], spelling: Spelling | None = None, sheet: str | None = None
) -> Iterator[pd.DataFrame]:
    with open(path, "rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        chunks = _parquet(path)
    elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        chunks = _workbook(path, wanted, sheet)
    else:
        chunks = _delimited(path, wanted, compressed=magic.startswith(b"\x1f\x8b"))
    rows = 0
    try:
        for chunk in chunks:
            chunk.attrs["spelling"] = spelling or Spelling()
            rows += len(chunk)
            if len(chunk):
                yield chunk
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a CSV, TSV, Parquet or xlsx file ({error}). "
            "Export it again in one of those forms."
        ) from None
    if not rows:
        raise InputError(f"{path} has a header but no rows. Export the data again.")


def _size_limit(path: Path) -> int:
    return min(MAX_BYTES, max(_ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size))


def _check_size(path: Path, size: int) -> None:
    if size > _size_limit(path):
        raise InputError(
            f"{path} unpacks to more than {_size_limit(path) / 2**20:,.0f} MB. The limit is "
            f"{MAX_BYTES // 2**30} GB, and {MAX_EXPANSION} times a compressed file's size. "
            "Split or unpack the file, or load it yourself and use costopt from Python."
        )


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    file = pyarrow.parquet.ParquetFile(path)
    check_names(file.schema_arrow.names)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    cells = file.metadata.num_rows * file.metadata.num_columns
    _check_size(path, max(cells, sum(group.total_byte_size for group in groups)))
    if file.metadata.num_rows <= _CHUNK_ROWS:
        parts: Any = [file.read()]
    else:
        parts = file.iter_batches(_CHUNK_ROWS)
    start = 1
    for part in parts:
        frame = part.to_pandas(ignore_metadata=True, date_as_object=False)
        frame = frame.drop(columns="__index_level_0__", errors="ignore").rename(columns=str.strip)
        yield frame.set_axis(pd.RangeIndex(start, start + len(frame)))
        start += len(frame)


def _workbook(path: Path, wanted: Collection[str], sheet: str | None) -> Iterator[pd.DataFrame]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
    with pd.ExcelFile(path, engine="calamine") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        grids = {
            name: pd.read_excel(book, name, header=None, dtype=object, keep_default_na=False)
            for name in ([sheet] if sheet else book.sheet_names)
        }
    heads = {
        name: grid.head(_HEAD_ROWS).map(str).to_numpy().tolist() for name, grid in grids.items()
    }
    headers = {name: found for name, head in heads.items() if (found := find_header(head, wanted))}
    if not headers:
        raise missing_header_error(path, list(heads.values()), wanted)
    if len(headers) > 1:
        raise InputError(
            f"{path} has such a table in sheets {listing(headers)}. Pick with --sheet."
        )
    ((name, header),) = headers.items()
    body = grids[name].iloc[header.row + 1 :].set_axis(header.names, axis=1)
    body = body.mask(body == "").dropna(how="all").infer_objects()
    yield body.set_axis(body.index + 1)


def _delimited(path: Path, wanted: Collection[str], compressed: bool) -> Iterator[pd.DataFrame]:
    def open_bytes() -> Any:
        return gzip.open(path) if compressed else open(path, "rb")

    _check_size(path, 0 if compressed else path.stat().st_size)
    with open_bytes() as file:
        content = file.read(_size_limit(path) + 1 if compressed else -1)
    _check_size(path, len(content))
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    possible = {name for match in matches for name in match.could_be_from_charset}
    if not possible:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    encoding = min(possible, key=_ENCODINGS.index)
    del content, matches
    with io.TextIOWrapper(open_bytes(), encoding) as text:
        head = [line.lstrip("\ufeff") for line in itertools.islice(text, _HEAD_ROWS)]
    separator, header, lines = _locate(path, head, wanted)
    with open_bytes() as file:
        yield from _parse(path, file, encoding, separator, header, lines)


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


def _parse(
    path: Path, file: IO[bytes], encoding: str, separator: str, header: Header, lines: int
) -> Iterator[pd.DataFrame]:
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f'{separator} \t"\x1a'):
            ragged.append(row)
        return "skip"

    try:
        reader = pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_CHUNK_BYTES,
                skip_rows=lines,
                column_names=header.names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if header.has_rows:
            raise
        return
    start = lines + 1
    for batch in reader:
        if ragged:
            break
        frame = batch.to_pandas().set_axis(pd.RangeIndex(start, start + len(batch)))
        start += len(batch)
        _refuse_open_quote(path, frame.iloc[:, -1], separator, len(header.names))
        yield _without_empty_rows(frame, batch)
    if ragged:
        row = ragged[0]
        raise InputError(
            f"Row {row.number} of {path} has {row.actual_columns} fields where the others have "
            f"{row.expected_columns}: {row.text[:60]!r}. Mend or remove that row; text that holds "
            f"{separator!r} must be in quotes."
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
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not pc.any(empty).as_py():
            return frame
    return frame[~pa.array(empty).to_numpy(zero_copy_only=False)]
