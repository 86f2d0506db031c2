"""Starts worker processes for an installed environment when `workers` is not set.

Timing decides whether they are worth it, which is safe because workers change no result. That holds
only if a new interpreter makes the same task, and the user may have monkeypatched it in this one.
So both run a short rollout, and compare its hash and their definitions.
"""

from __future__ import annotations

import dataclasses
import hashlib
import math
import pickle
import time
from collections.abc import Callable
from typing import NamedTuple

from . import _global_rng
from ._batches import close_all
from ._make_env import Maker, batch_of, new_env
from ._monkeypatches import is_all_installed
from ._request import Request
from ._shared_simulator import sample_action
from ._workers import Workers, shares

PROBE_STEPS, PROBE_SECONDS = 30, 0.1
# The least work for a process in each step, and the least time that workers must save in all.
MIN_SHARE_SECONDS, MIN_GAIN_SECONDS = 40e-6, 1.0


class Rollout(NamedTuple):
    steps: int
    reset_seconds: float
    step_seconds: float
    digest: bytes
    """Of all that the environment gave."""


class ProbeEnv:
    """An instance to time. It stays open with the others, since it may share their simulator."""

    def __init__(self, make: Maker, request: Request) -> None:
        self._request = dataclasses.replace(request, is_training=False, count=1)
        self.env = new_env(make, self._request)

    def rollout(self, steps: int, seconds: float = math.inf) -> Rollout:
        batch, digest = batch_of([self.env], self._request), hashlib.sha256()
        times: list[float] = []
        with _global_rng.released_after():
            start = time.perf_counter()
            records = list(batch.reset([0]))
            reset_seconds = time.perf_counter() - start
            while len(times) < steps and sum(times) < seconds:
                action = sample_action(self.env, *records[-1][1:3])
                start = time.perf_counter()
                records = list(batch.step([action], True))
                times.append(time.perf_counter() - start)
                digest.update(pickle.dumps([record[:6] for record in records]))
        return Rollout(len(times), reset_seconds, sorted(times)[len(times) // 2], digest.digest())

    def close(self) -> None:
        close_all([self.env])


def start_if_faster(
    make: Maker, request: Request, name: str, keep: Callable[[ProbeEnv], None]
) -> Workers | None:
    """The workers for all but the first share, if they are faster and run the same task."""
    workers = None
    try:
        keep(probe := ProbeEnv(make, request))
        if not is_all_installed(probe.env):
            return None
        steps, reset_seconds, seconds, digest = probe.rollout(PROBE_STEPS, PROBE_SECONDS)
        processes = min(request.max_processes, int(request.count * seconds / MIN_SHARE_SECONDS))
        whole = request.count * reset_seconds + request.steps * seconds
        if processes < 2 or whole * (1 - 1 / processes) < MIN_GAIN_SECONDS:
            return None
        workers = Workers(make, request, name, shares(request.count, processes)[1:])
        if not workers.patched() and set(workers.ask("rollout", lambda _: (steps,))) == {digest}:
            return workers
    except Exception:
        # A fault of the environment's own comes again in this process, and is reported then.
        pass
    close_all([workers])
    return None
