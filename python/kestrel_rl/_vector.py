"""A Gymnasium vector environment, as a batch."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _atari, _envpool
from ._batches import MASKS, Info, InfoMasks, Record, flag, mask_method, reset, time_limit
from ._errors import InputError, WorkerError, describe_exit
from ._global_rng import Seeder, Streams
from ._request import Request
from ._spaces import describe
from ._vec_env import VecEnvAdapter

_FINAL_OBS = {"final_obs", "final_observation"}
# On the environment itself, since another batch may be made of it.
_IN_CALL = "_kestrel_is_midway"
# What Gymnasium's normalizing wrappers have, and the refusal while it is true.
UPDATES = "update_running_mean"
RUNNING_STATISTICS = (
    "the statistics of NormalizeObservation or NormalizeReward are not saved, so scores and the "
    "policy would be wrong; leave it out, with any clipping of its output, since Kestrel "
    "normalizes by itself. For fixed statistics, set its update_running_mean to False"
)


class Vector:
    """It may be in any of the three autoreset modes."""

    def __init__(self, env: Any, request: Request) -> None:
        from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
        from gymnasium.vector.utils import batch_space

        _atari.require_raw_scores(env)
        pool = _envpool.config_of(env.unwrapped)
        _envpool.require_whole_steps(pool)
        # EnvPool is seeded when it is made, and its observation_space is that of one environment.
        self._takes_seeds = not pool
        self._batch_space = (
            batch_space(env.single_observation_space, env.num_envs)
            if pool
            else env.observation_space
        )
        self._env, self.envs = env, [env]
        self.count: int = env.num_envs
        self.infos: list[Info] = [{} for _ in range(self.count)]
        self.spaces = describe(env.single_observation_space, env.single_action_space)
        self._ended = np.zeros(self.count, bool)
        self._info_masks, self._streams = InfoMasks(request), Streams(1)
        self._base = base = env.unwrapped
        self._is_async = isinstance(base, AsyncVectorEnv)
        # These send a request and then wait, and cannot continue if that is broken off.
        self._waits = self._is_async or (hasattr(base, "send") and hasattr(base, "recv"))
        declared = getattr(getattr(base, "spec", None), "max_episode_steps", None)
        self.time_limit = time_limit(base.envs[0] if isinstance(base, SyncVectorEnv) else env)
        self.time_limit = self.time_limit or declared or pool.get("max_episode_steps")
        # Some versions share one `metadata` between all vector environments of a class.
        mode = getattr(base, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode: str | None = getattr(mode, "value", mode)
        self._has_sub_envs = isinstance(base, SyncVectorEnv | AsyncVectorEnv)
        self._masks = mask_method(env) or mask_method(base)
        if self._has_sub_envs:
            with self._calling():
                if not self._masks and all(base.call("has_wrapper_attr", MASKS)):
                    self._masks = self._sub_env_masks
        if self._has_sub_envs or isinstance(base, VecEnvAdapter):
            with self._calling():
                # Where only some have the wrapper, a vector cannot ask them more.
                each = base.call("has_wrapper_attr", UPDATES)
                is_running = any(each) and (not all(each) or any(base.get_attr(UPDATES)))
            if is_running:
                raise InputError(RUNNING_STATISTICS)

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        """Around a call that may wait for threads or processes. It names one that has died."""
        if getattr(self._base, _IN_CALL, False):
            raise InputError(
                "the vector environment was interrupted in the middle of a call, and cannot "
                "continue; save the agent, and give kr.load a new environment"
            )
        setattr(self._base, _IN_CALL, self._waits)
        try:
            yield
        except (EOFError, OSError):
            workers = (
                zip(self._base.processes, self._base.parent_pipes, strict=True)
                if self._is_async
                else ()
            )
            # Gymnasium drops the pipe of a worker whose exception it passes on.
            running = {index: own for index, (own, pipe) in enumerate(workers) if pipe is not None}
            if running:
                from multiprocessing.connection import wait

                ended = wait([process.sentinel for process in running.values()], 1)
                for index, process in running.items():
                    if process.sentinel in ended:
                        process.join()
                        how = describe_exit(process.exitcode)
                        raise WorkerError(f"worker {index} of the AsyncVectorEnv {how}") from None
            raise
        setattr(self._base, _IN_CALL, False)

    def _sub_env_masks(self) -> Any:
        with self._calling():
            return self._base.call(MASKS)

    def reset(self, seeds: Sequence[int | None]) -> Iterator[Record]:
        self._ended[:] = False
        self._streams.seed(0, seeds[0])
        with self._calling():
            if self._is_async and seeds[0] is not None:
                self._base.set_attr("_kestrel_seeder", [Seeder(seed or 0) for seed in seeds])
            seed = list(seeds) if self._has_sub_envs else seeds[0]
            obs, info = reset(self._env, seed if self._takes_seeds else None)
        return self._starts(range(self.count), obs, info)

    def restart(self) -> Iterable[Record]:
        """It resets itself."""
        return ()

    def _starts(self, rows: Iterable[int], obs: Any, info: Info) -> Iterator[Record]:
        seen = self._split(obs, info)
        return ((row, *seen[row]) for row in rows)

    def _split(self, obs: Any, info: Info) -> list[tuple[Any, Any]]:
        """Each environment's observation and mask."""
        from gymnasium.vector.utils import iterate

        masks: Iterable[Any] = [None] * self.count
        if self._masks:
            masks = self._masks()
        elif isinstance(info, list) or "action_mask" in info:
            masks = [self._info_masks.read(_row(info, row)) for row in range(self.count)]
        return list(zip(iterate(self._batch_space, obs), masks, strict=True))

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        obs, rewards, terminated, truncated, info = self._step(self._joined(actions))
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
                mask = self._info_masks.read(own_info)
            self.infos[row] = own_info
            flags = flag(terminated[row], "terminated"), flag(truncated[row], "truncated")
            yield row, own, None if flags[0] else mask, rewards[row], *flags, own_info
            if is_replaced:
                yield start
        if self._mode == "NextStep":
            self._ended = ended & ~self._ended
        elif self._mode == "Disabled" and ended.any():
            with self._calling():
                obs, info = self._env.reset(options={"reset_mask": ended.copy()})
            yield from self._starts(np.flatnonzero(ended).tolist(), obs, info)

    def _step(self, actions: Any) -> Any:
        self._streams.enter(0)
        if not self._has_sub_envs:
            with self._calling():
                return self._env.step(actions)
        # Gymnasium casts all sub-environments' costs to the first one's type, even an integer.
        add_info = self._base._add_info
        self._base._add_info = lambda infos, own, row: add_info(infos, _with_float_cost(own), row)
        try:
            with self._calling():
                return self._env.step(actions)
        finally:
            del self._base._add_info

    def _joined(self, actions: Sequence[Any]) -> Any:
        from gymnasium.vector.utils import concatenate, create_empty_array

        space = self._env.single_action_space
        empty: Any = create_empty_array(space, self.count)
        return concatenate(space, actions, empty)

    def close(self) -> None:
        # A worker that has died or hangs never answers a request to close.
        if self._is_async and getattr(self._base, _IN_CALL, False):
            for process in self._base.processes:
                process.kill()
                process.join()
            self._base.closed = True
        self._env.close()


def _with_float_cost(info: Info) -> Info:
    cost = info.get("cost")
    return info | {"cost": float(cost)} if isinstance(cost, numbers.Integral | np.bool_) else info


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
