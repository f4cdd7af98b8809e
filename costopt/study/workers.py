"""Workers run one job on many tasks. A task that hangs or crashes costs only itself."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from numbers import Integral
from typing import Any, Protocol

import cloudpickle
import joblib
from joblib.externals.loky import backend as loky
from threadpoolctl import threadpool_limits

from costopt.errors import InputError
from costopt.learners.base import Unworkable

Job = Callable[[Any], Any]
# A fork shares the data and the imports, so it starts in milliseconds. It is safe because workers
# keep to one thread and so never touch the parent's OpenMP pool. Elsewhere loky spawns workers,
# which unlike multiprocessing needs no __main__ guard.
START_METHOD = "fork" if sys.platform == "linux" else "loky"
_SPAWN_SECONDS = 20


@dataclass(frozen=True)
class Failure:
    """`cause` is unworkable, error, out of memory, crash, timeout or stopped."""

    cause: str
    reason: str


TIMED_OUT = Failure("timeout", "it ran past its time limit (trial_timeout)")


class Workers(Protocol):
    def capacity(self) -> int:
        """Return how many tasks can run at once just now."""

    def submit(self, key: Hashable, task: Any, limit: float) -> None:
        """Start a task, which fails if it runs for more than `limit` seconds."""

    def collect(self, timeout: float) -> list[tuple[Any, Any]]:
        """Return the key and the result or Failure of each task that ends within the timeout."""

    def cancel(self, key: Hashable) -> None: ...

    def close(self) -> None: ...


def attempt(job: Job, task: Any) -> Any:
    """Run a task as every kind of worker does: quietly, with any error made a Failure."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return job(task)
    except Unworkable as error:
        return Failure("unworkable", str(error))
    except MemoryError:
        return Failure("out of memory", "the trial ran out of memory")
    except Exception as error:  # A learner may raise anything, and it must cost one trial only.
        return Failure("error", f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def worker_count(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for all cores.")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


@dataclass
class _Worker:
    process: Any
    pipe: Any
    deadline: float = math.inf

    def end(self) -> None:
        if self.process.exitcode is None:
            with suppress(OSError):
                os.kill(self.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.process.join()
        self.pipe.close()


class LocalWorkers:
    def __init__(self, job: Job, count: int) -> None:
        self._job, self._count = job, count
        self._idle: list[_Worker] = []
        self._busy: dict[Hashable, _Worker] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, key: Hashable, task: Any, limit: float) -> None:
        start_up = 0 if self._idle or START_METHOD == "fork" else _SPAWN_SECONDS
        worker = self._busy[key] = self._idle.pop() if self._idle else self._start()
        worker.deadline = time.monotonic() + limit + start_up
        # A worker that died while idle shows up in collect.
        with suppress(OSError):
            worker.pipe.send(task)

    def _start(self) -> _Worker:
        ours, theirs = multiprocessing.Pipe()
        contexts: Any = multiprocessing if START_METHOD == "fork" else loky
        process = contexts.get_context(START_METHOD).Process(
            target=_serve, args=(self._job, theirs, os.getpid()), daemon=True
        )
        with warnings.catch_warnings(action="ignore"), _allowing_children():
            process.start()
        theirs.close()
        return _Worker(process, ours)

    def collect(self, timeout: float) -> list[tuple[Any, Any]]:
        ready = wait([worker.pipe for worker in self._busy.values()], timeout)
        replies = []
        for key, worker in list(self._busy.items()):
            if worker.pipe not in ready:
                if time.monotonic() > worker.deadline and not worker.pipe.poll():
                    self.cancel(key)
                    replies.append((key, TIMED_OUT))
                continue
            try:
                replies.append((key, cloudpickle.loads(worker.pipe.recv_bytes())))
                self._idle.append(self._busy.pop(key))
            except (EOFError, OSError):
                self.cancel(key)
                code = worker.process.exitcode
                reason = f"its worker died (exit code {code}), perhaps out of memory"
                replies.append((key, Failure("crash", reason)))
        return replies

    def cancel(self, key: Hashable) -> None:
        self._busy.pop(key).end()

    def close(self) -> None:
        for worker in [*self._idle, *self._busy.values()]:
            worker.end()
        self._idle, self._busy = [], {}


@contextmanager
def _allowing_children() -> Iterator[None]:
    """A multiprocessing pool forbids children lest they be orphaned; ours end with their parent."""
    process = multiprocessing.current_process()
    was_daemon = process.daemon
    process._config["daemon"] = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        process._config["daemon"] = was_daemon  # type: ignore[attr-defined]


def _serve(job: Job, pipe: Any, driver: int) -> None:
    # Ctrl-C reaches the whole process group, and it is the driver's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
    # If memory runs out, Linux should end a trial and not the driver.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    with suppress(EOFError, OSError), threadpool_limits(1):
        while True:
            pipe.send_bytes(cloudpickle.dumps(attempt(job, pipe.recv())))


def _end_with(driver: int) -> None:
    while os.getppid() == driver:
        time.sleep(0.2)
    os._exit(1)
