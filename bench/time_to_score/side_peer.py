"""`python side_peer.py PEER TASK SEED` trains a peer for five minutes, and prints its curve.

Each has its library's defaults. PPO gets `VecNormalize` too, as the guides advise for MuJoCo.
"""

import importlib
import json
import sys
import time
from typing import Any

import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization
from tasks import BY_NAME, PEER_SECONDS

POINTS = 10
LIBRARIES = {"sb3": "stable_baselines3", "sbx": "sbx"}
CLASSES = {"sac": "SAC", "ppo": "PPO", "tqc": "TQC", "crossq": "CrossQ"}


def main(peer: str, name: str, seed: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    library, algorithm = peer.split("-")
    envs, eval_envs = (make_vec_env(name, seed=own) for own in [seed, seed + 10_000])
    if algorithm == "ppo":
        envs, eval_envs = VecNormalize(envs), VecNormalize(eval_envs, training=False)
    model_class = getattr(importlib.import_module(LIBRARIES[library]), CLASSES[algorithm])
    model = model_class("MlpPolicy", envs, seed=seed, device="cpu")
    model.set_logger(Logger(folder=None, output_formats=[]))
    curve: list[list[float]] = []
    start = time.process_time()

    def on_step(*_: Any) -> bool:
        nonlocal start
        seconds = time.process_time() - start
        if seconds >= PEER_SECONDS * (len(curve) + 1) / POINTS:
            if algorithm == "ppo":
                sync_envs_normalization(envs, eval_envs)
            episodes = BY_NAME[name].episodes if len(curve) == POINTS - 1 else 5
            score, _ = evaluate_policy(model, eval_envs, episodes)
            curve.append([model.num_timesteps, seconds, float(score)])
            start = time.process_time() - seconds
        return len(curve) < POINTS

    model.learn(10**9, on_step, log_interval=None)
    print(json.dumps(curve))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
