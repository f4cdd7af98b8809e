"""Choosing workers, and running a fixed list of tasks on them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from costopt.study.progress import Progress
from costopt.study.ray_workers import RayWorkers
from costopt.study.workers import Job, LocalWorkers, Workers, worker_count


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
    submitted = 0
    with open_workers(job, n_jobs, ray) as workers, closing(Progress(verbose)) as progress:
        while len(results) < len(tasks):
            while submitted < min(len(results) + workers.capacity(), len(tasks)):
                workers.submit(submitted, tasks[submitted], limit)
                submitted += 1
            results.update(workers.collect(0.5))
            progress.update(len(results) / len(tasks), f"{len(results)} of {len(tasks)} tasks")
    return [results[key] for key in range(len(tasks))]
