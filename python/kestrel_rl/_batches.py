"""Batches of Python environments, as the native module steps them.

`reset` and `step` give records. `(row, obs, mask)` starts an episode, and
`(row, obs, mask, reward, terminated, truncated, info)` is a transition, whose `obs` is the true
successor. The reader copies each record before it asks for the next.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._errors import InputError, KestrelWarning
from ._spaces import describe

Record: TypeAlias = tuple[Any, ...]
Info: TypeAlias = dict[str, Any]


class Batch(Protocol):
    count: int
    spaces: str
    infos: list[Info]
    """What each environment's latest step gave."""

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]: ...

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterable[Record]:
        """Unless it `restarts`, an environment whose episode ends may be left so."""

    def close(self) -> None: ...


class Serial:
    """Single environments, stepped one after another."""

    def __init__(self, envs: Sequence[Any]) -> None:
        self._envs = envs
        self._masks = [_mask_method(env) for env in envs]
        self.count = len(envs)
        self.infos: list[Info] = [{} for _ in envs]
        self.spaces = same_spaces(describe(env.observation_space, env.action_space) for env in envs)

    def reset(self, seeds: Sequence[int | None]) -> Iterator[Record]:
        return (self._start(row, seed) for row, seed in enumerate(seeds))

    def _start(self, row: int, seed: int | None) -> Record:
        result = self._envs[row].reset() if seed is None else self._envs[row].reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise InputError("the environment's reset must return (obs, info), as Gymnasium's do")
        obs, info = result
        method = self._masks[row]
        return row, obs, method() if method else _copied(info).get("action_mask")

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        for row, action in enumerate(actions):
            result = self._envs[row].step(action)
            if not (isinstance(result, tuple | list) and len(result) == 5):
                raise InputError(
                    "the environment's step must return (obs, reward, terminated, truncated, "
                    "info), as Gymnasium's do"
                )
            obs, reward, terminated, truncated, info = result
            try:
                terminated, truncated = bool(terminated), bool(truncated)
            except ValueError:
                flags = f"{terminated!r} and {truncated!r}"
                raise InputError(
                    f"terminated and truncated are {flags}; give one bool each"
                ) from None
            self.infos[row] = info = _copied(info)
            method = self._masks[row]
            # Nothing is chosen in a terminal state, so it need not have a mask.
            mask = None if terminated else method() if method else info.get("action_mask")
            yield row, obs, mask, reward, terminated, truncated, info
            if restarts and (terminated or truncated):
                yield self._start(row, None)

    def close(self) -> None:
        close_all(self._envs)


