"""The global random generators: Python's, NumPy's, and PyTorch's if it has been imported.

Each environment has a stream of its own in them, which its seeded reset starts. So one that draws
from them repeats under a seed, whatever an evaluation or a callback draws meanwhile. A state takes
microseconds to swap, so a stream stays in place until another is needed, or `release` puts the
user's back.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _native, _numpy_rng
from ._request import Request

# After this many steps, a batch's environments share one stream of each generator that none of them
# has drawn from, which spares them the swaps.
PROBE_STEPS = 100


@dataclass(eq=False)
class _Stream:
    seed: int = 0
    states: dict[_Generator, Any] = field(default_factory=dict)
    drawn_from: set[_Generator] = field(default_factory=set)


_USERS = _Stream()


@dataclass(eq=False)
class _Generator:
    take_state: Callable[[], Any]
    """It may leave the generator in any state."""
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]
    mark: Callable[[Any], object]
    """What tells one state from another."""
    holder: _Stream = _USERS

    def hand_to(self, stream: _Stream) -> None:
        holder = self.holder
        if holder is stream:
            return
        state = self.take_state()
        if holder is not _USERS and self.mark(state) != self.mark(holder.states[self]):
            holder.drawn_from.add(self)
        holder.states[self] = state
        if self not in stream.states:
            self.seed(stream.seed)
            stream.states[self] = self.take_state()
        self.set_state(stream.states[self])
        self.holder = stream


_generators = {
    "random": _Generator(
        random.getstate, random.setstate, random.seed, lambda state: (state[1][0], state[1][-1])
    ),
    "numpy": _Generator(
        _numpy_rng.take, _numpy_rng.put, lambda seed: np.random.seed(seed), lambda state: state
    ),
}
_current = _USERS
_lock = threading.RLock()


def _all() -> list[_Generator]:
    torch: Any = sys.modules.get("torch")
    if "torch" not in _generators and hasattr(torch, "default_generator"):
        own = torch.default_generator
        _generators["torch"] = _Generator(
            own.get_state, own.set_state, own.manual_seed, lambda state: state.numpy().tobytes()
        )
    return list(_generators.values())


def _switch(stream: _Stream, common: _Stream, shared: set[_Generator]) -> None:
    """Hands the `shared` generators to `common`, and the others to `stream`."""
    global _current
    # Free actors run side by side, and repeat no run anyway.
    if not _native.is_actor_thread():
        with _lock:
            for generator in _all():
                generator.hand_to(common if generator in shared else stream)
            _current = stream


def release() -> None:
    """Puts the user's streams back, before any code of theirs runs that is no environment's."""
    if _current is not _USERS:
        _switch(_USERS, _USERS, set())


@contextlib.contextmanager
def released_after() -> Iterator[None]:
    try:
        yield
    finally:
        release()


@contextlib.contextmanager
def seeded(*entropy: int) -> Iterator[None]:
    """A temporary stream, as for making an environment."""
    stream = _Stream(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
    with released_after():
        _switch(stream, stream, set())
        yield


class Streams:
    """Those of a batch's environments. They do nothing unless they are `needed`."""

    def __init__(self, count: int, needed: bool = True, may_share: bool = True) -> None:
        self._rows = [_Stream(row) for row in range(count)] if needed else []
        self._shared: set[_Generator] = set()
        self._drawn_from: set[_Generator] = set()
        self._probe_steps_left = PROBE_STEPS * count if count > 1 and needed and may_share else 0
        self._is_one = count == 1 or not needed

    @classmethod
    def of(cls, count: int, request: Request) -> Streams:
        """An installed environment's stay apart, so that automatic workers change no result."""
        return cls(count, not request.is_standard, not request.is_installed)

    def enter(self, row: int) -> None:
        """Puts an environment's streams in place."""
        if self._rows:
            if self._probe_steps_left:
                self._count_step()
            stream = self._rows[0 if self._is_one else row]
            if stream is not _current:
                _switch(stream, self._rows[0], self._shared)

    def enter_batch(self) -> bool:
        """Prepares for a step of all, and returns whether each must still `enter`."""
        if self._is_one and self._rows and self._rows[0] is not _current:
            self.enter(0)
        return not self._is_one

    def seed(self, row: int, seed: int | None) -> None:
        """The same, and with a `seed` starts them anew."""
        if self._rows and seed is not None:
            release()
            self._drawn_from |= self._rows[row].drawn_from
            self._rows[row] = _Stream(seed)
        self.enter(row)

    def _count_step(self) -> None:
        self._probe_steps_left -= 1
        if not self._probe_steps_left:
            release()
            drawn_from = self._drawn_from.union(*(row.drawn_from for row in self._rows))
            self._shared, self._is_one = set(_all()) - drawn_from, not drawn_from


@dataclass
class Seeder:
    """Seeds the generators of the process that unpickles it, and arrives there as None."""

    seed: int

    def __reduce__(self) -> tuple[Callable[[int], None], tuple[int]]:
        return _seed_process, (self.seed,)


def _seed_process(seed: int) -> None:
    for generator in _all():
        generator.seed(seed)


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
