"""The sides of Stable-Baselines3 and SBX, each run in a fresh process of the peers' venv."""

import json
from dataclasses import asdict
from pathlib import Path

from prepare import python, versions
from process import HERE, Result, results
from workloads import Workload

PACKAGES = {"sb3": ("stable-baselines3", "torch"), "sbx": ("sbx-rl", "jax")}

# On one core, XLA's thread pool and its dispatch thread only add switches between threads.
JAX_ON_ONE_CORE = {
    "JAX_PLATFORMS": "cpu",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}


def version(side: str, venv: Path) -> str:
    return versions(venv, *PACKAGES[side], "gymnasium", "mujoco")


def train(
    side: str,
    workload: Workload,
    venv: Path,
    seed: int,
    core: int | None,
    threads: int = 1,
    subprocesses: bool = False,
) -> Result:
    job = asdict(workload) | {
        "algo": workload.algo,
        "seed": seed,
        "eval_episodes": workload.eval_episodes,
        "threads": threads,
        "subprocesses": subprocesses,
    }
    command = [str(python(venv)), str(HERE / "workers" / f"train_{side}.py"), json.dumps(job)]
    (result,) = results(
        command, core, JAX_ON_ONE_CORE if threads == 1 else {"JAX_PLATFORMS": "cpu"}
    )
    return result
