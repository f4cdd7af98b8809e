"""Workers run one job on many tasks. A task that hangs or crashes costs only itself."""

import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from costopt.errors import Unworkable, one_line

Task = TypeVar("Task")
Reply = TypeVar("Reply")
Job = Callable[[Any], object]
UNEXPECTED = "unexpected error"


@dataclass(frozen=True)
class Failure:
    """`cause` is unworkable, error (a library refused the task), unexpected error, out of memory,
    crash, lost (with its node), timeout or stopped. The two errors keep their `traceback`.
    """

    cause: str
    reason: str
    traceback: str | None = None


TIMED_OUT = Failure("timeout", "it ran past its time limit (trial_timeout)")


class Workers(Protocol):
    def capacity(self) -> int:
        """Return how many tasks can run at once just now."""

    def submit(self, key: int, task: object, limit: float) -> None:
        """Start a task, which fails if it runs for more than `limit` seconds."""

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
        """Return the key and the result or Failure of each task that ends within the timeout."""

    def cancel(self, key: int) -> None: ...

    def close(self) -> None: ...


def attempt(job: Callable[[Task], Reply], task: Task) -> Reply | Failure:
    """Run a task as every kind of worker does: quietly, with any error made a Failure."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return job(task)
    except Unworkable as error:
        if error.__cause__ is None:
            return Failure("unworkable", str(error))
        return Failure("error", str(error), traceback.format_exc())
    except MemoryError:
        return Failure("out of memory", "the trial ran out of memory")
    except Exception as error:  # Anything may be raised, and it must cost one task only.
        return Failure(UNEXPECTED, one_line(error), traceback.format_exc())
