"""Finding the header among a file's first rows: it is the row that names the wanted columns."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from costopt.columns.table import check_names
from costopt.decisions.labels import label_key
from costopt.errors import InputError, listing, suggestion

Grid = list[list[str]]
HEAD_ROWS = 200


@dataclass(frozen=True)
class Header:
    """`names` has one name for each field of the data rows."""

    row: int
    names: list[str]
    matches: int
    has_rows: bool


def find_header(grid: Grid, wanted: Collection[str]) -> Header | None:
    keys = {label_key(name) for name in wanted}
    matches = {row: len(keys & set(map(label_key, grid[row]))) for row in _wide_rows(grid)}
    row = max(matches, key=matches.__getitem__, default=None)
    if row is None or (keys and not matches[row]):
        return None
    names = [name.strip() for name in grid[row]]
    body = [cells for cells in grid[row + 1 :] if _filled(cells)]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    while len(names) > width and not names[-1]:
        names.pop()
    if width > len(names):
        if not any(_filled(cells[len(names) :]) for cells in body):
            names += [""] * (width - len(names))
        elif width == len(names) + 1 and len({cells[0] for cells in body}) == len(body):
            # R writes row names without a header of their own.
            names.insert(0, "")
    names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    check_names(names)
    return Header(row, names, matches[row], bool(body))


def missing_header_error(path: Path, grids: list[Grid], wanted: Collection[str]) -> InputError:
    """Explain why no row names the wanted columns, from the likeliest way to split the file."""
    firsts = [grid[rows[0]] for grid in grids if (rows := _wide_rows(grid))]
    if not firsts:
        return InputError(f"{path} is empty. Export the data again.")
    names = [name.strip() for name in max(firsts, key=_filled) if name.strip()]
    if sum(bool(re.fullmatch(r"[-+]?[\d.,]+", name)) for name in names) >= len(names) / 2:
        return InputError(
            f"{path} has no header: its first row holds values ({listing(names, 4)}). "
            f"Add a first line that names the columns, with {listing(wanted, 3)} among them."
        )
    hint = suggestion(next(iter(wanted), ""), names)
    return InputError(f"{path} has no column {listing(wanted, 5)}. {hint}")


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _wide_rows(grid: Grid) -> list[int]:
    """Return the rows that are too full to be a title."""
    filled = [_filled(cells) for cells in grid]
    return [row for row, count in enumerate(filled) if count > max(filled) / 2]
