"""One agent's workers, as Ray actors. The native module says what they are asked; this carries it.

Ray neither restarts an actor nor repeats a call here, since a repeated call may run twice. A worker
that is lost or hangs is ended, and a new one takes its place once the cluster has a CPU for it.
"""

from __future__ import annotations

import contextlib
import functools
import pickle
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError, RayTaskError

from .. import _native
from .._errors import InputError, WorkerError
from .._sources import resolve
from .._workers import CLOSING_SECONDS, sendable
from . import connection
from .watchdog import Watchdog

# An answer, the cause of a loss, or None for a replacement that is ready.
WorkerEvent = tuple[int, bytes | str | None]


class KestrelWorker:
    def is_placed(self) -> None:
        """It returns once the actor has a CPU."""

    def start(self, version: str, env: bytes, spec: str, deadline: float) -> None:
        connection.check_version(version)
        self._watchdog, made = Watchdog(deadline), pickle.loads(env)
        # A name is that of a built-in task, which cannot hang.
        watched = made if isinstance(made, str) else functools.partial(self._watchdog.make, made)
        try:
            self._worker = _native.Worker(spec, resolve(watched))
        finally:
            self._watchdog.rest()

    def work(self, weights: bytes, order: str) -> bytes:
        try:
            return self._worker.work(weights, order)
        finally:
            self._watchdog.rest()

    def close(self) -> None:
        vars(self).pop("_worker", None)


@dataclass
class _Slot:
    spec: str
    actor: Any = None
    placed: Any = None
    # The calls that are yet to return. Until it is ready, the only one is its start.
    calls: deque[Any] = field(default_factory=deque)
    is_ready: bool = False
    failures: int = 0
    # When its oldest call began, as far as the learner can tell.
    busy_since: float = 0.0
    # How often it may have hung. In case it was only slow, the next worker gets twice as long.
    hangs: int = 0


