"""`auto` on tasks that are stated as goals."""

import time
from typing import NamedTuple

import kestrel_rl as kr


class Task(NamedTuple):
    env: str
    steps: int
    seeds: int
    her: bool = True
    episodes: int = 20


TASKS = {
    "BitFlip": Task("BitFlip-v0", 100_000, 5, episodes=100),
    "BitFlip without her": Task("BitFlip-v0", 100_000, 5, her=False, episodes=100),
    "FetchReach": Task("gymnasium_robotics:FetchReach-v4", 20_000, 3),
    "parking": Task("highway_env:parking-v0", 100_000, 3),
    "PointMaze": Task("gymnasium_robotics:PointMaze_UMaze-v3", 100_000, 3),
    "FetchPush": Task("gymnasium_robotics:FetchPush-v4", 1_000_000, 1),
}


def train(name: str, seed: int) -> dict[str, float]:
    task, start = TASKS[name], time.process_time()
    agent = kr.Auto(task.env, seed=seed, threads=1, **({} if task.her else {"her": False}))
    assert agent.config["her"] == task.her
    agent.learn(task.steps)
    seconds, scores = time.process_time() - start, agent.evaluate(task.episodes)
    return {"success_rate": scores.success_rate or 0.0, "return": scores.mean, "seconds": seconds}
