"""Workers as processes on this machine."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
from joblib.externals.loky import backend as loky
from threadpoolctl import threadpool_limits

from costopt.workers.base import TIMED_OUT, Failure, Job, attempt

# A fork shares the data and the imports, so it starts in milliseconds. It is safe because workers
# keep to one thread and so never touch the parent's OpenMP pool. Elsewhere loky spawns workers,
# which unlike multiprocessing needs no __main__ guard.
START_METHOD = "fork" if sys.platform == "linux" else "loky"
_SPAWN_SECONDS = 20
# Windows can wait for no more pipes than this at once.
_MOST_WORKERS = 60 if sys.platform == "win32" else math.inf


@dataclass
class _Worker:
    process: Any
    pipe: Connection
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
        self._busy: dict[int, _Worker] = {}

    def capacity(self) -> int:
        return int(min(self._count, _MOST_WORKERS))

    def submit(self, key: int, task: object, limit: float) -> None:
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

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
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

    def cancel(self, key: int) -> None:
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
    process.daemon = False
    try:
        yield
    finally:
        process.daemon = was_daemon


def _serve(job: Job, pipe: Connection, driver: int) -> None:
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
    # On Windows an orphan keeps its parent's id.
    if sys.platform == "win32" and (parent := multiprocessing.parent_process()):
        parent.join()
    else:
        while os.getppid() == driver:
            time.sleep(0.2)
    os._exit(1)
