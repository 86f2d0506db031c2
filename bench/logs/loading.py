"""The memory and the time that loading a long log takes. `python loading.py FILE` measures one."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kestrel_rl as kr
import numpy as np

ROWS, OBSERVED, ACTIONS, EPISODE = 10_000_000, 8, 2, 1000
NAMES = [*(f"obs_{i}" for i in range(OBSERVED)), *(f"action_{i}" for i in range(ACTIONS)), "reward"]


def write(path: Path) -> None:
    """A row for each step, with an episode column and no next observation."""
    rng = np.random.default_rng(0)
    if path.suffix == ".npz":
        obs, actions = (rng.random((ROWS, width), np.float32) for width in [OBSERVED, ACTIONS])
        episode = np.arange(ROWS, dtype=np.int32) // EPISODE
        np.savez(path, obs=obs, actions=actions, rewards=obs[:, 0], episode=episode)
        return
    # The episodes are all the same, which makes no difference to reading them.
    lines = [",".join(f"{x:.5f}" for x in row) for row in rng.random((EPISODE, len(NAMES)))]
    with path.open("w") as file:
        file.write(",".join([*NAMES, "episode"]) + "\n")
        for number in range(ROWS // EPISODE):
            file.write(f",{number}\n".join([*lines, ""]))


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def measure(path: str) -> dict[str, float]:
    before, start = megabytes("VmRSS"), time.process_time()
    with kr.IQL(data=path, threads=1):
        seconds, held = time.process_time() - start, megabytes("VmRSS") - before
    return {"peak MB": megabytes("VmHWM") - before, "held MB": held, "seconds": seconds}


def load(suffix: str) -> dict[str, float]:
    """The data's own size is that of its columns in 32 bits."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, f"log.{suffix}"))
        result: dict[str, float] = json.loads(
            subprocess.check_output([sys.executable, __file__, path])
        )
    return {"data MB": ROWS * (len(NAMES) + 1) * 4 / 1e6} | result


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
