"""HER's relabeled rewards, from `compute_reward` as in Gymnasium-Robotics."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from itertools import takewhile
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._unwrap import layers, unwrapped

Array = NDArray[Any]


class NoInfo(dict[Any, Any]):
    """Stands in for an `info`, which replay does not keep, and refuses to be read."""

    def _refuse(self, key: object, *_: object) -> NoReturn:
        raise InputError(
            f"compute_reward or compute_terminated reads info[{key!r}], which her does not keep. "
            "If that term does not depend on the goal, add it in step alone, and her leaves it as "
            "it is. If it does, make what it reads a part of achieved_goal"
        )

    __getitem__ = get = pop = __contains__ = _refuse

    def __bool__(self) -> bool:
        return True


def _scales_rewards(env: Any) -> bool:
    if type(env).__name__ in ("TransformReward", "ClipReward"):
        return not np.allclose(env.func(np.float64(0)) - env.func(np.float64(-1)), 1)
    return type(env).__name__ == "NormalizeReward"


class GoalRule:
    """Gives the rewards and the terminations of pairs of goals."""

    def __init__(self, env: Any) -> None:
        base = unwrapped(env)
        space = getattr(env, "single_observation_space", env.observation_space)["desired_goal"]
        self._shape, self._dtype = space.shape, space.dtype
        # Those of a wrapper come first. A SyncVectorEnv has them in its sub-environments.
        owners = [*layers(env), base]
        owners += [own for first in getattr(base, "envs", [])[:1] for own in layers(first)]
        reward, terminated = (
            next((getattr(own, name) for own in owners if hasattr(own, name)), None)
            for name in ["compute_reward", "compute_terminated"]
        )
        if reward is None:
            raise InputError(
                f"her needs compute_reward(achieved_goal, desired_goal, info), which the "
                f"{type(base).__name__} lacks; add it, and in place of a vector environment pass a "
                "function that makes one environment"
            )
        for own in takewhile(lambda own: not hasattr(own, "compute_reward"), owners):
            if _scales_rewards(own):
                raise InputError(
                    f"{type(own).__name__} scales rewards, and compute_reward does not, so her "
                    "would mix two tasks; set reward_scale in its place, or her to false"
                )
        self._reward = Batched(reward)
        self._terminated = terminated and Batched(terminated)
        goal = np.clip(
            0, getattr(space, "low", getattr(space, "start", 0)), getattr(space, "high", None)
        )
        goal = np.broadcast_to(goal, self._shape).astype(self._dtype)[None]
        self._reward.each(goal, goal)
        try:
            if self._terminated:
                self._terminated.each(goal, goal)
        except NotImplementedError:
            self._terminated = None

    def __call__(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        goals = [own.reshape(-1, *self._shape).astype(self._dtype) for own in (achieved, desired)]
        rewards = self._reward(*goals)
        if not self._terminated:
            return rewards, np.zeros(len(rewards), bool)
        return rewards, self._terminated(*goals) > 0


class Batched:
    """Calls a method once for a whole batch, as long as that gives what it does row by row."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method
        self._takes_batches = True
        self._calls = 0

    def each(self, achieved: Array, desired: Array) -> Array:
        info = NoInfo()
        results = [self._method(*pair, info) for pair in zip(achieved, desired, strict=True)]
        try:
            return np.array(results, np.float64).reshape(len(achieved))
        except (TypeError, ValueError):
            name = self._method.__name__
            raise InputError(f"{name} gave {results[0]!r}; it must be one number") from None

    def __call__(self, achieved: Array, desired: Array) -> Array:
        self._calls += 1
        if self._takes_batches:
            # One that is written for a single goal may fail on a batch in any way.
            with contextlib.suppress(Exception):
                infos = np.full(len(achieved), NoInfo(), object)
                result = np.array(self._method(achieved, desired, infos), np.float64)
                result = result.reshape(len(achieved))
                is_checked = self._calls & (self._calls - 1) == 0
                if not is_checked or np.allclose(result, self.each(achieved, desired)):
                    return result
            self._takes_batches = False
        return self.each(achieved, desired)
