"""Sharing compiled work, such as Arrow's or LightGBM's, among this process's cores."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib
import numpy as np
import pandas as pd

A = TypeVar("A")
B = TypeVar("B")
# Each thread holds an item in memory, and more would only wait for Python's lock.
_MOST_THREADS = 8


@cache
def usable_threads() -> int:
    return min(int(joblib.cpu_count()), _MOST_THREADS)


def threaded_map(function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """Like `map`, with results and their errors in order, but working a few items ahead."""
    if threads <= 1:
        yield from map(function, items)
        return
    started = deque[Future[B]]()
    # pandas swaps the warning filters in and out, and threads can leave the wrong ones in.
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def ready_index(keys: np.ndarray) -> pd.Index:
    """Return an index whose hash table is built, which threads would otherwise race to do."""
    index = pd.Index(keys)
    index.get_indexer(keys[:1])
    return index
