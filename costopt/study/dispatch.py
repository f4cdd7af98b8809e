"""Choosing workers, and keeping them to deadlines."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from costopt.study.progress import Progress
from costopt.study.ray_workers import RayWorkers
from costopt.study.workers import Failure, Job, LocalWorkers, Workers, worker_count


@contextmanager
def open_workers(job: Job, n_jobs: int, ray: str | None) -> Iterator[Workers]:
    workers: Workers
    if ray is None:
        workers = LocalWorkers(job, worker_count(n_jobs))
    else:
        workers = RayWorkers(job, ray, worker_count(n_jobs))
    try:
        # Forked workers inherit the limit, and the driver's own sums stay off their cores.
        with threadpool_limits(1):
            yield workers
    finally:
        workers.close()


def run_all(
    job: Job, tasks: list[Any], limit: float, n_jobs: int, ray: str | None, verbose: bool
) -> list[Any]:
    """Return each task's result or Failure, in order. `limit` is the seconds that one may take."""
    results: dict[int, Any] = {}
    deadlines: dict[int, float] = {}
    with open_workers(job, n_jobs, ray) as workers, closing(Progress(verbose)) as progress:
        while len(results) < len(tasks):
            while len(deadlines) < min(workers.capacity(), len(tasks) - len(results)):
                key = len(results) + len(deadlines)
                workers.submit(key, tasks[key])
                deadlines[key] = time.monotonic() + limit + workers.start_up_seconds
            results |= collect_or_expire(workers, deadlines, 0.5)
            progress.update(len(results) / len(tasks), f"{len(results)} of {len(tasks)} tasks")
    return [results[key] for key in range(len(tasks))]


def collect_or_expire(
    workers: Workers, deadlines: dict[int, float], timeout: float
) -> dict[int, Any]:
    """Return the tasks that ended or ran past their deadline, and take them off `deadlines`."""
    replies = dict(workers.collect(timeout))
    for key, deadline in list(deadlines.items()):
        if key not in replies and time.monotonic() > deadline:
            workers.cancel(key)
            replies[key] = Failure("timeout", "it ran past its time limit (trial_timeout)")
        if key in replies:
            del deadlines[key]
    return replies
