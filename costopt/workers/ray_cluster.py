"""Starting a private Ray that reaches nothing outside, or joining a user's cluster."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from types import ModuleType
from unittest.mock import patch
from urllib.parse import urlsplit

from costopt.errors import InputError, RunError

# Keeping a private Ray on loopback relies on internals, which the tests trace for this release.
_TRACED_RELEASE = "2.61"
_CONNECT_SECONDS = 5
_STORE_HEADROOM = 512 * 2**20


def check_installed(is_private: bool) -> None:
    if not find_spec("ray"):
        raise InputError('ray= (--ray) needs Ray. Install it with: pip install "costopt[ray]"')
    if is_private and not (found := version("ray")).startswith(f"{_TRACED_RELEASE}."):
        raise InputError(
            f"ray='local' is known to keep Ray {_TRACED_RELEASE} off the network, and this is Ray "
            f"{found}, so nothing was started. Leave out ray= (--ray) to use this machine's cores, "
            f'or run: pip install "ray=={_TRACED_RELEASE}.*"'
        )


@contextmanager
def connected(address: str, cpus: int, data_bytes: int) -> Iterator[ModuleType]:
    """Yield the ray module, connected. A Ray that the caller started is used and left running."""
    import ray

    if ray.is_initialized():
        yield ray
        return
    with ExitStack() as stack:
        # Under `uv run`, Ray would otherwise upload the working directory, data and all.
        _switch_off(stack, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", "RAY_ENABLE_UV_RUN_RUNTIME_ENV")
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        stack.callback(ray.shutdown)
        with _keeping_sigterm():
            if address == "local":
                _start_private(stack, cpus, data_bytes)
            else:
                _join(stack, address)
        yield ray


def reach(address: str) -> str:
    """Return the IP address that answers at HOST:PORT. Ray itself would retry for minutes."""
    parts = urlsplit(f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("an address is written HOST:PORT")
    with socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS) as connection:
        return str(connection.getpeername()[0])


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray installs a handler of its own as it connects."""
    handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _switch_off(stack: ExitStack, variable: str, constant: str) -> None:
    """Ray reads switches on import, so set the constant here and the variable for children."""
    stack.enter_context(patch.dict(os.environ, {variable: "0"}))
    if hasattr(constants := sys.modules.get("ray._private.ray_constants"), constant):
        stack.enter_context(patch.object(constants, constant, False))


def _stay_on_loopback(stack: ExitStack) -> None:
    """Otherwise Ray finds its address by the route to a public DNS server, and listens there."""
    _switch_off(stack, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "ENABLE_RAY_CLUSTER")


def _start_private(stack: ExitStack, cpus: int, data_bytes: int) -> None:
    import ray
    from ray._private.node import Node

    _stay_on_loopback(stack)
    # The API server probes cloud metadata addresses before it looks at any opt-out. If Ray ever
    # renames this method, patching fails and nothing is started.
    with patch.object(Node, "start_api_server", lambda *args, **kwargs: None):
        ray.init(
            address="local",
            include_dashboard=False,
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},
            object_store_memory=2 * data_bytes + _STORE_HEADROOM,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )


def _join(stack: ExitStack, address: str) -> None:
    import ray

    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or _last_started() or "auto"
    if address in ("auto", "local"):
        raise RunError(
            "ray='auto' found no running Ray cluster. Give the cluster's address, set RAY_ADDRESS, "
            "or use ray='local' for a private one."
        )
    try:
        if reach(address).startswith(("127.", "::1")):
            _stay_on_loopback(stack)
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        remedy = "Check the address and that the cluster is running, or use ray='local'."
        if "version mismatch" in str(error).lower():
            remedy = "Install the cluster's versions of Ray and Python here."
        raise RunError(
            f"Cannot reach or join the Ray cluster at {address!r}: "
            f"{' '.join(str(error).split())}. {remedy}"
        ) from None


def _last_started() -> str | None:
    """Return the address that `ray start` last noted, if this release says where it keeps it."""
    read = getattr(sys.modules.get("ray._private.utils"), "read_ray_address", None)
    return read() if read else None
