"""Trains each row over seeds 1 to 5, and prints the final policies' scores as a table.

    pip install '.[mujoco]' && python bench/scores/run.py [WORD]...

Only the rows that hold every WORD are run. Presets were tuned on seeds from 11 up.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

# The algorithm, the environment, the steps and the target.
ROWS = [
    ("ppo", "CartPole-v1", "100k", 475),
    ("dqn", "CartPole-v1", "100k", 475),
    ("ppo", "Acrobot-v1", "300k", -100),
    ("dqn", "Acrobot-v1", "200k", -100),
    ("ppo", "MountainCar-v0", "1M", -115),
    ("dqn", "MountainCar-v0", "200k", -115),
    ("ppo", "Pendulum-v1", "300k", -200),
    ("sac", "Pendulum-v1", "20k", -200),
    ("ppo", "MountainCarContinuous-v0", "200k", 90),
    ("ppo", "Hopper-v5", "300k", 1000),
    ("ppo", "thousandfold:CartPole-x1000", "200k", 475),
    ("dqn", "thousandfold:CartPole-x1000", "200k", 475),
    ("ppo", "thousandfold:Acrobot-x1000", "300k", -100),
    ("dqn", "thousandfold:Acrobot-x1000", "200k", -100),
    ("ppo", "thousandfold:Pendulum-x1000", "300k", -200),
    ("sac", "thousandfold:Pendulum-x1000", "20k", -200),
]


def scores(algo: str, env: str, steps: str, *settings: str) -> list[float]:
    episodes = 20 if env.endswith("-v5") else 100
    command = [sys.executable, "-m", "kestrel_rl", "train", algo, env, "--steps", steps, "--json"]
    command += ["--seeds", "1-5", "--set", "eval_every=0", "--set", f"eval_episodes={episodes}"]
    command += [word for setting in settings for word in ["--set", setting]]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with tempfile.TemporaryDirectory() as out:
        lines = subprocess.check_output([*command, "--out", out], env=environment).splitlines()
    return [json.loads(line)["return_mean"] / (1000 if "x1000" in env else 1) for line in lines]


def main() -> None:
    print(
        "| task | algorithm | steps | median | seeds 1 to 5 | target |\n|---|---|---|---|---|---|"
    )
    for algo, env, steps, target in ROWS:
        if all(word in f"{algo} {env}" for word in sys.argv[1:]):
            each = scores(algo, env, steps)
            cells = [env.split(":")[-1], algo, steps, f"{median(each):.0f}"]
            cells += [", ".join(f"{score:.0f}" for score in each), str(target)]
            print(
                f"| {' | '.join(cells)}{'' if median(each) >= target else ', missed'} |", flush=True
            )


if __name__ == "__main__":
    main()
