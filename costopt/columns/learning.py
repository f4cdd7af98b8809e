"""Learning from a training table how to read its columns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from costopt.columns.cells import Spelling
from costopt.columns.dates import MOST_FEATURES, DateColumn
from costopt.columns.features import Features
from costopt.columns.kinds import Cells, Column, Values, learn_column, recognise
from costopt.columns.numbers import NumberColumn, Numbers
from costopt.columns.schema import Columns, by_row, encoded, is_empty
from costopt.columns.table import Table
from costopt.columns.text import Text
from costopt.errors import InputError
from costopt.threads import threaded_map, usable_threads

_SUBGROUP_ROWS, _SUBGROUP_LEVELS, _SAMPLE_ROWS = 20, 200, 5000
_ROWS_FOR_THREADS = 50_000


@dataclass
class Findings:
    """What the data check found.

    Columns were left out as `constant` or as `identifiers`, or may be leaks (`separating`). Rows
    were `grouped_by` a column, or by "" for their likeness. `codes` are telling and have many
    levels.
    """

    constant: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    separating: list[str] = field(default_factory=list)
    beyond_limits: dict[str, int] = field(default_factory=dict)
    grouped_by: str | None = None
    codes: list[str] = field(default_factory=list)


def learn_columns(
    table: Table,
    drop: Collection[int] = (),
    keep: Collection[int] = (),
    text: Collection[int] = (),
    is_identifier: Callable[[str, Cells], bool] = lambda name, cells: False,
    adapt: Callable[[Column, Values], Column | None] = lambda column, values: column,
) -> tuple[Columns, Features, Findings]:
    """Return the columns, their features and the findings. `adapt` may change or drop a column."""
    used, findings, has_thousands, width = list[Column](), Findings(), False, 0
    # One block for each column would stay in the heap. Pages that are not used cost nothing.
    room = sum(1 if values.dtype.kind in "iufb" else MOST_FEATURES for values in table.columns)
    by_feature = np.empty((room, len(table)), np.float32)
    dates: list[np.ndarray] = []
    texts: list[sparse.csr_array] = []

    def learn(position: int) -> tuple[Cells, Column, Values] | None:
        name, values = table.names[position], table.columns[position]
        cells = (Text.of if position in text else recognise)(values, table.context)
        if position not in keep and is_identifier(name, cells):
            return None
        return cells, *learn_column(name, values, cells, table.context)

    positions = [position for position in range(len(table.names)) if position not in drop]
    threads = usable_threads() if len(table) >= _ROWS_FOR_THREADS else 1
    for position, found in zip(positions, threaded_map(learn, positions, threads), strict=True):
        name = table.names[position]
        if found is None:
            findings.identifiers.append(name)
            continue
        cells, learnt, read = found
        if position not in keep and isinstance(read, np.ndarray) and _is_constant(read):
            findings.constant.append(name)
            continue
        if (column := adapt(learnt, read)) is None:
            continue
        block = encoded(column, read, dates, texts).T
        by_feature[width : (width := width + len(block))] = block
        if isinstance(cells, Numbers):
            has_thousands |= cells.grouped
            findings.beyond_limits |= {name: int(cells.limits.sum())} if cells.limits.any() else {}
        used.append(column)
    if not used:
        raise InputError(
            "No usable column is left: each is dropped, constant or an identifier. "
            "Add features, or name an identifier that is one in keep= (--keep)."
        )
    options, matrix = table.context.options, by_row(by_feature[:width])
    marks = {c.decimal for c in used if isinstance(c, NumberColumn) and c.decimal} or {"."}
    orders = {c.order for c in used if isinstance(c, DateColumn) and c.order}
    mark, order = (found.pop() if len(found) == 1 else None for found in (marks, orders))
    spelling = Spelling(
        options.decimal or mark, options.date_order or order, options.missing, has_thousands
    )
    features = Features(matrix, np.reshape(dates, (len(dates), len(table))).T, texts)
    return Columns(used, table.names, spelling), features, findings


def _is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())


def with_usual_gaps(columns: Columns, matrix: np.ndarray) -> Columns:
    """Note for each column the subgroups in which it is empty anyway, such as pregnancy in men."""
    sample, used = matrix[:: len(matrix) // _SAMPLE_ROWS + 1][:, columns.starts], list(columns.used)
    gappy = [
        n for n, column in enumerate(used) if column.profile.missing * len(sample) >= _SUBGROUP_ROWS
    ]
    if not gappy:
        return columns
    gaps = pd.DataFrame({n: is_empty(used[n], sample[:, n]) for n in gappy})
    best = pd.Series(0, gaps.columns)
    splitters = [
        n for n, column in enumerate(used) if 0 < len(column.profile.shares) <= _SUBGROUP_LEVELS
    ]
    for n in splitters[:_SUBGROUP_LEVELS]:
        grouped = gaps.groupby(sample[:, n])
        sizes = grouped.size()
        always = (grouped.mean() >= 0.95).mul(sizes.where(sizes >= _SUBGROUP_ROWS, 0), axis=0)
        for other in best.index[always.sum() > best].difference([n]):
            best[other], column = always[other].sum(), used[other]
            where = [
                used[n].name,
                *(always.index[always[other] > 0] + columns.origins[columns.starts[n]]),
            ]
            used[other] = replace(column, profile=replace(column.profile, gaps_with=where))
    return replace(columns, used=used)
