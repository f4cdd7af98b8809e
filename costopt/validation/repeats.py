"""Finding copies and near-copies of rows, such as a patient's visits in a table with no id.

Two rows are linked if one stands out among the other's neighbours. Innocent rows of a narrow or
coarse table are linked like that too, so links count only if they share their outcome far more
than the next-nearest rows do, which is all that a smooth model of the features would explain.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_COLUMNS, _QUERIES, _BLOCK, _LEAF = 30, 240, 4000, 600
# A row is compared with its neighbours of these ranks, which lie beyond its own copies.
_RING = slice(14, 24)
_FEWEST_ROWS, _FEWEST_COLUMNS = 100, 4
# Rows of one product or clinic are no copies. So a code of more levels than this makes no rows
# near, and it takes three such codes to make them agree beyond chance.
_CODE_LEVELS, _CODE_RARITY = 100, 2.5


@dataclass(frozen=True)
class _Space:
    """Rows by `ranks` from 0 to 1, with the `rarity` of each cell's value in nats."""

    values: np.ndarray
    ranks: np.ndarray
    rarity: np.ndarray
    levels: np.ndarray

    def nearness(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Minus the log of the distance, scaled so that 1 is three times nearer."""
        is_category = (self.levels > 2) & (self.levels <= _CODE_LEVELS)
        codes = self.values[rows][:, is_category, None]
        corners = (
            np.sin(codes * np.array([12.9898, 78.233, 37.719], np.float32)).reshape(len(rows), -1)
            / 3
        )
        points = np.hstack([self.ranks[rows][:, self.levels <= 2], corners])
        squares = (points**2).sum(axis=1)
        found = squares[queries, None] + squares - 2 * points[queries] @ points.T
        return np.log(np.maximum(found, 1e-4)) / np.float32(-2 * np.log(3))

    def agreement(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The rarity of the cells that agree exactly, scaled so that 1 is beyond chance."""
        values, weights = (
            self.values[rows].T.copy(),
            (4 * self.rarity[rows[queries]]).astype(np.uint8),
        )
        found = np.zeros((len(queries), len(rows)), np.uint16)
        for column, weight in zip(values, weights.T, strict=True):
            found += (column[queries, None] == column).view(np.uint8) * weight[:, None]
        return found / np.float32(4 * 6)


Similarity = Callable[[np.ndarray, np.ndarray], np.ndarray]


def repeated_rows(
    values: np.ndarray, levels: np.ndarray, is_event: np.ndarray
) -> np.ndarray | None:
    """Return a group for each row if rows evidently repeat."""
    if len(values) < _FEWEST_ROWS:
        return None
    random, links = np.random.default_rng(0), list[tuple[np.ndarray, ...]]()
    features = _most_varied(values)
    blocks = [np.sort(block) for block in _blocks(values, features, random)]
    sampled = np.unique(np.concatenate(blocks))
    space, events = _space(values, features, levels, sampled), is_event[sampled]
    blocks = [np.searchsorted(sampled, block) for block in blocks]
    # In very few dimensions, every row's nearest neighbour stands out from the ring.
    dimensions = (space.levels <= _CODE_LEVELS).sum()
    for kind in ("nearness", "agreement") if dimensions >= _FEWEST_COLUMNS else ("agreement",):
        first, second = _evident_links(getattr(space, kind), blocks, events, random)
        if len(first):
            whole = _space(values, features, levels, np.arange(len(values)))
            moved = np.abs(space.ranks[first] - space.ranks[second]).mean(axis=0)
            stability = whole.ranks.std(axis=0) ** 2 / (moved + 0.003) ** 2
            links += _all_links(getattr(whole, kind), whole, stability / stability.sum(), random)
    return (
        _components(len(values), *map(np.concatenate, zip(*links, strict=True))) if links else None
    )


def _most_varied(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[:: len(values) // 500 + 1], axis=0)
    return np.argsort(-(np.diff(ordered, axis=0) > 0).sum(axis=0), kind="stable")[:_COLUMNS]


def _space(
    values: np.ndarray, features: np.ndarray, levels: np.ndarray, rows: np.ndarray
) -> _Space:
    cells = np.nan_to_num(values[np.ix_(rows, features)], nan=-1e30)
    cells[:, levels[features] > 0] = cells[:, levels[features] > 0].clip(-1)
    ranks, rarity = np.empty_like(cells), np.empty_like(cells)
    for n, column in enumerate(cells.T):
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, n] = ((counts.cumsum() - counts / 2) / len(rows))[which]
        rarity[:, n] = np.log(len(rows) / counts)[which]
    is_code = levels[features] > _CODE_LEVELS
    rarity[:, is_code] = rarity[:, is_code].clip(max=_CODE_RARITY)
    return _Space(cells, ranks, rarity, levels[features])


def _blocks(
    values: np.ndarray, features: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield sets of rows that are likely to hold their members' copies too."""
    count, size = len(values), _BLOCK // 2
    if count <= _BLOCK:
        yield np.arange(count)
        return
    yield np.arange(size) + random.integers(count - size)
    for feature in features[:3]:
        column = values[:, feature]
        yield np.argpartition(np.abs(column - column[random.integers(count)]), size)[:size]
    for _ in range(2):
        rows = np.arange(count)
        while len(rows) > 1.5 * size:
            column = values[rows, random.choice(features[:10])]
            rows = rows[
                np.argpartition(column * random.choice([-1, 1]), len(rows) // 2)[: len(rows) // 2]
            ]
        yield rows


def _neighbours(
    similarity: Similarity, queries: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's nearest rows, and by how much each stands out from the ring."""
    scores = similarity(queries, rows)
    scores[np.arange(len(queries)), queries] = -np.inf
    nearest = np.argpartition(scores, -_RING.stop, axis=1)[:, -_RING.stop :]
    scores = np.take_along_axis(scores, nearest, 1)
    order = np.argsort(-scores, axis=1)
    scores = np.take_along_axis(scores, order, 1)
    return rows[np.take_along_axis(nearest, order, 1)], scores - scores[:, _RING.start, None]


def _evident_links(
    similarity: Similarity,
    blocks: list[np.ndarray],
    is_event: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return linked rows of a sample, half of them events, if they share outcomes beyond reason."""
    found, asked = [], 0
    for rows in blocks:
        most = _QUERIES // (2 if len(blocks) == 1 else 6)
        sides = [np.flatnonzero(is_event[rows] == side) for side in (True, False)]
        queries = np.concatenate([random.permutation(side)[:most] for side in sides])
        nearest, lead = _neighbours(similarity, queries, rows)
        found.append(np.column_stack([rows[queries], nearest])[lead[:, 0] >= 1])
        asked += len(queries)
    links = np.concatenate(found)
    links = links[np.unique(links[:, 0], return_index=True)[1]]
    own, nearest = is_event[links[:, :1]], is_event[links[:, 1:]]
    differs, expected = nearest[:, 0] != own[:, 0], (nearest[:, _RING] != own).mean(axis=1)
    excess = expected.sum() - differs.sum()
    noise = np.sqrt((expected * (1 - expected)).sum() * 1.3 + 1)
    is_evident = excess > 3.8 * noise and excess > 0.5 * expected.sum() and excess > 0.045 * asked
    return (links[:, 0], links[:, 1]) if is_evident else (links[:0, 0], links[:0, 1])


def _all_links(
    similarity: Similarity, space: _Space, chances: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Compare rows within leaves, cut mostly along the features that copies agree on."""
    count = len(space.values)
    size = _BLOCK if count <= _BLOCK else _LEAF
    for _ in range(1 if count <= size else 3):
        waiting = [np.arange(count)]
        while waiting:
            rows = waiting.pop()
            if len(rows) > size:
                # Further features break ties, so that equal rows stay side by side.
                keys = space.ranks[np.ix_(rows, random.choice(len(chances), 3, p=chances))]
                order = np.argsort(keys @ np.array([1, 1e-3, 1e-6]), kind="stable")
                waiting += np.split(rows[order], [int(len(rows) * random.uniform(0.4, 0.6))])
                continue
            for queries in np.array_split(np.arange(len(rows)), len(rows) // _LEAF + 1):
                nearest, lead = _neighbours(similarity, queries, rows)
                # Once rows are known to repeat, less is needed to link two of them.
                query, rank = np.nonzero(lead >= np.maximum(0.6, 0.4 * lead[:, :1]))
                yield rows[queries[query]], nearest[query, rank], lead[query, rank]


def _components(
    count: int, first: np.ndarray, second: np.ndarray, lead: np.ndarray
) -> np.ndarray | None:
    """Join linked rows. Chance links can chain up, so oversized groups keep only stronger ones."""
    kept, most = np.ones(len(lead), dtype=bool), max(40, count // 200)
    for least in 0.6 * 1.25 ** np.arange(1, 25):
        graph = coo_array((np.ones(kept.sum()), (first[kept], second[kept])), (count, count))
        groups = connected_components(graph, directed=False)[1]
        oversized = (np.bincount(groups) > most)[groups[first]]
        if not oversized.any():
            break
        kept &= ~oversized | (lead >= least)
    return groups.astype(np.int64) if kept.any() else None
