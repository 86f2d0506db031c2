"""Logs in the manner of D4RL's, recorded from one run of `auto`, and learning from them."""

import json
import tempfile
import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import numpy as np

WORK = Path(__file__).resolve().parents[2] / "target" / "logs"
ENVS = ["Hopper-v5", "HalfCheetah-v5"]
KINDS = ["medium", "replay", "mixed"]
OFFLINE = ["bc", "td3-bc", "iql"]
# The steps of each, after a clone of the medium log.
ONLINE = {"ppo": 300_000, "sac": 100_000}
TEACHER_STEPS, POINTS, LOG_STEPS, UPDATES = 100_000, 40, 100_000, 20_000


def episodes(policies: Iterable[kr.Policy], steps: int, seed: int) -> dict[str, np.ndarray]:
    """Each policy has an equal share of the steps, and acts with its noise."""
    policies, parts, seeds = list(policies), [], count(seed)
    with tempfile.TemporaryDirectory() as folder:
        for policy in policies:
            taken = 0
            while taken < steps / len(policies):
                path = Path(folder, f"{(own := next(seeds))}.npz")
                taken += policy.evaluate(
                    2, seed=own, deterministic=False, record=path
                ).lengths.sum()
                parts.append(dict(np.load(path)))
    keys = ["obs", "actions", "rewards", "next_obs", "terminated", "truncated"]
    return {key: np.concatenate([part[key] for part in parts]) for key in keys}


def record(env: str) -> None:
    """The expert is the best policy on the way. The medium one is the first with 40% of that."""
    agent, policies, returns = kr.Auto(env, seed=100, steps=TEACHER_STEPS, threads=1), [], []
    WORK.mkdir(parents=True, exist_ok=True)
    for _ in range(POINTS):
        agent.learn(TEACHER_STEPS // POINTS).save_policy(path := WORK / f"{env}.safetensors")
        policies.append(kr.Policy.load(path))
        returns.append(policies[-1].evaluate(3, deterministic=False).mean)
    expert = policies[int(np.argmax(returns))]
    middle = next(i for i, own in enumerate(returns) if own >= 0.4 * max(returns))
    logs = {"medium": episodes([policies[middle]], LOG_STEPS, 1000)}
    logs["replay"] = episodes(policies[: middle + 1], LOG_STEPS, 100_000)
    best = episodes([expert], LOG_STEPS, 200_000)
    logs["mixed"] = {key: np.concatenate([own, best[key]]) for key, own in logs["medium"].items()}
    for kind, arrays in logs.items():
        np.savez(WORK / f"{env}-{kind}.npz", **arrays)
    space = gym.make(env).action_space
    space.seed(0)
    ends = [kr.evaluate(lambda _: space.sample(), env).mean, expert.evaluate().mean]
    (WORK / f"{env}.json").write_text(json.dumps(ends))


def log(env: str, kind: str) -> Path:
    if not (WORK / f"{env}.json").exists():
        record(env)
    return WORK / f"{env}-{kind}.npz"


def scored(env: str, mean: float, seconds: float) -> dict[str, float]:
    """The score is 0 for random play, and 100 for the expert."""
    random, expert = json.loads((WORK / f"{env}.json").read_text())
    return {"score": 100 * (mean - random) / (expert - random), "return": mean, "seconds": seconds}


def offline(env: str, kind: str, algorithm: str, seed: int) -> dict[str, float]:
    agent = kr.make(algorithm, env, data=log(env, kind), net_arch=[256, 256], seed=seed, threads=1)
    start = time.process_time()
    agent.learn(UPDATES)
    seconds = time.process_time() - start
    return scored(env, agent.evaluate().mean, seconds)


def online(env: str, algorithm: str, seed: int) -> dict[str, float]:
    """The clone's return, and as shares of it the lowest of 20 evaluations, and the last."""
    clone = kr.BC(env, data=log(env, "medium"), seed=seed, threads=1).learn(UPDATES)
    steps = ONLINE[algorithm]
    agent = kr.make(algorithm, env, init_from=clone, preset=None, steps=steps, seed=seed, threads=1)
    start = clone.evaluate(10).mean
    shares = [agent.learn(steps // 20).evaluate(10).mean / start for _ in range(20)]
    return {"clone": start, "lowest": min(shares), "last": shares[-1]}
