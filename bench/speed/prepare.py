"""The options that the commands share, and the installing and building that they ask for."""

import argparse
import os
import platform
import sys
from pathlib import Path

from process import HERE, ROOT, WORK, note, output

BINARY = ROOT / "target" / "release" / "kestrel"


def parser(description: str | None, pins: bool = True) -> argparse.ArgumentParser:
    if not hasattr(os, "sched_getaffinity"):
        sys.exit("the speed benchmark needs Linux, to pin runs to a core")
    cores = sorted(os.sched_getaffinity(0))
    options = argparse.ArgumentParser(description=description)
    add = options.add_argument
    add("--runs", type=count, default=3, metavar="N", help="use seeds 1 to N (default: 3)")
    add("--scale", type=factor, default=1.0, help="multiply every run's steps, for a quick check")
    if pins:
        add(
            "--core", type=int, choices=cores, default=cores[-1], metavar="N", help="core to pin to"
        )
    add(
        "--venv",
        type=lambda text: Path(text).absolute(),
        default=WORK / "venv",
        metavar="DIR",
        help="where the peers are installed (default: target/bench/venv)",
    )
    add("--no-build", action="store_true", help="use Kestrel as it was last built")
    return options


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def factor(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def python(venv: Path) -> Path:
    return venv / "bin" / "python"


def install_peers(venv: Path) -> None:
    if not python(venv).exists():
        note(f"Installing the peers in {venv}; this takes minutes and several GB")
        output([sys.executable, "-m", "venv", venv])
    output([python(venv), "-m", "pip", "install", "-r", HERE / "requirements.txt"])


def build_binary() -> None:
    note("Building the Kestrel binary")
    manifest = ["--manifest-path", str(ROOT / "Cargo.toml"), "--target-dir", str(ROOT / "target")]
    output(["cargo", "build", "--release", "--bin", "kestrel", *manifest])


def install_package(venv: Path, *options: str) -> None:
    note("Building and installing the Kestrel package")
    output([python(venv), "-m", "pip", "install", ROOT, *options])


def versions(venv: Path, *packages: str) -> str:
    script = (
        "import sys, importlib.metadata as m;"
        "print(*(f'{name} {m.version(name)}' for name in sys.argv[1:]), sep=', ')"
    )
    return output([python(venv), "-c", script, *packages]).strip()


def cpu_info() -> dict[str, str]:
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    pairs = (line.partition(":") for line in first.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def cpu_model() -> str:
    """With the family and model numbers, since virtual machines often give a vague name."""
    info = cpu_info()
    if "model name" not in info or "cpu family" not in info:
        return platform.machine()
    return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"
