"""Scores encoders and random shifts. It runs what `results.jsonl` lacks.

    pip install . -r bench/networks/requirements.txt
    python bench/networks/run.py [PATTERN]

Each run takes one core. To repeat one, delete its line.
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import kestrel_rl as kr
import numpy as np
from heaviest import Heaviest
from kestrel_rl import nn

sys.path.append(str(Path(__file__).parents[1]))
from recorded import Case, Result, arguments, run

ATTENTION = [
    nn.Mask("visible"),
    nn.Dense(64),
    nn.ReLU(),
    nn.Residual([nn.LayerNorm(), nn.Attention(4)]),
    nn.Dense(64),
    nn.GlobalMaxPool(),
]
CODES = [nn.Embedding(4), nn.Conv2d(16, 2), nn.ReLU(), nn.Flatten(), nn.Dense(128), nn.ReLU()]
ROLLOUT = {"n_envs": 16, "n_steps": 128, "batch_size": 256, "n_epochs": 4}
ROLLOUT |= {"learning_rate": 1e-3, "lr_schedule": "linear"}


def trained(agent: kr.Agent, steps: int) -> Result:
    start = time.process_time()
    agent.learn(steps, progress=True)
    return {"steps": steps, "seconds": time.process_time() - start}


def entities(network: str, seed: int) -> Result:
    """It trains on 1 to 8 things. The MLP has twice the parameters, and five times the steps."""
    own: dict[str, Any] = {"encoders": {"things": ATTENTION}}
    own = own if network == "attention" else {"net_arch": [128, 128, 128]}
    agent = kr.PPO(lambda: Heaviest(1, 8), seed=seed, threads=1, gamma=0.8, **ROLLOUT, **own)
    result = trained(agent, 200_000 if network == "attention" else 1_000_000)
    return result | {f"{n} things": agent.evaluate(500, Heaviest(n, n)).mean for n in [4, 8, 16]}


def door_key(seed: int) -> Result:
    """The discount and the last epsilon were chosen on seed 11."""
    own: dict[str, Any] = {"wrappers": ["minigrid.wrappers.ImgObsWrapper"], "encoders": CODES}
    own |= {"gamma": 0.98, "exploration_final_eps": 0.1}
    agent = kr.Auto("minigrid:MiniGrid-DoorKey-8x8-v0", seed=seed, threads=1, **own)
    result = trained(agent, 1_000_000)
    drawn = agent.evaluate(100, deterministic=False).mean
    return result | {"return": agent.evaluate(100).mean, "drawn": drawn}


def shifts(env: str, steps: int, augment: bool, seed: int) -> Result:
    agent = kr.Auto(env, seed=seed, threads=1, augment=augment, eval_every=steps // 5)
    result = trained(agent, steps)
    curve = [row["eval/return_mean"] for row in agent.history if "eval/return_mean" in row]
    return result | {"return": agent.evaluate(50).mean, "mean of the curve": float(np.mean(curve))}


def cases() -> Iterator[Case]:
    for seed in [1, 2, 3]:
        for network in ["attention", "mlp"]:
            yield f"entities {network} seed={seed}", partial(entities, network, seed)
        yield f"DoorKey seed={seed}", partial(door_key, seed)
        for env, steps in [("PendulumPixels-v0", 40_000), ("CatchPixels-v0", 10_000)]:
            for augment in [False, True]:
                name = f"shifts {env} augment={augment} seed={seed}"
                yield name, partial(shifts, env, steps, augment, seed)


if __name__ == "__main__":
    run(cases(), arguments(__doc__).parse_args().pattern, Path(__file__).with_name("results.jsonl"))
