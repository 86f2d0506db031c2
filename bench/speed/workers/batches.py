"""`python batches.py SCALE` times the ways to step a batch, and prints a JSON line for each.

An agent takes random actions and makes no update, so the rest of its time is next to nothing.
"""

import json
import os
import sys
import time
import warnings
from typing import Any

import envpool
import gymnasium as gym
import kestrel_rl as kr
import numpy as np

CORES = len(os.sched_getaffinity(0))


class Busy(gym.Env[Any, Any]):
    observation_space, action_space = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(2)

    def __init__(self, seconds: float) -> None:
        self.seconds, self.obs = seconds, np.zeros(4, np.float32)

    def reset(self, **_: Any) -> Any:
        return self.obs, {}

    def step(self, action: Any) -> Any:
        end = time.perf_counter() + self.seconds
        while time.perf_counter() < end:
            pass
        return self.obs, 0.0, False, False, {}


def measure(name: str, way: str, env: Any, steps: int, **settings: Any) -> None:
    steps = round(steps * float(sys.argv[1]))
    algorithm = "sac" if name.startswith("Hopper") else "dqn"
    idle = {"preset": None, "learning_starts": 10**9, "buffer_size": 1000, "steps": 10**6}
    with kr.make(algorithm, env, **idle, **settings) as agent:
        agent.learn(64)
        start = time.perf_counter()
        agent.learn(steps)
        micros = (time.perf_counter() - start) / steps * 1e6
    print(json.dumps({"env": name, "way": way, "micros": micros}))


def main() -> None:
    warnings.simplefilter("ignore")
    for workers in (0, 1):
        measure(
            "1 that does nothing", f"workers={workers}", lambda: Busy(0), 100_000, workers=workers
        )
    for workers in (0, CORES):
        way = f"workers={workers}"
        measure("8 of 20 microseconds", way, lambda: Busy(20e-6), 80_000, n_envs=8, workers=workers)
    for name, pooled, steps in [
        ("Hopper-v5", "Hopper-v5", 16_000),
        ("ALE/Pong-v5", "Pong-v5", 2400),
    ]:
        for workers in (0, None):
            measure(
                name,
                f"workers={'auto' if workers is None else 0}",
                name,
                steps,
                n_envs=8,
                workers=workers,
            )
        measure(name, "EnvPool", envpool.make_gymnasium(pooled, num_envs=8), steps)
    measure(
        name, "ale-py's vector environment", gym.make_vec(name, 8, reward_clipping=False), steps
    )


if __name__ == "__main__":
    main()
