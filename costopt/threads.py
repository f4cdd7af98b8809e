"""Sharing compiled work, such as Arrow's or LightGBM's, among this process's cores."""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import joblib
import numpy as np
import pandas as pd

A = TypeVar("A")
B = TypeVar("B")
# Each thread holds an item in memory, and more would only wait for Python's lock.
_MOST_THREADS = 8
_NAME = "costopt-map"


@cache
def usable_threads() -> int:
    return min(int(joblib.cpu_count()), _MOST_THREADS)


def threaded_map(function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """Like `map`, with results and their errors in order, but working a few items ahead.

    Inside another such map it starts no threads of its own.
    """
    items = iter(items)
    first = list(islice(items, 2))
    is_single, items = len(first) < 2, chain(iter(first), items)
    # An item can be a whole chunk of a file, which must not stay in memory to the end.
    del first
    if threads <= 1 or is_single or threading.current_thread().name.startswith(_NAME):
        yield from map(function, items)
        return
    pool, started = ThreadPoolExecutor(threads, _NAME), deque[Future[B]]()
    # pandas swaps the warning filters in and out, and threads can leave the wrong ones in.
    with warnings.catch_warnings():
        try:
            for item in items:
                started.append(pool.submit(function, item))
                if len(started) > threads:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def ready_index(keys: np.ndarray) -> pd.Index:
    """Return an index whose hash table is built, which threads would otherwise race to do."""
    index = pd.Index(keys)
    index.get_indexer(keys[:1])
    return index
