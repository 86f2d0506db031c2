"""Batches of Python environments, as the native module steps them.

`reset` and `step` give records. `(row, obs, mask)` starts an episode, and
`(row, obs, mask, reward, terminated, truncated, info)` is a transition, whose `obs` is the true
successor. The reader copies each record before it asks for the next.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Protocol, TypeAlias

from . import _atari
from ._errors import InputError
from ._global_rng import Streams
from ._request import Request
from ._spaces import OLD_GYM, describe
from ._unwrap import layers, unwrapped

Record: TypeAlias = tuple[Any, ...]
Info: TypeAlias = dict[str, Any]

MASKS = "action_masks"
_BAD_STEP = (
    f"the environment's step must return (obs, reward, terminated, truncated, info). {OLD_GYM}"
)


class Batch(Protocol):
    envs: list[Any]
    """Each environment, or the one vector of them."""
    count: int
    spaces: str
    infos: list[Info]
    """What each environment's latest step gave."""
    time_limit: int | None
    """The most steps of an episode, if the environments declare that."""

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]: ...

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterable[Record]:
        """Unless it `restarts`, an environment whose episode ends may be left so."""

    def restart(self) -> Iterable[Record]:
        """Starts the episode that a batch of one was left without."""

    def close(self) -> None: ...


class InfoMasks:
    """Reads `info["action_mask"]` unless that is turned off, and says so as training begins."""

    def __init__(self, request: Request) -> None:
        self._is_on = request.info_action_mask
        self._should_warn = request.is_training and request.first == 0

    def read(self, info: Mapping[str, Any]) -> Any:
        mask = info.get("action_mask") if self._is_on else None
        if mask is not None and self._should_warn:
            self._should_warn = False
            logging.getLogger("kestrel_rl").warning(
                'info["action_mask"] is taken as the action mask; if it is none, set '
                "info_action_mask to false"
            )
        return mask


class BatchWrapper:
    """Passes everything on to another batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self.envs = batch, batch.envs
        self.count, self.spaces, self.infos = batch.count, batch.spaces, batch.infos
        self.time_limit = batch.time_limit

    def reset(self, seeds: Sequence[int | None]) -> Iterable[Record]:
        return self._batch.reset(seeds)

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterable[Record]:
        return self._batch.step(actions, restarts)

    def restart(self) -> Iterable[Record]:
        return self._batch.restart()

    def close(self) -> None:
        self._batch.close()


class SerialBatch:
    """The base of batches whose environments are stepped one after another."""

    def __init__(self, envs: list[Any], request: Request) -> None:
        self.envs, self.count = envs, len(envs)
        self.infos: list[Info] = [{} for _ in envs]
        self.time_limit = time_limit(envs[0])
        self._info_masks = InfoMasks(request)
        self._streams = Streams.of(len(envs), request)

    def reset(self, seeds: Sequence[int | None]) -> Iterator[Record]:
        return (self._start(row, seed) for row, seed in enumerate(seeds))

    def restart(self) -> Iterator[Record]:
        yield self._start(0, None)

    def _start(self, row: int, seed: int | None) -> Record:
        raise NotImplementedError

    def close(self) -> None:
        close_all(self.envs)


class SingleAgentBatch(SerialBatch):
    """Gymnasium's environments."""

    def __init__(self, envs: list[Any], request: Request) -> None:
        super().__init__(envs, request)
        self._masks = [mask_method(env) for env in envs]
        self.spaces = same_spaces(describe(env.observation_space, env.action_space) for env in envs)

    def _start(self, row: int, seed: int | None) -> Record:
        self._streams.seed(row, seed)
        result = reset(self.envs[row], seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise InputError(f"the environment's reset must return (obs, info). {OLD_GYM}")
        obs, info = result
        method = self._masks[row]
        return row, obs, method() if method else self._info_masks.read(_copied(info))

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        are_apart = self._streams.enter_batch()
        for row, action in enumerate(actions):
            if are_apart:
                self._streams.enter(row)
            try:
                result = self.envs[row].step(action)
            except ValueError as error:
                # A wrapper, such as the time limit, has taken the old four values apart.
                if "(expected 5, got 4)" not in str(error):
                    raise
                raise InputError(_BAD_STEP) from error
            if not (isinstance(result, tuple | list) and len(result) == 5):
                raise InputError(_BAD_STEP)
            obs, reward, terminated, truncated, info = result
            if terminated is not False or truncated is not False:
                terminated, truncated = flag(terminated, "terminated"), flag(truncated, "truncated")
            self.infos[row] = info = _copied(info)
            method = self._masks[row]
            # Nothing is chosen in a terminal state, so it need not have a mask.
            mask = None if terminated else method() if method else info.get("action_mask")
            if mask is not None and not method:
                mask = self._info_masks.read(info)
            yield row, obs, mask, reward, terminated, truncated, info
            if restarts and (terminated or truncated):
                yield self._start(row, None)


def flag(given: Any, name: str) -> bool:
    """A count may stand for a bool. Any other number is likely to be a misplaced reward."""
    try:
        if not given:
            return False
        if not isinstance(given, Real) or (float(given) > 0 and float(given).is_integer()):
            return True
    except ValueError:
        pass
    raise InputError(
        f"{name} is {given!r}; give one bool, in the order obs, reward, terminated, truncated, info"
    )


def reset(env: Any, seed: int | Sequence[int | None] | None) -> Any:
    try:
        return env.reset() if seed is None else env.reset(seed=seed)
    except TypeError as error:
        for name in ["seed", "options"]:
            if f"reset() got an unexpected keyword argument {name!r}" in str(error):
                raise InputError(f"the environment's reset takes no {name}. {OLD_GYM}") from error
        raise


def time_limit(env: Any) -> int | None:
    """That of Gymnasium's `TimeLimit`, of PettingZoo's `max_cycles`, or of an Atari game."""
    base = unwrapped(env)
    # Not by way of __dict__, which once made slows every later use of an attribute.
    limits = [getattr(layer, "_max_episode_steps", None) for layer in layers(env)]
    limits += [getattr(base, "max_cycles", None), _atari.MAX_STEPS if _atari.is_ale(base) else None]
    return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def mask_method(env: Any) -> Callable[[], Any] | None:
    with contextlib.suppress(AttributeError):
        owner, found = env, getattr(env, MASKS, None)
        while found is None:
            owner = owner.env
            found = getattr(owner, MASKS, None)
        return found if callable(found) else lambda: getattr(owner, MASKS)
    return None


def _copied(info: object) -> Info:
    if isinstance(info, dict | Mapping):
        return dict(info)
    if info is None:
        return {}
    raise InputError(f"the environment's info is a {type(info).__name__}; it must be a dict")


def same_spaces(described: Iterable[str]) -> str:
    first, *others = described
    if any(other != first for other in others):
        raise InputError("the environments of one batch have different spaces; make them alike")
    return first


def close_all(envs: Iterable[Any]) -> None:
    with contextlib.ExitStack() as stack:
        for env in envs:
            stack.callback(getattr(env, "close", lambda: None))
