"""Choosing workers, and running a fixed list of tasks on them."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from costopt.errors import InputError
from costopt.workers.base import Failure, Job, Reply, Task, Workers
from costopt.workers.local import LocalWorkers
from costopt.workers.progress import Progress
from costopt.workers.ray_cluster import check_installed
from costopt.workers.ray_workers import RayWorkers
from costopt.workers.retrying import Retrying


class Compute:
    """Where tasks run, and whether progress is shown. It is checked before any work is done."""

    def __init__(self, n_jobs: int | None, ray: str | None, verbose: bool) -> None:
        is_explicit, n_jobs = n_jobs is not None, 1 if n_jobs is None else n_jobs
        if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
            raise InputError(
                f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for all cores."
            )
        if not isinstance(ray, str | None):
            raise InputError(f"ray is {ray!r}. Give 'local', 'auto' or a cluster's address.")
        if ray is not None and ray.startswith("ray://"):
            raise InputError(
                f"{ray} is an address for Ray Client, which is not supported. Run the search on a "
                "node of the cluster with ray='auto', or give the head's HOST:PORT."
            )
        if ray is not None:
            check_installed(is_private=ray == "local")
        self.count = int(n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs))
        self.ray, self.verbose = ray, verbose
        self._most = self.count if ray == "local" or (is_explicit and n_jobs > 0) else None

    @contextmanager
    def workers(self, job: Job, patience: float = math.inf) -> Iterator[Workers]:
        """`patience` is the seconds to wait for a cluster's first free CPU."""
        count, ray = self.count, self.ray
        workers = (
            LocalWorkers(job, count) if ray is None else RayWorkers(job, ray, count, self._most)
        )
        # Forked workers inherit the limit, and the driver's own sums stay off their cores.
        with closing(workers), threadpool_limits(1):
            if isinstance(workers, RayWorkers):
                workers.await_cpu(patience, Progress(self.verbose).say)
            yield Retrying(workers)

    def run_all(
        self, job: Callable[[Task], Reply], tasks: list[Task], limit: float
    ) -> list[Reply | Failure]:
        """Return each task's result, in order. `limit` is the seconds that one may take."""
        results: dict[int, Reply | Failure] = {}
        submitted = 0
        with self.workers(job) as workers, closing(Progress(self.verbose)) as progress:
            while len(results) < len(tasks):
                while submitted < min(len(results) + workers.capacity(), len(tasks)):
                    workers.submit(submitted, tasks[submitted], limit)
                    submitted += 1
                results.update(workers.collect(0.5))
                progress.update(len(results) / len(tasks), f"{len(results)} of {len(tasks)} tasks")
        return [results[key] for key in range(len(tasks))]
