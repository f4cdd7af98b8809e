"""Finding rows that SMOTE and its relatives made before the search."""

import numpy as np

from costopt.decisions.labels import Classes
from costopt.errors import InputError

_QUERIES, _ROWS, _NEIGHBOURS, _COLUMNS = 100, 50_000, 10, 24
_FEWEST = 30


def refuse_interpolation(
    values: np.ndarray,
    quantities: np.ndarray,
    names: list[str],
    y: np.ndarray,
    classes: Classes,
    groups: np.ndarray | None,
) -> None:
    """Such rows lie on lines between others of their class. The other classes are the control.

    Lines within a group cross no split, so one row stands for each group.
    """
    rows = np.arange(len(y)) if groups is None else np.unique(groups, return_index=True)[1]
    quantities, y = quantities[:_COLUMNS], y[rows]
    for code in np.flatnonzero(np.bincount(y) >= _FEWEST) if len(quantities) else ():
        own, rest = (
            values[np.ix_(rows[side][:_ROWS], quantities)] for side in (y == code, y != code)
        )
        if len(rest) < _FEWEST or len(own) > 1.5 * len(rest):
            continue
        finding = None
        if (share := _share_on_lines(own)) >= 0.08 and share > 4 * _share_on_lines(
            rest[: len(own)]
        ) + 0.05:
            finding = f"about {share:.0%} of them lie exactly on a line between two others"
        elif (feature := _fractional_here_only(own, rest)) is not None:
            finding = f"only they have fractions in column {names[quantities[feature]]!r}"
        if finding:
            raise InputError(
                f"The rows labelled {classes.labels[code]!r} look interpolated, as by SMOTE: "
                f"{finding}. Such rows give their parents away across a split, which invents "
                "performance. Pass the original rows: the search resamples inside its folds. If "
                "the rows are real, say which belong together with groups= (--groups), or name "
                "the columns of numbers in keep= (--keep)."
            )


def _fractional_here_only(own: np.ndarray, rest: np.ndarray) -> int | None:
    mine, theirs = (
        np.nan_to_num(rows[:5000] - np.nanmin(rest[:5000], axis=0, initial=1e30).round()) % 1
        for rows in (own[::-1], rest)
    )
    for feature in np.flatnonzero(~theirs.any(axis=0) & ((mine > 0).mean(axis=0) > 0.03)):
        is_filled = (~np.isnan(rest[:, feature])).sum() >= _FEWEST
        if (
            is_filled
            and len(np.unique(mine[:, feature])) > 10
            and (mine[:, feature] > 0).mean() * len(rest) > 15
        ):
            return int(feature)
    return None


def _share_on_lines(rows: np.ndarray) -> float:
    rows = np.nan_to_num(rows).astype(float)
    steps = np.diff(np.sort(rows[:: len(rows) // 3000 + 1], axis=0), axis=0)
    # How far rounding can have moved a value.
    unit = np.maximum(
        np.where(steps > 0, steps, np.inf).min(axis=0), 1e-6 * np.abs(rows).max(axis=0)
    )
    varied = np.isfinite(unit)
    # In a plane, some pair of neighbours lines up with most rows by chance.
    if varied.sum() < 3:
        return 0.0
    rows, unit = rows[:, varied], unit[varied]
    queries = np.random.default_rng(0).permutation(len(rows))[:_QUERIES]
    offsets = []
    # The neighbours that were interpolated between may have been found with or without scaling.
    for scale in (rows.std(axis=0), 1):
        points = (rows - rows.mean(axis=0)) / scale
        distances = (points**2).sum(axis=1) - 2 * points[queries] @ points.T
        nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
        offsets.append(((rows[nearest] - rows[queries, None]) / unit).astype(np.float32))
    first, second = np.triu_indices(_NEIGHBOURS + 1, 1)
    start, along = (
        np.concatenate([o[:, first] for o in offsets], 1),
        np.concatenate([o[:, second] - o[:, first] for o in offsets], 1),
    )
    place = -(start * along).sum(axis=2) / np.maximum((along**2).sum(axis=2), 1e-9)
    on_line = (
        (np.abs(start + place[..., None] * along) <= 1.01).all(axis=2) & (place > 0) & (place < 1)
    )
    # Columns that are computed from each other also lie on lines, while the rest stand still.
    moving = (along != 0).sum(axis=2)
    on_line &= moving >= np.quantile(moving, 0.4)
    start, along, (query, _) = start[on_line], along[on_line], np.nonzero(on_line)
    # A fit within rounding means something only if the row is well away from both ends.
    room = np.log(np.maximum(np.minimum(np.abs(start), np.abs(start + along)) / 2, 1))
    is_telling = room.sum(axis=1) - room.max(axis=1, initial=0) > np.log(30)
    return len(np.unique(query[is_telling])) / len(queries)
