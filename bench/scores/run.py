"""Trains each row over seeds 1 to 5, and prints the final policies' scores as a table.

    pip install '.[mujoco,pettingzoo]' && python bench/scores/run.py [PATTERN]

Only the rows whose "ALGO ENV SETTINGS" match the regular expression are run. Presets were tuned on
seeds from 11 up.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from math import inf
from pathlib import Path
from statistics import median
from typing import Any

from rows import ROWS, Row


@cache
def train(algo: str, env: str, steps: str, settings: str, seeds: int) -> list[dict[str, Any]]:
    episodes = 20 if env.endswith("-v5") else 100
    command = [sys.executable, "-m", "kestrel_rl", "train", algo, env, "--steps", steps, "--json"]
    words = f"--seeds=1-{seeds} eval_every=0 eval_episodes={episodes} {settings}".split()
    command += [word if word.startswith("--") else f"--set={word}" for word in words]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with tempfile.TemporaryDirectory() as out:
        lines = subprocess.check_output([*command, "--out", out], env=environment).splitlines()
    return sorted(map(json.loads, lines), key=lambda run: run["seed"])


def scores(row: Row) -> list[float]:
    runs = train(row.algo, row.env, row.steps, row.settings, row.seeds)
    return [run[row.figure] / (1000 if "x1000" in row.env else 1) for run in runs]


def shown(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 10 else f"{score:.0f}"


def main(pattern: str = "") -> None:
    print("| task | algorithm | steps | median | each seed | target |\n|---|---|---|---|---|---|")
    for row in ROWS:
        if not re.search(pattern, f"{row.algo} {row.env} {row.settings}"):
            continue
        each = scores(row)
        target = f"{row.least:g} to {row.most:g}".removesuffix(f" to {inf}").replace("-inf", "up")
        target = target.removesuffix("up") if row.most == inf else target
        target += "" if row.least <= median(each) <= row.most else ", **missed**"
        task = row.env.split(":")[-1] + ("" if row.figure == "return_mean" else f", `{row.figure}`")
        algo = row.algo + (f" `{row.settings}`" if row.settings else "")
        cells = [task, algo, row.steps, shown(median(each)), ", ".join(map(shown, each)), target]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:2])
