"""What runs on a Ray worker: one task, within its time and with the driver's versions."""

import faulthandler
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from costopt.storage.archive import library_versions
from costopt.workers.base import TIMED_OUT, Job, attempt

_WATCHDOG_SECONDS = 5
_OPTIONAL = "xgboost"
# The job that this process last served, with the caches that it has built up.
_resident: dict[str, Job] = {}


def entry_point() -> Callable[..., bytes | str]:
    # A nested function travels by value, so it can report that costopt itself is missing.
    def costopt_trial(*arguments: Any) -> bytes | str:
        import socket

        try:
            from costopt.workers.ray_task import serve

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
def trial_versions() -> dict[str, str]:
    """Return the versions that shape a trial. Optuna runs on the driver alone."""
    found = {name: number for name, number in library_versions().items() if name != "optuna"}
    for distribution in (_OPTIONAL, f"{_OPTIONAL}-cpu"):
        with suppress(PackageNotFoundError):
            found[_OPTIONAL] = version(distribution)
    return found


def _refuse_other_versions(drivers: dict[str, str], names: set[str]) -> None:
    differing = [
        f"{name} is {trial_versions().get(name)} there and {drivers.get(name)} on the driver"
        for name in sorted(names)
        if trial_versions().get(name) != drivers.get(name)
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
