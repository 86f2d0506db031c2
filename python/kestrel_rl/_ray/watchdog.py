"""Ends a worker's process when its environment hangs, so that a new one takes its place."""

from __future__ import annotations

import faulthandler
import functools
import time
from collections.abc import Callable
from typing import Any

# How many times its longest call so far a slow simulator may take.
LEEWAY = 10
_STDERR = 2


class Watchdog:
    """Times each step and reset, since an order may hold any number of them.

    The timer is `faulthandler`'s, which runs even while a simulator holds the interpreter's lock,
    and prints where it hung.
    """

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._longest = 0.0
        # Until a step has ended, nothing says how slow the simulator is.
        self._has_stepped = False
        # Setting the timer starts a thread, so one setting serves the calls that begin within this.
        self._slack = deadline / 10
        self._limit: float | None = None
        self._set_at = 0.0

    def make(self, maker: Callable[[], Any]) -> Any:
        """An environment whose calls are timed."""
        self._watch(time.monotonic())
        env = maker()
        for name in ["reset", "step"]:
            setattr(env, name, self._timed(getattr(env, name), name == "step"))
        return env

    def _timed(self, method: Callable[..., Any], is_step: bool) -> Callable[..., Any]:
        @functools.wraps(method)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            self._watch(start := time.monotonic())
            result = method(*arguments, **keywords)
            self._longest = max(self._longest, time.monotonic() - start)
            self._has_stepped |= is_step
            return result

        return timed

    def _watch(self, now: float) -> None:
        min_limit = self._deadline if self._has_stepped else LEEWAY * self._deadline
        limit = max(min_limit, LEEWAY * self._longest)
        if limit != self._limit or now > self._set_at + self._slack:
            faulthandler.dump_traceback_later(limit + self._slack, exit=True, file=_STDERR)
            self._limit, self._set_at = limit, now

    def rest(self) -> None:
        """Until the next call of an environment."""
        faulthandler.cancel_dump_traceback_later()
        self._limit = None
