"""Simulators that open only once in a process, or whose instances share one world.

Training and evaluation then take turns, and the native module puts evaluations between training's
episodes.
"""

from __future__ import annotations

import copy
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from logging import Logger
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ._batches import Batch, BatchWrapper, Record, close_all
from ._teams import is_team
from ._tuple_teams import TupleTeam, is_tuple_team
from ._unwrap import layers, unwrapped

MAX_VALUES, MAX_PARTS, PROBE_STEPS = 5000, 200, 3
_LIBRARIES = sys.stdlib_module_names | {"gymnasium", "kestrel_rl", "numpy", "pettingzoo", "torch"}
_GENERATOR = "_np_random"


class TrainingBatch(BatchWrapper):
    """Training's batch. It starts new episodes if an evaluation has stepped its environments."""

    def __init__(self, envs: list[Any], batch: Batch) -> None:
        super().__init__(batch)
        self.envs = envs
        self.sharing_envs: list[Any] = []
        """Other instances, whose closing might end the world that they share with these."""
        self.spare: OwnEvalBatch | None = None
        self._has_started = False
        # While the environments are lent, their own random generators.
        self._generators: list[Any] | None = None

    def lend(self) -> None:
        if self._generators is None:
            self._generators = [getattr(unwrapped(env), _GENERATOR, None) for env in self.envs]

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]:
        for env, generator in zip(self.envs, self._generators or [], strict=False):
            if generator is not None:
                setattr(unwrapped(env), _GENERATOR, generator)
        self._generators = None
        has_started, self._has_started = self._has_started, True
        if self.spare and not has_started:
            try:
                return list(self._batch.reset(seeds))
            except Exception:
                self.spare.fall_back()
                return self.reset(seeds)
        return self._batch.reset(seeds)

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterable[Record]:
        if self._generators is not None:
            return self.reset([None] * self.count)
        return self._batch.step(actions, restarts)

    def restart(self) -> Iterable[Record]:
        return self._batch.restart() if self._generators is None else self.reset([None])

    def close(self) -> None:
        envs, self.envs = [*self.sharing_envs, self._batch], []
        close_all(envs)


class SharedEvalBatch(BatchWrapper):
    """Evaluation's batch, which steps the environments of `training`."""

    def __init__(self, batch: Batch, training: TrainingBatch) -> None:
        super().__init__(batch)
        self._training = training

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]:
        self._training.lend()
        return self._batch.reset(seeds)

    def close(self) -> None:
        pass


class OwnEvalBatch(BatchWrapper):
    """Evaluation's own instance, beside training's one.

    A simulator that opens only once may connect at its first reset. If that of either instance
    fails, this one closes and borrows the other. An error with any other cause then comes again.
    """

    def __init__(self, batch: Batch, borrow: Callable[[], Batch]) -> None:
        super().__init__(batch)
        self._borrow, self._is_settled = borrow, False

    def fall_back(self) -> None:
        self._batch.close()
        self._batch, self._is_settled = self._borrow(), True
        self.infos = self._batch.infos

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]:
        if not self._is_settled:
            self._is_settled = True
            try:
                return list(self._batch.reset(seeds))
            except Exception:
                self.fall_back()
        return self._batch.reset(seeds)


def shares_state(env: Any, other: Any, batch: Batch) -> bool:
    """Whether steps of `other`, which is the `batch`, change state that `env` can reach.

    A reset restores a simulator's state, but not a counter or a log. `env` is only read.
    """
    try:
        [(_, obs, mask)] = batch.reset([0])
        start = _state(env, other)
        for _ in range(PROBE_STEPS):
            record, *_ = batch.step([sample_action(other, obs, mask)], False)
            _, obs, mask, _, *flags, _ = record
            if any(any(own.values()) if isinstance(own, dict) else own for own in flags):
                break
        moved = _state(env, other)
        list(batch.reset([0]))
    except Exception:
        # It comes again when the environment is used, and is reported then.
        return False
    end = _state(env, other)
    return any(end.get(path) == value != moved.get(path, value) for path, value in start.items())


def sample_action(env: Any, obs: Any, mask: Any) -> Any:
    env = TupleTeam(env) if is_tuple_team(env) else env
    if is_team(env):
        return {str(a): _sample(env.action_space(a), obs[a], mask.get(a)) for a in obs}
    return _sample(env.action_space, obs, mask)


def _sample(space: Any, obs: Any, mask: Any) -> Any:
    if mask is None and isinstance(obs, dict):
        mask = obs.get("action_mask")
    space = copy.deepcopy(space)
    space.seed(0)
    return space.sample(None if mask is None else np.asarray(mask, np.int8))


def _state(env: Any, other: Any) -> dict[tuple[Any, ...], object]:
    """The plain values that `env` and its code can reach without `other`, by the way to each."""
    from gymnasium import Space

    state: dict[tuple[Any, ...], object] = {}
    queue: deque[tuple[tuple[Any, ...], Any]] = deque([((), env)])
    seen = {id(layer): layer for layer in [*layers(other), unwrapped(other)]}
    while queue and len(state) + len(seen) < MAX_VALUES:
        path, value = queue.popleft()
        if isinstance(value, int | float | str | np.generic | None):
            state[path] = repr(value)
        elif isinstance(value, np.ndarray):
            state[path] = hash(value.flat[: 1 << 16].tobytes())
        elif id(value) not in seen and not isinstance(value, Space | Logger):
            seen[id(value)] = value
            parts = list(itertools.islice(_parts(value), MAX_PARTS))
            state[path] = len(parts)
            queue.extend(((*path, key), part) for key, part in parts)
    return state


def _parts(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list | tuple | deque):
        yield from enumerate(value)
    elif isinstance(value, CellType):
        yield from _contents(value)
    elif isinstance(value, staticmethod | classmethod):
        yield "function", value.__func__
    elif isinstance(value, FunctionType):
        if _is_own(value.__module__):
            names = (name for name in value.__code__.co_names if name in value.__globals__)
            yield from ((name, value.__globals__[name]) for name in names)
            yield from enumerate(value.__closure__ or ())
    elif isinstance(value, ModuleType | type):
        if _is_own(value.__module__ if isinstance(value, type) else value.__name__):
            yield from ((key, own) for key, own in vars(value).items() if key != "__builtins__")
            yield from enumerate(value.__bases__ if isinstance(value, type) else ())
    else:
        yield "__class__", type(value)
        yield from getattr(value, "__dict__", {}).items()


def _contents(cell: CellType) -> list[tuple[str, Any]]:
    try:
        return [("contents", cell.cell_contents)]
    except ValueError:
        return []


def _is_own(module: str | None) -> bool:
    return str(module).partition(".")[0] not in _LIBRARIES
