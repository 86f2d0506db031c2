"""Times one side's gradient steps on random images. Run as `updates.py SIDE JOB`."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Job = dict[str, Any]
# A function that takes some steps, and gives their number and their seconds.
Round = Callable[[], tuple[int, float]]
STORED = 1024


def kestrel(job: Job, images: np.ndarray) -> tuple[Round, str]:
    import gymnasium as gym
    import kestrel_rl as kr

    size = job["actions"]
    action = gym.spaces.Box(-1, 1, (size,)) if job["algo"] == "curl" else gym.spaces.Discrete(size)
    spaces = kr.Spaces(gym.spaces.Box(0, 255, images.shape[1:], np.uint8), action)
    plain = {"preset": None, "n_envs": 1, "normalize_reward": False, "steps": 10**9}
    agent = kr.make(job["algo"], spaces, device="gpu", **plain, **job["settings"])
    rewards = np.random.default_rng(0).normal(size=STORED)
    actions = np.array([action.sample() for _ in range(STORED)])
    rows = images[:-1], actions, rewards, images[1:], *[np.zeros(STORED, bool)] * 2
    if job["algo"] != "ppo":
        agent.add_transitions(*rows)

    def take() -> tuple[int, float]:
        for row in zip(*rows, strict=True) if job["algo"] == "ppo" else []:
            agent.observe(*row)
        start = time.perf_counter()
        steps = agent.update()
        # Acting waits for the last step, and brings the weights back.
        agent.predict(images[0])
        return steps, time.perf_counter() - start

    return take, repr(agent).partition(", with ")[2].rpartition(", after")[0]


def eager(job: Job, images: np.ndarray) -> tuple[Round, str]:
    import torch
    from eager import LEARNERS

    torch.backends.cudnn.benchmark = True
    device = torch.device(job["torch_device"])
    learner = LEARNERS[job["algo"]](job, images, device)

    def take() -> tuple[int, float]:
        start = time.perf_counter()
        steps = learner.update()
        learner.encoder(images[:1, :, :84, :84].copy()).cpu()
        return steps, time.perf_counter() - start

    name = torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)
    return take, f"{name}, torch {torch.__version__}"


def main() -> None:
    side, job = {"kestrel": kestrel, "eager": eager}[sys.argv[1]], json.loads(sys.argv[2])
    images = np.random.default_rng(0).integers(0, 256, (STORED + 1, *job["image"]), np.uint8)
    take, device = side(job, images)
    # The first of the two passes compiles the kernels.
    for _ in range(2):
        steps, seconds = 0, 0.0
        while steps < job["steps"]:
            more, longer = take()
            steps, seconds = steps + more, seconds + longer
    print(json.dumps({"milliseconds": 1e3 * seconds / steps, "device": device}))


if __name__ == "__main__":
    main()
