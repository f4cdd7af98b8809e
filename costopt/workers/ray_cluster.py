"""Starting a private Ray that reaches nothing outside, or joining a user's cluster."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from unittest.mock import patch
from urllib.parse import urlsplit

from costopt.errors import RunError

_CONNECT_SECONDS = 5
_STORE_HEADROOM = 512 * 2**20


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
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(ray.shutdown)
        if address == "local":
            _start_private(stack, cpus, data_bytes)
        else:
            _join(stack, address)
        yield ray


def _switch_off(stack: ExitStack, variable: str, constant: str) -> None:
    """Ray reads switches on import, so set the constant here and the variable for children."""
    from ray._private import ray_constants

    stack.enter_context(patch.dict(os.environ, {variable: "0"}))
    stack.enter_context(patch.object(ray_constants, constant, False))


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
    from ray._private.utils import read_ray_address

    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or read_ray_address() or "auto"
    if address in ("auto", "local"):
        raise RunError(
            "ray='auto' found no running Ray cluster. Give the cluster's address, set RAY_ADDRESS, "
            "or use ray='local' for a private one."
        )
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("an address is written HOST:PORT")
        # Ray itself would retry for minutes.
        with socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS) as connection:
            is_loopback = connection.getpeername()[0].startswith(("127.", "::1"))
        if is_loopback:
            _stay_on_loopback(stack)
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        raise RunError(
            f"Cannot reach or join the Ray cluster at {address!r}: {error}. Check the address and "
            "that the cluster is running, or use ray='local' for a private one."
        ) from None
