"""What Stable-Baselines3 and SBX share: environments, timing and evaluation.

A worker takes one argument, a workload as JSON with the fields that `side_python.py` adds,
and prints one JSON line.
"""

import gc
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import torch
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

EVAL_SEED_OFFSET = 10_000


class TimedEnv(gym.Wrapper):  # type: ignore[misc,type-arg,unused-ignore]
    """Adds up the time inside the simulator."""

    seconds = 0.0

    def step(self, action: Any) -> Any:
        start = time.perf_counter()
        result = self.env.step(action)
        self.seconds += time.perf_counter() - start
        return result

    def reset(self, **kwargs: Any) -> Any:
        start = time.perf_counter()
        result = self.env.reset(**kwargs)
        self.seconds += time.perf_counter() - start
        return result


def make_envs(name: str, count: int, timed: bool = False, subprocesses: bool = False) -> Any:
    """Without the Monitor wrapper and the checker, which only log and warn."""

    def make() -> Any:
        if "NoFrameskip" in name:
            env = gym.make(f"ale_py:{name}", disable_env_checker=True, obs_type="grayscale")
            env = FrameStackObservation(AtariPreprocessing(env), 4)
        else:
            env = gym.make(name, disable_env_checker=True)
        return TimedEnv(env) if timed else env

    return (SubprocVecEnv if subprocesses else DummyVecEnv)([make] * count)


def benchmark(
    make_model: Callable[[str, Any, dict[str, Any]], Any],
    count_updates: Callable[[str, Any], int],
) -> None:
    """`count_updates` is timed too, because it waits for any update that is still queued."""
    job = json.loads(sys.argv[1])
    torch.set_num_threads(job["threads"])
    torch.set_flush_denormal(True)

    settings = {key: value for key, value in job["settings"].items() if value is not None}
    is_timed = job["is_outside"] and not job["subprocesses"]
    envs = make_envs(job["env"], settings.pop("n_envs"), is_timed, job["subprocesses"])
    model = make_model(job["algo"], envs, settings | {"seed": job["seed"], "device": "cpu"})
    if job["precision"] == "bf16":
        # The cache would keep the weights of the first step through all the others.
        model.train = torch.autocast("cpu", torch.bfloat16, cache_enabled=False)(model.train)
    model.set_logger(Logger(folder=None, output_formats=[]))
    # Keeps the imported modules' objects out of every later garbage collection.
    gc.collect()
    gc.freeze()

    start = time.perf_counter()
    model.learn(job["steps"], log_interval=None)
    updates = count_updates(job["algo"], model)
    seconds = time.perf_counter() - start

    eval_envs = make_envs(job["env"], 1)
    eval_envs.seed(job["seed"] + EVAL_SEED_OFFSET)
    mean, _ = evaluate_policy(
        model, eval_envs, job["eval_episodes"], deterministic=True, warn=False
    )
    result = {
        "steps": model.num_timesteps,
        "updates": updates,
        "train_seconds": seconds,
        "env_seconds": sum(env.seconds for env in envs.envs) if is_timed else None,
        "return_mean": mean,
    }
    print(json.dumps(result, default=float))
