"""An environment that the user made, and may go on using beside the agent."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ._batches import Batch, Record

_last_user: weakref.WeakValueDictionary[int, Borrowed] = weakref.WeakValueDictionary()


class Borrowed:
    """Starts new episodes if somebody else has moved the environment, and never closes it."""

    def __init__(self, env: Any, batch: Batch) -> None:
        self._env, self._batch = env, batch
        self._id = id(core(env))
        self._left_as: list[Any] | None = None
        self.count, self.spaces, self.infos = batch.count, batch.spaces, batch.infos

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]:
        _last_user[self._id] = self
        return self._batch.reset(seeds)

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterable[Record]:
        if _last_user.get(self._id) is not self:
            return self.reset([None] * self.count)
        return self._batch.step(actions, restarts)

    def put_down(self) -> None:
        self._left_as = _fingerprint(self._env)

    def pick_up(self) -> None:
        if self._left_as != _fingerprint(self._env):
            _last_user.pop(self._id, None)

    def close(self) -> None:
        pass


def core(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _fingerprint(env: Any) -> list[Any]:
    """The plain attributes of an environment and its wrappers, which a step nearly always moves."""
    marks: list[Any] = []
    for layer in _layers(env):
        for value in getattr(layer, "__dict__", {}).values():
            if isinstance(value, np.random.Generator):
                marks.append(repr(value.bit_generator.state))
            elif isinstance(value, np.ndarray):
                marks.append(hash(value.tobytes()) if value.nbytes < 1 << 20 else id(value))
            elif isinstance(value, int | float | np.generic):
                marks.append(repr(value))
            else:
                marks.append((id(value), len(value) if isinstance(value, list | dict) else 0))
    return marks


def _layers(env: Any) -> Iterable[Any]:
    while env is not core(env) and hasattr(env, "env"):
        yield env
        env = env.env
    yield env
