"""Fills the fuzzer's corpus with good files."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
STORED = HERE.parent / "crates/rl/tests/stored"
PATTERNS = {
    "policy": "policy.*",
    "checkpoint": "checkpoint.*",
    "config": "*.toml",
    "events": "events.*",
}


def unsealed(file: bytes) -> bytes:
    """The description, a zero byte and the tensors, which the target seals again."""
    end = 8 + int.from_bytes(file[:8], "little")
    return file[8:end] + b"\0" + file[end:-4]


def corpus(target: str) -> Path:
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    return HERE / "corpus" / target


for target, pattern in PATTERNS.items():
    for index, path in enumerate(sorted(STORED.glob(f"*/*/{pattern}"))):
        data = path.read_bytes()
        (corpus(target) / f"{index}").write_bytes(data)
        if path.suffix == ".safetensors":
            (corpus(target) / f"{index}-unsealed").write_bytes(unsealed(data))

log = dict.fromkeys(["actions", "rewards", "terminated", "truncated"], np.zeros(2, np.int8))
log |= dict.fromkeys(["obs", "next_obs"], np.asfortranarray(np.ones((2, 4))))
np.savez(corpus("data") / "plain.npz", **log)
np.savez_compressed(corpus("data") / "packed.npz", **log)
(corpus("data") / "log.csv").write_text("Line 1\nepisode;obs_0;action;reward\na;0,5;1;2\na;1;0;3\n")