class Vector:
    """A Gymnasium vector environment, in any of its three autoreset modes."""

    def __init__(self, env: Any) -> None:
        from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

        self._env = env
        self.count: int = env.num_envs
        self.infos: list[Info] = [{} for _ in range(self.count)]
        self.spaces = describe(env.single_observation_space, env.single_action_space)
        self._ended = np.zeros(self.count, bool)
        self._costs_are_floats: set[bool] = set()
        base = env.unwrapped
        # Some versions share one `metadata` between all vector environments of a class.
        mode = getattr(base, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode: str | None = getattr(mode, "value", mode)
        self._has_members = isinstance(base, SyncVectorEnv | AsyncVectorEnv)
        self._masks = _mask_method(env) or _mask_method(base)
        if not self._masks and self._has_members and all(base.call("has_wrapper_attr", _MASKS)):
            self._masks = lambda: base.call(_MASKS)

    def reset(self, seeds: Sequence[int | None]) -> Iterator[Record]:
        self._ended[:] = False
        obs, info = self._env.reset(seed=list(seeds) if self._has_members else seeds[0])
        return self._starts(range(self.count), obs, info)

    def _starts(self, rows: Iterable[int], obs: Any, info: Info) -> Iterator[Record]:
        seen = self._split(obs, info)
        return ((row, *seen[row]) for row in rows)

    def _split(self, obs: Any, info: Info) -> list[tuple[Any, Any]]:
        """Each environment's observation and mask."""
        from gymnasium.vector.utils import iterate

        rows = range(self.count)
        masks = self._masks() if self._masks else [_row(info, i).get("action_mask") for i in rows]
        return list(zip(iterate(self._env.observation_space, obs), masks, strict=True))

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        obs, rewards, terminated, truncated, info = self._env.step(self._joined(actions))
        self._watch_costs(info)
        ended = np.logical_or(terminated, truncated)
        if self._mode is None and ended.any():
            self._mode = (
                "SameStep" if _row(info, int(ended.argmax())).keys() & _FINAL_OBS else "NextStep"
            )
        for row, (own, mask) in enumerate(self._split(obs, info)):
            start, own_info = (row, own, mask), _row(info, row)
            if self._ended[row]:
                yield start
                continue
            is_replaced = ended[row] and self._mode == "SameStep"
            if is_replaced:
                own, own_info = _final(own_info)
                mask = own_info.get("action_mask")
            self.infos[row] = own_info
            mask = None if terminated[row] else mask
            yield row, own, mask, rewards[row], terminated[row], truncated[row], own_info
            if is_replaced:
                yield start
        if self._mode == "NextStep":
            self._ended = ended & ~self._ended
        elif self._mode == "Disabled" and ended.any():
            obs, info = self._env.reset(options={"reset_mask": ended.copy()})
            yield from self._starts(np.flatnonzero(ended).tolist(), obs, info)

    def _watch_costs(self, info: Any) -> None:
        costs = info.get("cost") if isinstance(info, dict) else None
        if isinstance(costs, np.ndarray) and len(self._costs_are_floats) < 2:
            self._costs_are_floats.add(costs.dtype.kind == "f")
            if len(self._costs_are_floats) == 2:
                text = (
                    'info["cost"] is at times an integer, and Gymnasium then cuts the fractions '
                    "off the other environments' costs; always give a float, such as 0.0"
                )
                warnings.warn(text, KestrelWarning, stacklevel=1)

    def _joined(self, actions: Sequence[Any]) -> Any:
        from gymnasium.vector.utils import concatenate, create_empty_array

        space = self._env.single_action_space
        empty: Any = create_empty_array(space, self.count)
        return concatenate(space, actions, empty)

    def close(self) -> None:
        self._env.close()


_MASKS = "action_masks"
_FINAL_OBS = {"final_obs", "final_observation"}


def _mask_method(env: Any) -> Callable[[], Any] | None:
    with contextlib.suppress(AttributeError):
        owner, found = env, getattr(env, _MASKS, None)
        while found is None:
            owner = owner.env
            found = getattr(owner, _MASKS, None)
        return found if callable(found) else lambda: getattr(owner, _MASKS)
    return None


def _copied(info: object) -> Info:
    if isinstance(info, dict | Mapping):
        return dict(info)
    if info is None:
        return {}
    raise InputError(f"the environment's info is a {type(info).__name__}; it must be a dict")


def _row(infos: Info | list[Info], row: int) -> Info:
    """One environment's part of a vector environment's info."""
    if isinstance(infos, list):
        return dict(infos[row])
    own = {}
    for key, values in infos.items():
        is_flag = isinstance(key, str) and key.startswith("_") and key[1:] in infos
        if is_flag or (f"_{key}" in infos and not infos[f"_{key}"][row]):
            continue
        if isinstance(values, dict):
            own[key] = _row(values, row)
        else:
            is_each = isinstance(values, list | tuple) or np.ndim(values) > 0
            own[key] = values[row] if is_each and row < len(values) else values
    return own


def _final(info: Info) -> tuple[Any, Info]:
    for key in info.keys() & _FINAL_OBS:
        return info[key], info.get("final_info") or {}
    raise InputError(
        "the vector environment resets in the same step, but its info has no final_obs; add it, "
        'or correct metadata["autoreset_mode"]'
    )


def same_spaces(described: Iterable[str]) -> str:
    first, *others = described
    if any(other != first for other in others):
        raise InputError("the environments of one batch have different spaces; make them alike")
    return first


def close_all(envs: Iterable[Any]) -> None:
    with contextlib.ExitStack() as stack:
        for env in envs:
            stack.callback(getattr(env, "close", lambda: None))
