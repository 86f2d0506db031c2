"""Starting or joining a cluster, and what all who use one share."""

from __future__ import annotations

import contextlib
import importlib.util
import ipaddress
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import warnings

from .. import _native
from .._errors import InputError

# For a cluster that this process starts: no reports, and loopback alone.
_PRIVATE = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_DEFAULTS = {
    "RAY_AUTH_MODE": "token",
    # The first failure is raised. Ray would print those of the calls that waited behind it.
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",
}
# How often in a row something may be lost, with no work done, before it is given up.
MAX_ATTEMPTS = 3
# The address that this process last connected by, and the cluster that it led to.
_joined: tuple[str, str] | None = None


def deadline() -> float:
    """The seconds to wait for a CPU, for an environment to be made, or for one step."""
    text = os.environ.get("KESTREL_RAY_TIMEOUT", "60")
    try:
        if float(text) > 0:
            return min(float(text), 1e6)
    except ValueError:
        pass
    raise InputError(f"KESTREL_RAY_TIMEOUT is {text!r}; give a number of seconds above 0")


def connect(address: str) -> None:
    """A process has one connection, until it ends. One that the user has made counts as `auto`."""
    global _joined
    deadline()
    if importlib.util.find_spec("ray") is None:
        raise InputError("this needs Ray; run pip install 'kestrel-rl[ray]'")
    before = dict(os.environ)
    os.environ.update(_DEFAULTS | before)
    is_connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    if address == "local" and not is_connected:
        os.environ.update(_PRIVATE)
        if not (before.get("RAY_AUTH_TOKEN") or before.get("RAY_AUTH_TOKEN_PATH")):
            os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    import ray

    with contextlib.ExitStack() as unless_started:
        unless_started.callback(_restore, before)
        if not is_connected:
            _reread_environment()
            if address == "local":
                _require_private()
            _start(address)
            _joined = address, ray.get_runtime_context().gcs_address
            unless_started.pop_all()
            return
    own = ray.get_runtime_context().gcs_address
    if address not in ("auto", own) and (address, own) != _joined:
        raise InputError(
            f'this process has joined the cluster at {own} already; give "auto" as the address, or '
            "call ray.shutdown() first"
        )


def _restore(environment: dict[str, str]) -> None:
    for name in set(os.environ) - set(environment):
        del os.environ[name]
    os.environ.update(environment)


def _reread_environment() -> None:
    """Ray keeps what it read when it was imported, or when it last started."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.env_bool(  # type: ignore[attr-defined, no-untyped-call]
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, not ray_constants.IS_WINDOWS_OR_OSX
    )
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def _require_private() -> None:
    """Another release of Ray may choose its address and its mode in other ways."""
    from ray._private.authentication.authentication_utils import is_token_auth_enabled
    from ray.util import get_node_ip_address

    address: str = get_node_ip_address()  # type: ignore[no-untyped-call]
    if not (ipaddress.ip_address(address).is_loopback and is_token_auth_enabled()):
        raise InputError(
            "this release of Ray cannot be kept to loopback and a token; install Ray 2.61, or "
            "start a cluster yourself and give its address"
        )


def _start(address: str) -> None:
    import ray

    if address not in ("local", "auto"):
        _check_reachable(address)
    # Ray's handler of SIGTERM would end the process without a checkpoint.
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            dashboard = False if address == "local" else None
            ray.init(address, include_dashboard=dashboard, logging_level=logging.ERROR)
    except Exception as error:
        ray.shutdown()
        raise InputError(
            f"cannot use the Ray cluster {address!r}: {str(error).strip()}\nCheck that it runs, "
            "with the same Python, Ray and RAY_AUTH_TOKEN as here"
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread() and handler is not None:
            signal.signal(signal.SIGTERM, handler)


def _check_reachable(address: str) -> None:
    """Ray would go on trying for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError(
            f"{address!r} is no address of Ray's; give local, auto or the head's HOST:PORT, and "
            "start on one of the cluster's nodes"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"no Ray cluster answers at {address} ({error}); start one with `ray start --head`, or "
            "give local"
        ) from None


def cpus() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def capacity(limit: int | None) -> int:
    """How many runs or trials go at a time."""
    if cpus() == 0:
        raise InputError("the cluster has 0 CPUs, and a run needs 1; add nodes")
    return min(cpus(), limit or cpus())


def shortage(what: str) -> str:
    """Why `what` has not started."""
    import ray

    free = int(ray.available_resources().get("CPU", 0))
    return (
        f"{what} found no CPU in {deadline():g} s, and {free} of the cluster's {cpus()} are free; "
        "close other agents, add nodes, or raise KESTREL_RAY_TIMEOUT"
    )


def cause(error: BaseException) -> str:
    """Of Ray's many lines about a loss, a few words."""
    from ray.exceptions import RayActorError

    is_gone = isinstance(error, RayActorError)
    return "its process or its node has gone" if is_gone else f"Ray's {type(error).__name__}"


def check_version(drivers: str) -> None:
    """On a node: what passes between two versions may be misread."""
    if drivers != _native.VERSION:
        raise InputError(
            f"the driver has Kestrel {drivers}, but a node {_native.VERSION}; install the same"
        )
