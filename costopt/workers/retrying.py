"""Running a task again when its worker, and not the task, may be at fault."""

from collections import Counter
from typing import Any

from costopt.workers.base import Failure, Workers

# Nobody can tell a pre-empted worker from one that its task killed, except by trying again.
_ATTEMPTS = {"crash": 3, "lost": 20}


class Retrying:
    """Workers whose accidents the caller never sees, so they use no budget and teach no sampler."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._tasks: dict[int, tuple[object, float, Counter[str]]] = {}

    def capacity(self) -> int:
        return self._workers.capacity()

    def submit(self, key: int, task: object, limit: float) -> None:
        self._tasks[key] = task, limit, Counter()
        self._workers.submit(key, task, limit)

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
        ended = []
        for key, reply in self._workers.collect(timeout):
            task, limit, causes = self._tasks[key]
            cause = reply.cause if isinstance(reply, Failure) else ""
            causes[cause] += 1
            if causes[cause] < _ATTEMPTS.get(cause, 1):
                self._workers.submit(key, task, limit)
            else:
                del self._tasks[key]
                ended.append((key, reply))
        return ended

    def cancel(self, key: int) -> None:
        del self._tasks[key]
        self._workers.cancel(key)

    def close(self) -> None:
        self._workers.close()
