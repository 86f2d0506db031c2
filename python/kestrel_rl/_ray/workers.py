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
from . import check_version, connection
from .watchdog import Watchdog

# An answer, the cause of a loss, or None for a replacement that is ready.
News = tuple[int, bytes | str | None]


class KestrelWorker:
    def is_placed(self) -> None:
        """It returns once the actor has a CPU."""

    def start(self, version: str, env: bytes, brief: str, deadline: float) -> None:
        check_version(version)
        self._watchdog, made = Watchdog(deadline), pickle.loads(env)
        # A name is that of a built-in task, which cannot hang.
        watched = made if isinstance(made, str) else functools.partial(self._watchdog.make, made)
        try:
            self._worker = _native.Worker(brief, resolve(watched))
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
class _Place:
    brief: str
    actor: Any = None
    placed: Any = None
    # The calls that are yet to be heard of. Until it is ready, the only one is its start.
    calls: deque[Any] = field(default_factory=deque)
    is_ready: bool = False
    strikes: int = 0
    # When its oldest call began, as far as the learner can tell.
    busy_since: float = 0.0
    # How often it may have hung. In case it was only slow, the next worker gets twice as long.
    hangs: int = 0


class Workers:
    def __init__(self, env: object, briefs: list[str]) -> None:
        self._env = sendable(env)
        self._weights: Any = None
        self._class: Any = ray.remote(num_cpus=1)(KestrelWorker)
        self._places = [_Place(brief) for brief in briefs]
        self._cause, self._alone_since = "", 0.0
        try:
            for place in self._places:
                self._start(place)
            self._await_start()
        except BaseException:
            self._kill()
            raise

    def _start(self, place: _Place) -> None:
        place.actor = self._class.remote()
        place.placed = place.actor.is_placed.remote()
        arguments = _native.VERSION, self._env, place.brief, _patience(place)
        place.calls.append(place.actor.start.remote(*arguments))

    def _await_start(self) -> None:
        end = time.monotonic() + connection.deadline()
        while starting := [place for place in self._places if not place.is_ready]:
            if time.monotonic() > end:
                self._refuse_late(starting)
            for index in self._called_back(0.1):
                try:
                    ray.get(self._places[index].calls.popleft())
                except RayError as error:
                    _fail(error, f"worker {index} cannot make its environments")
                self._places[index].is_ready = True

    def _refuse_late(self, starting: list[_Place]) -> NoReturn:
        placed = [place.placed for place in starting]
        waiting = ray.wait(placed, num_returns=len(placed), timeout=0)[1]
        if waiting:
            raise InputError(connection.shortage(f"{len(waiting)} of {len(self._places)} workers"))
        raise WorkerError(
            f"{len(starting)} of {len(self._places)} workers have not made their environments in "
            f"{connection.deadline():g} s; if that takes longer, raise KESTREL_RAY_TIMEOUT"
        )

    def _called_back(self, seconds: float) -> list[int]:
        """The places whose oldest call has ended."""
        _require_ray()
        oldest = {place.calls[0]: index for index, place in enumerate(self._places) if place.calls}
        calls = list(oldest)
        ended = ray.wait(calls, num_returns=len(calls), timeout=0)[0] if calls else []
        if calls and not ended:
            ended = ray.wait(calls, timeout=seconds)[0]
        return [oldest[call] for call in ended]

    def publish(self, weights: bytes) -> None:
        _require_ray()
        self._weights = ray.put(weights)

    def ask(self, worker: int, order: str) -> None:
        _require_ray()
        place = self._places[worker]
        if not place.calls:
            place.busy_since = time.monotonic()
        place.calls.append(place.actor.work.remote(self._weights, order))

    def hear(self, seconds: float) -> list[News]:
        heard = [
            (index, news) for index in self._called_back(seconds) for news in self._take(index)
        ]
        if not any(place.is_ready for place in self._places):
            is_late = time.monotonic() > self._alone_since + connection.deadline()
            if is_late or not any(place.calls for place in self._places):
                raise WorkerError(
                    f"every worker is lost ({self._cause}), and none has been replaced; the "
                    f"cluster has {connection.cpus()} CPUs. Mend that, and resume the run"
                )
        return heard

    def _take(self, index: int) -> list[bytes | str | None]:
        place = self._places[index]
        was_ready = place.is_ready
        try:
            answer: bytes | None = ray.get(place.calls.popleft())
        except RayTaskError as error:
            if was_ready:
                _fail(error, f"in worker {index}")
            cause = f"a new one cannot make its environments: {error.cause!r}"
            return [self._replace(place, cause)]
        except RayError as error:
            cause = connection.cause(error)
            if was_ready and time.monotonic() - place.busy_since > _patience(place):
                cause += (
                    f", or a step hung for over {_patience(place):g} s; if steps take that long, "
                    "raise KESTREL_RAY_TIMEOUT"
                )
                place.hangs += 1
            cause = self._replace(place, cause)
            # Until Ray finds a node dead, it places replacements there. That is no new loss.
            return [cause] if was_ready or not place.calls else []
        place.is_ready, place.strikes = True, place.strikes if answer is None else 0
        place.busy_since = time.monotonic()
        return [answer]

    def _replace(self, place: _Place, cause: str) -> str:
        # It may be only out of reach.
        ray.kill(place.actor)
        self._cause, self._alone_since = cause, time.monotonic()
        place.calls.clear()
        place.is_ready, place.strikes = False, place.strikes + 1
        if place.strikes == connection.STRIKES:
            return f"{cause}; dropped for good after {place.strikes} tries"
        self._start(place)
        return cause

    def close(self) -> None:
        with contextlib.suppress(Exception):
            _require_ray()
            if calls := [place.actor.close.remote() for place in self._places if place.is_ready]:
                ray.wait(calls, num_returns=len(calls), timeout=CLOSING_SECONDS)
        self._kill()

    def _kill(self) -> None:
        for place in self._places:
            with contextlib.suppress(Exception):
                _require_ray()
                ray.kill(place.actor)


def _patience(place: _Place) -> float:
    """The seconds that a step may take at least. They stop growing, so that hangs stay cheap."""
    return connection.deadline() * float(2 ** min(place.hangs, 3))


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
