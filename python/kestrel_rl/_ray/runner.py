"""What runs on a node for one run of a grid: `kestrel resume`, in a directory of the node's own."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from .lease import Leased

CHECKPOINT = "checkpoint.safetensors"
PREVIOUS = "previous-checkpoint.safetensors"
CONFIG = "config.toml"
PLAN = "plan.json"
# The most bytes of a file that are in one message.
CHUNK = 32 << 20
_OWN = [CHECKPOINT, "policy.safetensors", "best.safetensors", CONFIG, "metrics.jsonl"]
_PATTERNS = ["events.out.tfevents.*.kestrel", "policy-[0-9]*.safetensors"]


def inputs(plan: dict[str, Any]) -> list[str]:
    """The keys under which a plan names files outside its run's directory."""
    return [
        key for key in ["init_from", "data", "prefill"] if Path(plan.get(key) or "").is_absolute()
    ]


def is_run_file(name: str) -> bool:
    return name in _OWN or (Path(name).name == name and any(map(Path(name).match, _PATTERNS)))


def run_files(directory: Path) -> list[Path]:
    """The checkpoint comes first. The others may be newer, as they are after a crash."""
    return [path for name in [*_OWN, *_PATTERNS] for path in sorted(directory.glob(name))]


class Poll(NamedTuple):
    lines: list[str]
    files: list[str]
    """Those that have changed, and are held open to be read."""
    status: int | None


class KestrelRun(Leased):
    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="kestrel-")
        self._dir = Path(self._scratch.name)
        self._lines: deque[str] = deque()
        self._sent: dict[str, tuple[int, ...]] = {}
        self._open: dict[str, BinaryIO] = {}

    def append(self, name: str, chunk: bytes) -> None:
        with (self._dir / name).open("ab") as file:
            file.write(chunk)

    def start(self, flags: list[str]) -> None:
        if (self._dir / PLAN).exists():
            # The child says what is wrong with a plan that cannot be read.
            with contextlib.suppress(ValueError, TypeError, AttributeError):
                plan = json.loads((self._dir / PLAN).read_bytes())
                plan |= {key: str(self._dir / key) for key in inputs(plan)}
                (self._dir / PLAN).write_text(json.dumps(plan))
        self._sent = {path.name: _stamp(path.stat()) for path in run_files(self._dir)}
        self._child = subprocess.Popen(
            [sys.executable, "-m", "kestrel_rl", "resume", "--threads=1", *flags, str(self._dir)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._reader = threading.Thread(target=self._listen, args=[self._child.stdout], daemon=True)
        self._reader.start()

    def _listen(self, output: IO[bytes]) -> None:
        for line in output:
            self._lines.append(line.decode(errors="replace"))

    def poll(self, stops: bool) -> Poll:
        """Waits for a moment. Files are offered with each new checkpoint, and at the end."""
        if stops and self._child.stdin:
            self._child.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(0.3)
        status = self._child.returncode
        if status is not None:
            self._reader.join(2)
        checkpoint = self._dir / CHECKPOINT
        is_new = checkpoint.exists() and _stamp(checkpoint.stat()) != self._sent.get(CHECKPOINT)
        for path in run_files(self._dir) if is_new or status is not None else []:
            file = path.open("rb")
            stamp = _stamp(os.fstat(file.fileno()))
            if self._sent.get(path.name) == stamp:
                file.close()
            else:
                self._open[path.name], self._sent[path.name] = file, stamp
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        return Poll(lines, list(self._open), status)

    def read(self, name: str) -> bytes:
        """The next piece of a file. The last is the first to be shorter than `CHUNK`."""
        chunk = self._open[name].read(CHUNK)
        if len(chunk) < CHUNK:
            self._open.pop(name).close()
        return chunk

    def close(self) -> None:
        if hasattr(self, "_child"):
            self._child.kill()
            self._child.wait()
        self._scratch.cleanup()


def _stamp(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
