"""Times a comparison from end to end, and a report on 100 runs of 100,000 rows.

    cargo build --release && python3 bench/report/run.py [KESTREL]

The large runs take 3 GB in the temporary directory.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS, ROWS = 100, 100_000
DIAGNOSTICS = ["loss", "grad_norm", "learning_rate", "td_error", "q_mean", "q_max"]


def timed(kestrel: Path, folder: Path, *lines: str) -> float:
    start = time.perf_counter()
    for line in lines:
        subprocess.run([kestrel, *line.split()], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def write_large_runs(folder: Path) -> int:
    """Returns their bytes. Runs of one group have the same metrics, which are as slow to read."""
    size = 0
    for group in range(10):
        rows = []
        for row in range(1, ROWS + 1):
            score = 500 * row / (row + 5000 * (group + 1)) + random.gauss(0, 40)
            own = {"step": 1000 * row, "seconds": row / 100, "episode/return": score}
            own |= {f"train/{name}": random.random() for name in DIAGNOSTICS}
            rows.append(json.dumps(own, separators=(",", ":")) + "\n")
        for seed in range(RUNS // 10):
            run = folder / f"group-{group}" / f"seed-{seed}"
            run.mkdir(parents=True)
            settings = f"steps = {1000 * ROWS}\nseed = {seed}\nn_steps = {group + 1}\n"
            (run / "config.toml").write_text(
                f'about = {{ algo = "dqn", env = "Large" }}\n{settings}'
            )
            size += (run / "metrics.jsonl").write_text("".join(rows))
    return size


def main(binary: str = str(Path(__file__).parents[2] / "target/release/kestrel")) -> None:
    kestrel = Path(binary).absolute()
    with tempfile.TemporaryDirectory() as name:
        folder, algos = Path(name), ["ppo", "dqn", "a2c"]
        lines = [f"train {algo} CartPole-v1 --seeds 1-5 --out runs/{algo}" for algo in algos]
        seconds = timed(kestrel, folder, *lines, "report runs --out runs.html")
        print(f"{', '.join(algos)} over five seeds, and their report: {seconds:.1f} s")

        size = write_large_runs(folder / "large")
        seconds = timed(kestrel, folder, "report large --out large.html")
        page = (folder / "large.html").stat().st_size
        sizes = f"{size / 1e9:.1f} GB to a page of {page / 1e6:.1f} MB"
        print(f"{RUNS} runs of {ROWS:,} rows, {sizes}: {seconds:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:2])
