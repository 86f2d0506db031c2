"""The tasks, their budgets and targets, and who runs them."""

import importlib
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

PEER_SECONDS = 300
PEERS = ["sb3-sac", "sb3-ppo", "sbx-sac", "sbx-tqc", "sbx-crossq", "sbx-ppo"]

# SAC's mean return over 10 seeds at 100k, 300k and 1M steps, on the v4 tasks, from the result
# files of Palenicek et al. (2025).
PUBLISHED_SAC = {
    "Hopper-v5": (1103, 2160, 2787),
    "Walker2d-v5": (690, 2470, 4536),
    "HalfCheetah-v5": (6156, 8593, 11321),
    "Ant-v5": (747, 3532, 5734),
    "Humanoid-v5": (632, 3015, 4826),
}


@dataclass(frozen=True)
class Task:
    name: str
    steps: int
    target: float
    seeds: int = 3
    episodes: int = 20
    is_tuned_on: bool = False
    """Whether `auto` was tuned on it, with other seeds."""


MUJOCO = [Task(name, 300_000, sac[1], is_tuned_on=True) for name, sac in PUBLISHED_SAC.items()]
SUITE = [
    Task("Pendulum-v1", 15_000, -200, 5, 100, is_tuned_on=True),
    Task("MountainCarContinuous-v0", 100_000, 90, 3, 100, is_tuned_on=True),
    Task("LunarLanderContinuous-v3", 100_000, 200),
    Task("BipedalWalker-v3", 300_000, 300),
    Task("dm_control/cheetah-run-v0", 150_000, 700, is_tuned_on=True),
    Task("dm_control/walker-run-v0", 150_000, 650, is_tuned_on=True),
    Task("CartPole-v1", 30_000, 475, 5, 100, is_tuned_on=True),
    Task("Acrobot-v1", 50_000, -100, 5, 100),
    Task("MountainCar-v0", 200_000, -115, 5, 100, is_tuned_on=True),
    Task("LunarLander-v3", 150_000, 200, 5, is_tuned_on=True),
    Task("Taxi-v4", 100_000, 7, 5, is_tuned_on=True),
    Task("MiniGrid-DoorKey-6x6-v0", 300_000, 0.9),
    Task("MinAtar/Breakout-v0", 1_000_000, 30, is_tuned_on=True),
]
BY_NAME = {task.name: task for task in MUJOCO + SUITE}

# Those on which `auto` takes learned embeddings, and which the side `no-sale` runs without them.
EMBEDDED = [
    BY_NAME[name]
    for name in [
        "Walker2d-v5",
        "HalfCheetah-v5",
        "BipedalWalker-v3",
        "dm_control/cheetah-run-v0",
        "dm_control/walker-run-v0",
    ]
]


class Twice(gym.Wrapper[Any, Any, Any, Any]):
    """Holds each action for two frames, as published scores on DeepMind Control do."""

    def step(self, action: Any) -> Any:
        first = obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            return first
        obs, later, terminated, truncated, info = self.env.step(action)
        return obs, float(reward) + float(later), terminated, truncated, info


def for_kestrel(name: str) -> Any:
    """The name itself, or a function where the task needs registering or a wrapper."""
    if name.startswith("dm_control"):
        return lambda: Twice(gym.make(f"shimmy:{name}"))
    if name.startswith("MiniGrid"):
        view = importlib.import_module("minigrid.wrappers").ImgObsWrapper
        return lambda: view(gym.make(name))
    if name.startswith("MinAtar"):
        importlib.import_module("minatar.gym").register_envs()
    return name
