"""What the benchmarks that keep a file of results share, such as running the cases it lacks."""

import argparse
import json
import platform
import re
from collections.abc import Callable, Iterable
from pathlib import Path

Result = dict[str, float]
Case = tuple[str, Callable[[], Result]]


def load(path: Path) -> dict[str, Result]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {own.pop("name"): own for own in map(json.loads, lines)}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    found = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: (.*)", text)
    return f"{found[3]} {found[1]}/{found[2]}" if found else platform.processor()


def arguments(about: str) -> argparse.ArgumentParser:
    """Those that every benchmark takes. `about` is its script's docstring."""
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the runs' names")
    return parser


def run(cases: Iterable[Case], pattern: str, path: Path) -> None:
    """Prints the result of each whose name has the `pattern`."""
    for name, case in cases:
        if re.search(pattern, name):
            if name not in load(path):
                result = {key: float(f"{value:.4g}") for key, value in case().items()}
                with path.open("a") as file:
                    file.write(json.dumps({"name": name} | result) + "\n")
            print(name, load(path)[name], flush=True)
