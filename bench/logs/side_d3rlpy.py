"""`python side_d3rlpy.py ALGORITHM ENV LOG UPDATES SEED` prints d3rlpy's return and seconds.

It needs `pip install d3rlpy 'gymnasium[mujoco]'`. The settings are those of its reproductions of
the papers, with networks of 256 by 256 and batches of 256. Half of its time goes on drawing
batches, so only the first updates are timed, and the rest draw from the same rows in a faster way.
"""

import json
import sys
import time
from dataclasses import replace

import d3rlpy
import gymnasium as gym
import numpy as np
import torch
from d3rlpy.algos import BCConfig, IQLConfig, TD3PlusBCConfig
from d3rlpy.dataset import MDPDataset, TransitionMiniBatch
from d3rlpy.preprocessing import ReturnBasedRewardScaler, StandardObservationScaler

TIMED = 2000


def sample_from_arrays(data: MDPDataset) -> None:
    picked = [data.transition_picker(*data.buffer[i]) for i in range(data.transition_count)]
    whole = TransitionMiniBatch.from_transitions(picked)
    arrays = {key: own for key, own in vars(whole).items() if key != "transitions"}

    def sample(size: int) -> TransitionMiniBatch:
        rows = np.random.randint(len(picked), size=size)
        return replace(whole, transitions=[], **{key: own[rows] for key, own in arrays.items()})

    data.sample_transition_batch = sample


def main(algorithm: str, name: str, path: str, updates: int, seed: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    d3rlpy.seed(seed)
    log = np.load(path)
    arrays = [log[key].astype(np.float32) for key in ["obs", "actions", "rewards", "terminated"]]
    data = MDPDataset(*arrays, timeouts=log["truncated"].astype(np.float32))
    shared = {"batch_size": 256, "observation_scaler": StandardObservationScaler()}
    configs = {
        "bc": BCConfig(**shared),
        "td3-bc": TD3PlusBCConfig(**shared),
        "iql": IQLConfig(reward_scaler=ReturnBasedRewardScaler(multiplier=1000.0), **shared),
    }
    model, stamps = configs[algorithm].create(device="cpu"), []

    def on_update(*_: object) -> None:
        stamps.append(time.process_time())
        if len(stamps) == TIMED + 1:
            sample_from_arrays(data)

    model.fit(
        data,
        n_steps=updates,
        n_steps_per_epoch=updates,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
        callback=on_update,
    )
    env, total = gym.make(name), 0.0
    for episode in range(20):
        obs, has_ended = env.reset(seed=episode)[0], False
        while not has_ended:
            action = model.predict(obs[None].astype(np.float32))[0]
            obs, reward, terminated, truncated, _ = env.step(action)
            total, has_ended = total + float(reward), terminated or truncated
    seconds = (stamps[TIMED] - stamps[0]) * updates / TIMED
    print(json.dumps({"return": total / 20, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:4], *map(int, sys.argv[4:]))
