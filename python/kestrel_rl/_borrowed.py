"""An environment that the user made, and may go on using beside the agent."""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from collections.abc import Iterable, Sequence
from logging import Logger
from types import ModuleType
from typing import Any

import numpy as np

from ._batches import Batch, BatchWrapper, Record
from ._unwrap import unwrapped

MAX_MARKS, MAX_PARTS = 3000, 100

_last_user: weakref.WeakValueDictionary[int, Borrowed] = weakref.WeakValueDictionary()


class Borrowed(BatchWrapper):
    """Starts new episodes if somebody else has stepped the environment, and never closes it."""

    def __init__(self, env: Any, batch: Batch) -> None:
        super().__init__(batch)
        self._env, self.envs = env, [env]
        self._id = id(unwrapped(env))
        self._left_as: list[Any] | None = None

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]:
        _last_user[self._id] = self
        return self._batch.reset(seeds)

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterable[Record]:
        if _last_user.get(self._id) is not self:
            return self.reset([None] * self.count)
        return self._batch.step(actions, restarts)

    def restart(self) -> Iterable[Record]:
        if _last_user.get(self._id) is not self:
            return self.reset([None] * self.count)
        return self._batch.restart()

    def remember_state(self) -> None:
        self._left_as = _fingerprint(self._env)

    def check_state(self) -> None:
        if self._left_as != _fingerprint(self._env):
            _last_user.pop(self._id, None)

    def close(self) -> None:
        pass


def _fingerprint(env: Any) -> list[Any]:
    """The first attributes of an environment and its wrappers. A step nearly always changes one."""
    marks: list[Any] = []
    queue, seen = deque([env]), set()
    while queue and len(marks) < MAX_MARKS:
        value = queue.popleft()
        if isinstance(value, int | float | str | np.generic | None):
            marks.append(repr(value))
        elif isinstance(value, np.ndarray):
            marks.append(hash(value.tobytes()) if value.nbytes < 1 << 20 else id(value))
        elif isinstance(value, np.random.Generator):
            marks.append(repr(value.bit_generator.state))
        elif id(value) not in seen and not isinstance(value, type | ModuleType | Logger):
            seen.add(id(value))
            parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            items = value if isinstance(value, list | tuple | deque) else parts.values()
            marks.append(len(items))
            queue.extend(itertools.islice(items, MAX_PARTS))
    return marks
