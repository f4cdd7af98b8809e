"""The worker interface on Ray."""

import math
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pickle import PickleBuffer
from typing import Any

import cloudpickle

from costopt.errors import ClusterError
from costopt.workers.base import Failure, Job
from costopt.workers.ray_cluster import connected, reach
from costopt.workers.ray_task import entry_point, trial_versions

_POLL_SECONDS = 1.0
# A busy head can miss one call. Ray ends a driver that has had no answer for a minute.
_SILENT_HEAD_SECONDS = 10
_START_SECONDS, _LONGEST_WAIT_SECONDS = 15, 3600
_COPIES_OF_DATA = 4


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
            self._shared = (uuid.uuid4().hex, [self._ray.put(job)], trial_versions())
            # A request that no node can meet would wait for ever.
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            largest = max((node.get("memory", 0) for node in nodes if node.get("CPU")), default=0)
            memory = int(min(_COPIES_OF_DATA * size, largest))
            self._as_task = self._ray.remote(num_cpus=1, max_retries=0, memory=memory or None)
            self._remote = self._as_task(entry_point())
            self._head = self._ray.get_runtime_context().gcs_address
            self._session = stack.pop_all()
        self._cpus, self._polled, self._head_is_lost = 0, -math.inf, False
        self._had_cpus, self._silent_since = time.monotonic(), math.inf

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
            self._cpus = int(self._ray.cluster_resources().get("CPU", 0))
            self._silent_since = math.inf
        except (OSError, self._ray.exceptions.RayError):
            self._silent_since = min(self._silent_since, now)
            self._head_is_lost = now - self._silent_since > _SILENT_HEAD_SECONDS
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
        # A task whose reply ended the search is no longer running.
        for reference in [reference for reference, found in self._running.items() if found == key]:
            del self._running[reference]
            if not self._head_is_lost:
                self._ray.cancel(reference, force=True)

    def close(self) -> None:
        with self._session, suppress(self._ray.exceptions.RayError):
            for key in list(self._running.values()):
                self.cancel(key)