class Workers:
    def __init__(self, env: object, specs: list[str]) -> None:
        self._env = sendable(env)
        self._weights: Any = None
        self._class: Any = ray.remote(num_cpus=1)(KestrelWorker)
        self._slots = [_Slot(spec) for spec in specs]
        self._cause, self._alone_since = "", 0.0
        try:
            for slot in self._slots:
                self._start(slot)
            self._await_start()
        except BaseException:
            self._kill()
            raise

    def _start(self, slot: _Slot) -> None:
        slot.actor = self._class.remote()
        slot.placed = slot.actor.is_placed.remote()
        arguments = _native.VERSION, self._env, slot.spec, _step_timeout(slot)
        slot.calls.append(slot.actor.start.remote(*arguments))

    def _await_start(self) -> None:
        end = time.monotonic() + connection.deadline()
        while starting := [slot for slot in self._slots if not slot.is_ready]:
            if time.monotonic() > end:
                self._refuse_late(starting)
            for index in self._finished(0.1):
                try:
                    ray.get(self._slots[index].calls.popleft())
                except RayError as error:
                    _fail(error, f"worker {index} cannot make its environments")
                self._slots[index].is_ready = True

    def _refuse_late(self, starting: list[_Slot]) -> NoReturn:
        placed = [slot.placed for slot in starting]
        waiting = ray.wait(placed, num_returns=len(placed), timeout=0)[1]
        if waiting:
            raise InputError(connection.shortage(f"{len(waiting)} of {len(self._slots)} workers"))
        raise WorkerError(
            f"{len(starting)} of {len(self._slots)} workers have not made their environments in "
            f"{connection.deadline():g} s; if that takes longer, raise KESTREL_RAY_TIMEOUT"
        )

    def _finished(self, seconds: float) -> list[int]:
        """The slots whose oldest call has ended."""
        _require_ray()
        oldest = {slot.calls[0]: index for index, slot in enumerate(self._slots) if slot.calls}
        calls = list(oldest)
        ended = ray.wait(calls, num_returns=len(calls), timeout=0)[0] if calls else []
        if calls and not ended:
            ended = ray.wait(calls, timeout=seconds)[0]
        return [oldest[call] for call in ended]

    def publish(self, weights: bytes) -> None:
        _require_ray()
        self._weights = ray.put(weights)

    def submit(self, worker: int, order: str) -> None:
        _require_ray()
        slot = self._slots[worker]
        if not slot.calls:
            slot.busy_since = time.monotonic()
        slot.calls.append(slot.actor.work.remote(self._weights, order))

    def poll(self, seconds: float) -> list[WorkerEvent]:
        events = [
            (index, event) for index in self._finished(seconds) for event in self._take(index)
        ]
        if not any(slot.is_ready for slot in self._slots):
            is_late = time.monotonic() > self._alone_since + connection.deadline()
            if is_late or not any(slot.calls for slot in self._slots):
                raise WorkerError(
                    f"every worker is lost ({self._cause}), and none has been replaced; the "
                    f"cluster has {connection.cpus()} CPUs. Fix that, and resume the run"
                )
        return events

    def _take(self, index: int) -> list[bytes | str | None]:
        slot = self._slots[index]
        was_ready = slot.is_ready
        try:
            answer: bytes | None = ray.get(slot.calls.popleft())
        except RayTaskError as error:
            if was_ready:
                _fail(error, f"in worker {index}")
            cause = f"a new one cannot make its environments: {error.cause!r}"
            return [self._replace(slot, cause)]
        except RayError as error:
            cause = connection.cause(error)
            if was_ready and time.monotonic() - slot.busy_since > _step_timeout(slot):
                cause += (
                    f", or a step hung for over {_step_timeout(slot):g} s; if steps take that "
                    "long, raise KESTREL_RAY_TIMEOUT"
                )
                slot.hangs += 1
            cause = self._replace(slot, cause)
            # Until Ray finds a node dead, it places replacements there. That is no new loss.
            return [cause] if was_ready or not slot.calls else []
        slot.is_ready, slot.failures = True, slot.failures if answer is None else 0
        slot.busy_since = time.monotonic()
        return [answer]

    def _replace(self, slot: _Slot, cause: str) -> str:
        # It may be only out of reach.
        ray.kill(slot.actor)
        self._cause, self._alone_since = cause, time.monotonic()
        slot.calls.clear()
        slot.is_ready, slot.failures = False, slot.failures + 1
        if slot.failures == connection.MAX_ATTEMPTS:
            return f"{cause}; dropped for good after {slot.failures} tries"
        self._start(slot)
        return cause

    def close(self) -> None:
        with contextlib.suppress(Exception):
            _require_ray()
            if calls := [slot.actor.close.remote() for slot in self._slots if slot.is_ready]:
                ray.wait(calls, num_returns=len(calls), timeout=CLOSING_SECONDS)
        self._kill()

    def _kill(self) -> None:
        for slot in self._slots:
            with contextlib.suppress(Exception):
                _require_ray()
                ray.kill(slot.actor)


def _step_timeout(slot: _Slot) -> float:
    """The seconds that a step may take at least. They stop growing, so that hangs stay cheap."""
    return connection.deadline() * float(2 ** min(slot.hangs, 3))


def _require_ray() -> None:
    """Without a connection, any call of Ray's would start a new cluster."""
    if not ray.is_initialized():
        raise WorkerError("Ray has been shut down under the agent; learn again to start anew")


def _fail(error: RayError, where: str) -> NoReturn:
    """Raises the environment's own exception, with the worker's traceback as its cause."""
    if not isinstance(error, RayTaskError):
        raise WorkerError(f"{where}: {error}") from None
    traceback = WorkerError(f"{where}:\n{str(error).rstrip()}")
    if isinstance(error.cause, RayError):
        raise traceback from None
    raise error.cause from traceback
