"""Trains algorithms in f32 and in bf16, and prints their returns.

pip install . -r bench/scores/requirements.txt && python bench/scores/precision.py [ALGO...]
"""

import sys
from statistics import mean, stdev

import kestrel_rl as kr

TASKS = {"Pendulum-v1": 10_000, "LunarLanderContinuous-v3": 40_000, "HalfCheetah-v5": 40_000}
SEEDS = range(1, 6)


def score(algorithm: str, env: str, precision: str, seed: int) -> float:
    with kr.make(algorithm, env, preset=None, precision=precision, seed=seed, threads=1) as agent:
        return agent.learn(TASKS[env]).evaluate(20).mean


def main() -> None:
    print("| algorithm | task | steps | f32 | bf16 |\n|---|---|---|---|---|")
    for algorithm in sys.argv[1:] or ["sac", "xqc"]:
        for env, steps in TASKS.items():
            both = [[score(algorithm, env, own, seed) for seed in SEEDS] for own in ["f32", "bf16"]]
            cells = [f"{mean(own):.0f} ± {stdev(own) / len(own) ** 0.5:.0f}" for own in both]
            print("|", " | ".join([algorithm, env, f"{steps // 1000}k", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
