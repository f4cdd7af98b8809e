"""One reader for every kind of table file, as people save them."""

import gzip
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from costopt.columns.cells import RawTable
from costopt.columns.table import check_names, frame_of_arrow
from costopt.errors import InputError, listing
from costopt.files.delimited import read_delimited
from costopt.files.header import HEAD_ROWS, find_header, missing_header_error
from costopt.files.sizes import check_size
from costopt.files.statistical import READERS, read_statistical

_CHUNK_ROWS = 100_000
_DAMAGE = (
    pa.ArrowException,
    CalamineError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    UnicodeError,
)


def read_table(path: Path, wanted: Collection[str], sheet: str | None = None) -> RawTable:
    """Return the table whose header names the `wanted` columns, indexed by row in the file."""
    chunks = list(read_chunks(path, wanted, sheet))
    frame = pd.concat(chunk.frame for chunk in chunks)
    unnamed = [name for name in frame if str(name).startswith("Unnamed: ")]
    empty = [name for name in unnamed if (frame[name].isna() | (frame[name] == "")).all()]
    return replace(chunks[0], frame=frame.drop(columns=empty))


def read_chunks(
    path: Path, wanted: Collection[str], sheet: str | None = None
) -> Iterator[RawTable]:
    with open(path, "rb") as file:
        magic = file.read(4)
    if path.suffix.lower() in READERS:
        chunks = iter([read_statistical(path)])
    elif magic == b"PAR1":
        chunks = map(RawTable, _parquet(path))
    elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        chunks = map(RawTable, _workbook(path, wanted, sheet))
    else:
        chunks = read_delimited(path, wanted, magic.startswith(b"\x1f\x8b"))
    head = None
    try:
        for chunk in (chunk for chunk in chunks if len(chunk.frame)):
            yield replace(chunk, head=head)
            head = chunk.frame if head is None else head
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a CSV, TSV, Parquet or xlsx file ({error}). "
            "Export it again in one of those forms."
        ) from None
    if head is None:
        raise InputError(f"{path} has a header but no rows. Export the data again.")


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    file = pyarrow.parquet.ParquetFile(path)
    check_names(file.schema_arrow.names)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    cells = file.metadata.num_rows * file.metadata.num_columns
    check_size(path, max(cells, sum(group.total_byte_size for group in groups)))
    if file.metadata.num_rows <= _CHUNK_ROWS:
        parts = [file.read()]
    else:
        parts = file.iter_batches(_CHUNK_ROWS)
    start = 1
    for part in parts:
        frame = frame_of_arrow(part)
        frame = frame.drop(columns="__index_level_0__", errors="ignore").rename(columns=str.strip)
        yield frame.set_axis(pd.RangeIndex(start, start + len(frame)))
        start += len(frame)


def _workbook(path: Path, wanted: Collection[str], sheet: str | None) -> Iterator[pd.DataFrame]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()))
    with pd.ExcelFile(path, engine="calamine") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        grids = {
            name: pd.read_excel(book, name, header=None, dtype=object, keep_default_na=False)
            for name in ([sheet] if sheet else book.sheet_names)
        }
    heads = {
        name: grid.head(HEAD_ROWS).map(str).to_numpy().tolist() for name, grid in grids.items()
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
    body = body.mask(body == "").dropna(how="all")
    yield body.set_axis(body.index + 1)
