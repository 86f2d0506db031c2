"""What a team costs outside its simulator: by its size, and beside Stable-Baselines3."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kestrel_rl as kr
import numpy as np
from gymnasium.spaces import Box, Discrete
from mpe2 import simple_spread_v4
from pettingzoo import ParallelEnv

# Both sides have PPO's usual settings, and so 10 epochs in batches of 64.
STEPS, ROLLOUT = 10_240, 1024


class Crowd(ParallelEnv[int, Any, Any]):
    """Agents that see 18 numbers each, in a simulator that does next to nothing."""

    def __init__(self, agents: int) -> None:
        self.possible_agents = list(range(agents))
        self._obs = dict(enumerate(np.random.default_rng(0).random((agents, 18), np.float32)))

    def observation_space(self, agent: int) -> Box:
        return Box(0, 1, (18,))

    def action_space(self, agent: int) -> Any:
        return Discrete(5)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.agents, self._time = list(self.possible_agents), 0
        return self._obs, {}

    def step(self, actions: dict[int, Any]) -> Any:
        self._time += 1
        self.agents = self.agents if self._time < 25 else []
        flags = (dict.fromkeys(actions, own) for own in [False, not self.agents])
        return self._obs, actions, *flags, {}


def scaling(algorithm: str, agents: int) -> dict[str, float]:
    """Microseconds, and bytes of a checkpoint, for each step of each agent."""
    steps = 2000
    agent = kr.make(algorithm, lambda: Crowd(agents), threads=1)
    start = time.process_time()
    agent.learn(steps)
    with tempfile.TemporaryDirectory() as folder:
        seconds = time.process_time() - start
        agent.save(path := Path(folder, "agent"))
        size = path.stat().st_size
    start = time.process_time()
    agent.learn(2096)
    seconds += time.process_time() - start
    return {"microseconds": 1e6 * seconds / 4096 / agents, "bytes": size / steps / agents}


def outside_the_simulator(learn: Callable[[Any], object]) -> dict[str, float]:
    """The seconds that `learn` takes on simple_spread, without those of its resets and steps."""
    env, inside = simple_spread_v4.parallel_env(), [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            start = time.process_time()
            result = method(*args, **kwargs)
            inside[0] += time.process_time() - start
            return result

        return call

    # On the class, since SuperSuit copies its environment.
    kind = type(env)
    kind.step, kind.reset = timed(step := kind.step), timed(reset := kind.reset)
    start = time.process_time()
    learn(env)
    seconds, kind.step, kind.reset = time.process_time() - start, step, reset
    return {"seconds": seconds - inside[0], "simulator": inside[0]}


def kestrel() -> dict[str, float]:
    settings = {"n_steps": ROLLOUT, "normalize_obs": False, "normalize_reward": False}
    return outside_the_simulator(lambda env: kr.PPO(env, threads=1, **settings).learn(STEPS))


def sb3() -> dict[str, float]:
    import supersuit
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # Imports what its first use would.

    def learn(env: Any) -> None:
        vector = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.agent_indicator_v0(env))
        vector = supersuit.concat_vec_envs_v1(vector, 1, base_class="stable_baselines3")
        PPO("MlpPolicy", vector, n_steps=ROLLOUT).learn(3 * STEPS)

    return outside_the_simulator(learn)
