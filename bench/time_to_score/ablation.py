"""Scores variants of a configuration. It runs what `ablation.jsonl` lacks.

    python bench/time_to_score/ablation.py [PATTERN]

Each run takes one core. To repeat one, delete its line.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import kestrel_rl as kr
import numpy as np
from tasks import for_kestrel

sys.path.append(str(Path(__file__).parents[1]))
from recorded import Case, Result, arguments, load, run

RESULTS = Path(__file__).with_name("ablation.jsonl")
EVALUATIONS = 5
DECAYING = {"learning_rate": 1e-3, "lr_schedule": "linear"}


class Study(NamedTuple):
    algorithm: str
    steps: dict[str, int]
    """By task. They are few, so that the scores still differ."""
    variants: dict[str, dict[str, Any]]
    seeds: int = 3


STUDIES = {
    "discrete": Study(
        "auto",
        {
            "CartPole-v1": 10_000,
            "Acrobot-v1": 15_000,
            "MountainCar-v0": 65_000,
            "LunarLander-v3": 50_000,
        },
        {
            "the whole recipe": {},
            "no layer norm": {"norm": "none"},
            "a constant learning rate": {"lr_schedule": "constant"},
            "1-step returns": {"n_steps": 1},
            "uniform replay": {"prioritized": False},
            "no dueling head": {"dueling": False},
            "no double Q-learning": {"double": False},
            "with noisy layers": {"noisy": True},
        },
    ),
    "sac": Study(
        "sac",
        {"Hopper-v5": 40_000, "Ant-v5": 30_000, "dm_control/cheetah-run-v0": 30_000},
        {
            "the defaults": {},
            "twice the learning rate and tau": {"learning_rate": 1e-3, "tau": 0.01},
            "those, and layer norm": {"learning_rate": 1e-3, "tau": 0.01, "norm": "layer"},
        },
        seeds=2,
    ),
    "dqn": Study(
        "dqn",
        {"Acrobot-v1": 50_000, "Taxi-v4": 100_000, "CliffWalking-v1": 30_000},
        {
            "the defaults": {},
            "a rate that decays from 1e-3": DECAYING,
            "that, and 3-step returns": DECAYING | {"n_steps": 3},
        },
    ),
}


def name(study: str, variant: str, task: str, seed: int) -> str:
    return f"{study}: {variant}, {task} seed={seed}"


def results() -> dict[str, Result]:
    return load(RESULTS)


def train(study: Study, variant: str, task: str, seed: int) -> Result:
    steps, settings = study.steps[task], study.variants[variant]
    settings = settings | {"steps": steps, "seed": seed, "threads": 1, "eval_max_steps": 1000}
    with kr.make(study.algorithm, for_kestrel(task), preset=None, **settings) as agent:
        curve = [agent.learn(steps // EVALUATIONS).evaluate(10).mean for _ in range(EVALUATIONS)]
    return {"return": curve[-1], "mean of the curve": float(np.mean(curve))}


def cases() -> Iterator[Case]:
    for title, study in STUDIES.items():
        for seed in range(1, study.seeds + 1):
            for variant in study.variants:
                for task in study.steps:
                    own = partial(train, study, variant, task, seed)
                    yield name(title, variant, task, seed), own


if __name__ == "__main__":
    run(cases(), arguments(__doc__).parse_args().pattern, RESULTS)
