"""Kestrel's side: the ordinary `kestrel train`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from prepare import BINARY
from process import WORK, Command, Result, output, results
from workloads import Settings, Workload

# What Stable-Baselines3 does without being asked.
PLAIN: Settings = {
    "lr_schedule": "constant",
    "normalize_obs": False,
    "normalize_reward": False,
    "eval_every": 0,
    "checkpoint_every": 0,
}
PLAIN_OF: dict[str, Settings] = {
    "ppo": {"rollback_margin": None},
    "dqn": {"huber_delta": 1},
    "qr-dqn": {"kappa": 1},
    "a2c": {"optimizer": "rmsprop", "optimizer_eps": 1e-5},
    "td3": {"saturation_penalty": 0},
    "sac": {"ent_coef_init": 1},
}


def program(workload: Workload, venv: Path) -> Path:
    return venv / "bin" / "kestrel" if workload.is_outside else BINARY


def version(workload: Workload, venv: Path) -> str:
    return output([program(workload, venv), "--version"]).strip()


def train(
    workload: Workload,
    venv: Path,
    seeds: int | range,
    core: int | None,
    threads: int = 1,
    wrapper: Command = (),
) -> list[Result]:
    """One result a seed. `wrapper` is a command that is given Kestrel's to run."""
    command = [*wrapper, program(workload, venv), "train", workload.algo, workload.env]
    command += ["--preset", "none", "--steps", str(workload.steps), "--threads", str(threads)]
    if isinstance(seeds, range):
        command += ["--seeds", f"{seeds[0]}-{seeds[-1]}"]
    else:
        command += ["--seed", str(seeds)]
    command += _set_flags(workload)
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        return results([*command, "--out", Path(scratch, "run"), "--json"], core)


def _set_flags(workload: Workload) -> Sequence[str]:
    settings = PLAIN | PLAIN_OF.get(workload.algo, {}) | workload.settings
    settings |= {"eval_episodes": workload.eval_episodes, "precision": workload.precision}
    if "atari_preprocessing" in settings:
        settings["fire_on_reset"] = False
    return [word for key, value in settings.items() for word in ("--set", f"{key}={_text(value)}")]


def _text(value: object) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
