"""`results.jsonl`: a line for each training, with the figures and curve of each seed."""

import fcntl
import json
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("results.jsonl")

Results = dict[str, dict[str, Any]]


def load() -> Results:
    lines = FILE.read_text().splitlines() if FILE.exists() else []
    return {entry["name"]: entry for entry in map(json.loads, lines)}


def record(name: str, settings: str, seed: int, run: dict[str, Any]) -> None:
    """Adds a run, and drops those that had other settings. Several commands may do so at once."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = load()
        if results.get(name, {}).get("settings") != settings:
            results[name] = {"name": name, "settings": settings, "seeds": {}}
        results[name]["seeds"][str(seed)] = run
        results[name]["seeds"] = dict(sorted(results[name]["seeds"].items()))
        lines = (json.dumps(results[key], separators=(",", ":")) for key in sorted(results))
        draft = FILE.with_suffix(".draft")
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.replace(FILE)
