"""The worker interface on Ray."""

import faulthandler
import math
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pickle import PickleBuffer
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from costopt.errors import ClusterError
from costopt.storage.archive import library_versions
from costopt.workers.base import TIMED_OUT, Failure, Job, attempt
from costopt.workers.ray_cluster import connected, reach

_POLL_SECONDS = 1.0
_WATCHDOG_SECONDS = 5
# A busy head can miss one call. Ray ends a driver that has had no answer for a minute.
_SILENT_HEAD_SECONDS = 10
_START_SECONDS, _LONGEST_WAIT_SECONDS = 15, 3600
_COPIES_OF_DATA = 4
_OPTIONAL = "xgboost"
# The job that this process last served, with the caches that it has built up.
_resident: dict[str, Job] = {}


class RayWorkers:
    def __init__(self, job: Job, address: str, cpus: int, most: int | None) -> None:
        self._most = most
        self._running: dict[object, int] = {}
        buffers: list[PickleBuffer] = []
        cloudpickle.dumps(job, buffer_callback=buffers.append)
        with ExitStack() as stack:
            size = sum(buffer.raw().nbytes for buffer in buffers)
            self._ray = stack.enter_context(connected(address, cpus, size))
            # In a list the reference stays unresolved, so a worker fetches the data only once.
            self._shared = (uuid.uuid4().hex, [self._ray.put(job)], _versions())
            # A request that no node can meet would wait for ever.
            largest = max(node["Resources"].get("memory", 0) for node in self._ray.nodes())
            memory = int(min(_COPIES_OF_DATA * size, largest))
            self._as_task = self._ray.remote(num_cpus=1, max_retries=0, memory=memory or None)
            self._remote = self._as_task(_entry_point())
            self._head = self._ray.get_runtime_context().gcs_address
            self._session = stack.pop_all()
        self._cpus, self._polled, self._head_is_lost = 0, -math.inf, False
        self._had_cpus = self._had_head = time.monotonic()

    def await_cpu(self, patience: float, say: Callable[[str], None]) -> None:
        """Ray does not tell a queued task from a running one, so an empty task goes first."""
        empty, started = self._as_task(lambda: None).remote(), time.monotonic()
        patience, has_said = min(max(patience, _START_SECONDS), _LONGEST_WAIT_SECONDS), False
        while not self._ray.wait([empty], timeout=_POLL_SECONDS)[0]:
            self._poll()
            if (waited := time.monotonic() - started) > patience:
                self._ray.cancel(empty)
                raise ClusterError(
                    f"No CPU of the Ray cluster came free in {patience:.0f} s. Add a node, wait "
                    "for the other jobs to end, or leave out ray= (--ray) to use this machine."
                )
            if waited > _START_SECONDS / 3 and not has_said:
                say(f"Waiting up to {patience:.0f} s for one of the cluster's {self._cpus} CPUs.")
                has_said = True

    def capacity(self) -> int:
        self._poll()
        # Waiting tasks are what tell an autoscaler to start nodes.
        wanted = self._cpus + 1 + self._cpus // 4
        return min(wanted, self._most or wanted)

    def _poll(self) -> None:
        now = time.monotonic()
        if now - self._polled < _POLL_SECONDS:
            return
        try:
            reach(self._head)
            self._cpus, self._had_head = int(self._ray.cluster_resources().get("CPU", 0)), now
        except (OSError, self._ray.exceptions.RayError):
            self._head_is_lost = now - self._had_head > _SILENT_HEAD_SECONDS
        self._polled, self._had_cpus = now, now if self._cpus else self._had_cpus
        if self._head_is_lost:
            raise ClusterError(
                f"The Ray cluster's head at {self._head} no longer answers. Restart it and run the "
                "search again: a run folder keeps the finished trials."
            )
        if now - self._had_cpus > _LONGEST_WAIT_SECONDS:
            raise ClusterError("The Ray cluster has had no CPUs for an hour. Add a worker node.")

    def submit(self, key: int, task: object, limit: float) -> None:
        self._running[self._remote.remote(*self._shared, cloudpickle.dumps(task), limit)] = key

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
        running = list(self._running)
        self._ray.wait(running, timeout=timeout)
        ready, _ = self._ray.wait(running, num_returns=len(running), timeout=0)
        return [(self._running.pop(reference), self._result(reference)) for reference in ready]

    def _result(self, reference: object) -> object:
        errors = self._ray.exceptions
        try:
            reply = self._ray.get(reference)
        except errors.OutOfMemoryError:
            return Failure(
                "out of memory", "its node was short of memory: lower n_jobs or use larger nodes"
            )
        except (errors.NodeDiedError, errors.LocalRayletDiedError):
            return Failure("lost", "its node was lost again and again: use nodes that last longer")
        except errors.ObjectLostError:
            return Failure("lost", "its data or result was lost: give Ray's object store more room")
        except errors.RayError as error:
            return Failure("crash", f"its worker died ({type(error).__name__})")
        if isinstance(reply, str):
            raise ClusterError(
                f"A Ray worker cannot run this search: {reply}. Install the same versions of "
                "costopt and its dependencies on every node."
            )
        return cloudpickle.loads(reply)

    def cancel(self, key: int) -> None:
        reference = next(reference for reference, found in self._running.items() if found == key)
        del self._running[reference]
        if not self._head_is_lost:
            self._ray.cancel(reference, force=True)

    def close(self) -> None:
        with self._session, suppress(self._ray.exceptions.RayError):
            for key in list(self._running.values()):
                self.cancel(key)


