"""A CPU of the cluster, for as long as one run or one trial takes."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

import ray

from .. import _native
from .._errors import WorkerError
from . import connection


class Leased:
    """The base of what runs there."""

    def check(self, version: str) -> None:
        connection.check_version(version)


class Stopped(Exception):
    """Nobody wants the lease any more."""


class Leases:
    """Each is held by a thread of its own."""

    def __init__(self, kind: type[Leased]) -> None:
        self.stopping = threading.Event()
        self._class: Any = ray.remote(num_cpus=1)(kind)
        self._held: set[Any] = set()
        self._last_held = 0.0

    @contextlib.contextmanager
    def actor(self) -> Iterator[Any]:
        """It waits for as long as other leases are held, since they will free their CPUs."""
        actor, asked = self._class.remote(), time.monotonic()
        try:
            call = actor.check.remote(_native.VERSION)
            while not ray.wait([call], timeout=0.2)[0]:
                waited = time.monotonic() - max(asked, self._last_held)
                if self.stopping.is_set():
                    raise Stopped
                if not self._held and waited > connection.deadline():
                    raise WorkerError(connection.shortage("it"))
            ray.get(call)
            self._held.add(actor)
            yield actor
        finally:
            if actor in self._held:
                self._last_held = time.monotonic()
                self._held.remove(actor)
            if ray.is_initialized():
                ray.kill(actor)
