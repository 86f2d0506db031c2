"""Trains whatever `results.jsonl` lacks, each run on one core, and adds each as it ends.

    pip install . -r bench/time_to_score/requirements.txt
    python bench/time_to_score/run.py [PATTERN]

It may be stopped at any time. Kestrel's runs then continue from their last point, and a peer's
starts again. To repeat a run, delete its line. Names are SIDE TASK steps=N seed=S.
"""

import json
import os
import queue
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tasks import EMBEDDED, MUJOCO, PEERS, SUITE

sys.path.append(str(Path(__file__).parents[1]))
from recorded import arguments, processor

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results.jsonl"
WORK = HERE.parents[1] / "target" / "time_to_score"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Run(NamedTuple):
    side: str
    task: str
    steps: int
    """The budget, or 0 for a peer, whose budget is time."""
    seed: int

    def __str__(self) -> str:
        return f"{self.side} {self.task} steps={self.steps} seed={self.seed}"


def all_runs() -> list[Run]:
    """First seeds come first. All also get a third of their steps, and the suite three times."""
    tasks = [(task, task.steps) for task in SUITE + MUJOCO]
    tasks += [(task, task.steps // 3) for task in MUJOCO]
    runs = [Run("kestrel", t.name, n, seed + 1) for t, n in tasks for seed in range(t.seeds)]
    runs += [
        Run(peer, task.name, 0, seed) for peer in PEERS for task in MUJOCO for seed in (1, 2, 3)
    ]
    runs += [Run("kestrel", t.name, n, 1) for t in SUITE for n in [t.steps // 3, t.steps * 3]]
    runs += [Run("no-sale", t.name, t.steps, seed + 1) for t in EMBEDDED for seed in range(t.seeds)]
    return sorted(runs, key=lambda run: run.seed)


def load() -> dict[Run, dict[str, Any]]:
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    return {Run(*(own[key] for key in Run._fields)): own for own in map(json.loads, lines)}


def complete(run: Run, cores: queue.Queue[int]) -> None:
    folder = WORK / re.sub(r"\W+", "-", str(run))
    folder.mkdir(parents=True, exist_ok=True)
    if run.side not in PEERS:
        words = [HERE / "side_kestrel.py", run.side, run.task, run.seed, run.steps, folder]
    else:
        words = [HERE / "side_peer.py", run.side, run.task, run.seed]
    core = cores.get()
    try:
        command = ["taskset", "-c", str(core), sys.executable, *map(str, words)]
        output = subprocess.check_output(
            command, cwd=folder, env=os.environ | ONE_THREAD, text=True
        )
    finally:
        cores.put(core)
    curve = json.loads(output.splitlines()[-1])
    curve = [[steps, round(seconds, 1), float(f"{score:.4g}")] for steps, seconds, score in curve]
    line = json.dumps(run._asdict() | {"cpu": processor(), "curve": curve}, separators=(",", ":"))
    with RESULTS.open("a") as results:
        results.write(line + "\n")
    shutil.rmtree(folder)
    print(f"{run}: {curve[-1][2]:g} after {curve[-1][1]:.0f} s", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    pattern = parser.parse_args().pattern
    runs = [run for run in all_runs() if re.search(pattern, str(run))]
    if not runs:
        parser.error(f"no run matches {pattern!r}")
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    with ThreadPoolExecutor(cores.qsize()) as pool:
        list(pool.map(lambda run: run in load() or complete(run, cores), runs))


if __name__ == "__main__":
    main()