def _entry_point() -> Callable[..., bytes | str]:
    # A nested function travels by value, so it can report that costopt itself is missing.
    def costopt_trial(*arguments: Any) -> bytes | str:
        import socket

        try:
            from costopt.workers.ray_workers import serve

            return serve(*arguments)
        except ImportError as error:
            return f"on {socket.gethostname()}, {error}"

    return costopt_trial


def serve(token: str, job: list[Any], versions: dict[str, str], task: bytes, limit: float) -> bytes:
    import ray

    if token not in _resident:
        _refuse_other_versions(versions, set(versions) - {_OPTIONAL})
        _resident.clear()
        try:
            _resident[token] = ray.get(job[0])
        except ray.exceptions.RaySystemError as error:
            raise ImportError(str(error).splitlines()[0]) from None
    try:
        with threadpool_limits(1), _time_limit(limit):
            reply = attempt(_resident[token], cloudpickle.loads(task))
    except _Overtime:
        reply = TIMED_OUT
    _refuse_other_versions(versions, {_OPTIONAL} & set(sys.modules))
    return bytes(cloudpickle.dumps(reply))


@cache
def _versions() -> dict[str, str]:
    """Return the versions that shape a trial. Optuna runs on the driver alone."""
    found = {name: number for name, number in library_versions().items() if name != "optuna"}
    for distribution in (_OPTIONAL, f"{_OPTIONAL}-cpu"):
        with suppress(PackageNotFoundError):
            found[_OPTIONAL] = version(distribution)
    return found


def _refuse_other_versions(drivers: dict[str, str], names: set[str]) -> None:
    differing = [
        f"{name} is {_versions().get(name)} there and {drivers.get(name)} on the driver"
        for name in sorted(names)
        if _versions().get(name) != drivers.get(name)
    ]
    if differing:
        raise ImportError("; ".join(differing))


class _Overtime(BaseException):
    """Not an Exception, so that no learner's error handling swallows it."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """The worker keeps the time: the driver cannot tell a hung task from one that is queued.

    An alarm interrupts Python code. If compiled code ignores it, a watchdog ends the process.
    """

    def interrupt(number: int, frame: object) -> None:
        raise _Overtime

    with ExitStack() as stack:
        faulthandler.dump_traceback_later(seconds + _WATCHDOG_SECONDS, exit=True, file=2)
        stack.callback(faulthandler.cancel_dump_traceback_later)
        # Windows has no alarm, so there the watchdog alone keeps the time.
        if hasattr(signal, "SIGALRM"):
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, interrupt))
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
