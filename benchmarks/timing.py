"""What the parts of speed.py share."""

import subprocess
import sys
import threading
import timeit
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil
from simulation import simulate

import costopt

SEARCH = partial(costopt.search, verbose=False)


def seconds(call, repeats=1):
    return min(timeit.repeat(call, number=1, repeat=repeats))


@contextmanager
def watching_memory():
    """Yield a list of samples in MB: the driver, the largest worker, and all, shared pages once."""
    samples, done = [], threading.Event()

    def watch():
        while not done.wait(0.1):
            driver = psutil.Process()
            try:
                sizes = [p.memory_full_info() for p in (driver, *driver.children(recursive=True))]
            except psutil.Error:
                continue
            worker = max((size.rss for size in sizes[1:]), default=0)
            samples.append(np.array([sizes[0].rss, worker, sum(s.pss for s in sizes)]) / 2**20)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def padded(rows, columns, event_rate):
    X, y, _ = simulate("interactions", rows, event_rate)
    table = np.random.default_rng(1).normal(size=(rows, columns))
    table[:, : X.shape[1]] = X
    return table, y


def command(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )
