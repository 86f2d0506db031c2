"""Starts the measured programs and reads their results."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / "target" / "bench"

Command = Sequence[str | Path]
Result = dict[str, Any]

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
KERNEL_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def output(command: Command, core: int | None = None, env: Mapping[str, str] | None = None) -> str:
    """Runs `command`, pinned to `core` if one is given. A failure ends the benchmark."""
    inherited = {key: value for key, value in os.environ.items() if key not in KERNEL_OVERRIDES}
    words = [str(word) for word in command]
    WORK.mkdir(parents=True, exist_ok=True)
    try:
        done = subprocess.run(
            words,
            # MuJoCo leaves a log in the working directory.
            cwd=WORK,
            env={**inherited, **ONE_THREAD, **(env or {})},
            preexec_fn=None if core is None else lambda: os.sched_setaffinity(0, {core}),
            capture_output=True,
            text=True,
        )
    except FileNotFoundError:
        sys.exit(f"{words[0]} is missing; install it, or build it by leaving out --no-build")
    if done.returncode != 0:
        sys.exit(f"exit status {done.returncode} from {shlex.join(words)}\n{done.stderr[-4000:]}")
    return done.stdout


def results(
    command: Command, core: int | None = None, env: Mapping[str, str] | None = None
) -> list[Result]:
    """The JSON objects that `command` prints, one a line."""
    lines = output(command, core, env).splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]
