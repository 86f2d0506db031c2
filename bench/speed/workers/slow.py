"""Registers `SlowPendulum-v0`, whose step takes about as long as an update."""

import time
from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control import PendulumEnv


class SlowPendulum(PendulumEnv):
    def step(self, u: Any) -> Any:
        end = time.perf_counter() + 0.5e-3
        while time.perf_counter() < end:
            pass
        return super().step(u)


gym.register("SlowPendulum-v0", SlowPendulum, max_episode_steps=200)
