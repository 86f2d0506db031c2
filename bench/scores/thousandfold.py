"""Gymnasium's tasks with observations and rewards a thousand times as large. No preset applies."""

from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import TransformObservation, TransformReward


def thousandfold(name: str) -> gym.Env[Any, Any]:
    env = gym.make(name, disable_env_checker=True)
    space = gym.spaces.Box(-float("inf"), float("inf"), env.observation_space.shape)
    env = TransformObservation(env, lambda obs: 1000 * obs, space)
    return TransformReward(env, lambda reward: 1000 * float(reward))


for task in ["CartPole", "Acrobot", "Pendulum"]:
    gym.register(f"{task}-x1000", partial(thousandfold, f"{task}-v1"))
