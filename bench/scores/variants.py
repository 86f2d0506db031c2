"""Gymnasium's tasks, changed so that no preset applies by itself.

`-x1000` has observations and rewards a thousand times as large, and `-free` a cost of 0.
"""

from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import TransformObservation, TransformReward


def thousandfold(name: str) -> gym.Env[Any, Any]:
    env = gym.make(name, disable_env_checker=True)
    space = gym.spaces.Box(-float("inf"), float("inf"), env.observation_space.shape)
    env = TransformObservation(env, lambda obs: 1000 * obs, space)
    return TransformReward(env, lambda reward: 1000 * float(reward))


class Free(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        return *outcome, info | {"cost": 0.0}


def free(name: str) -> gym.Env[Any, Any]:
    return Free(gym.make(name, disable_env_checker=True))


for task in ["CartPole", "Acrobot", "Pendulum"]:
    gym.register(f"{task}-free", partial(free, f"{task}-v1"))
    gym.register(f"{task}-x1000", partial(thousandfold, f"{task}-v1"))
