"""A grid's runs on a cluster. Each directory goes to a node, and comes back with every checkpoint.

So no disk is shared, and whichever end is lost, a run continues from the last one that came back.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import threading
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from . import connection
from .config import ConfigFile
from .lease import Leases, Stopped
from .runner import (
    CHECKPOINT,
    CHUNK,
    CONFIG,
    PLAN,
    PREVIOUS,
    KestrelRun,
    Poll,
    inputs,
    is_run_file,
    run_files,
)

INTERRUPTED = 130
# A run, a line, and at the run's end its exit status.
RunEvent = tuple[int, str, int | None]


class Runs:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._leases = Leases(KestrelRun)
        self._events: queue.SimpleQueue[RunEvent] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def start(self, run: int, directory: str, flags: list[str]) -> None:
        arguments = run, Path(directory), [*flags, f"--shown-as={directory}"]
        self._threads.append(threading.Thread(target=self._follow, args=arguments, daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self._leases.stopping.set()

    def poll(self, seconds: float) -> list[RunEvent]:
        events = []
        with contextlib.suppress(queue.Empty):
            events.append(self._events.get(timeout=seconds))
            events.extend(self._events.get_nowait() for _ in range(self._events.qsize()))
        return events

    def close(self) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()

    def _follow(self, run: int, directory: Path, flags: list[str]) -> None:
        try:
            status = self._persist(run, directory, flags)
            how = f"exit status: {status}" if status >= 0 else f"signal: {-status}"
        except Stopped:
            status, how = INTERRUPTED, ""
        except Exception as error:
            status, how = 1, str(error.cause if isinstance(error, RayTaskError) else error)
        self._events.put((run, how, status))

    def _persist(self, run: int, directory: Path, flags: list[str]) -> int:
        failures = 0
        while True:
            before = _written(directory)
            try:
                with self._leases.actor() as runner:
                    return self._attempt(runner, run, directory, flags)
            except RayError as error:
                failures = 1 + (failures if _written(directory) == before else 0)
                if isinstance(error, RayTaskError) or failures == connection.MAX_ATTEMPTS:
                    raise
                text = f"warning: {connection.cause(error)}; it continues from its last checkpoint"
                self._events.put((run, text, None))

    def _attempt(self, runner: Any, run: int, directory: Path, flags: list[str]) -> int:
        try:
            settings = ConfigFile(directory / CONFIG)
            for name, path in _needs(directory).items():
                with path.open("rb") as file:
                    while chunk := file.read(CHUNK):
                        ray.get(runner.append.remote(name, chunk))
            ray.get(runner.start.remote(flags))
            while True:
                poll: Poll = ray.get(runner.poll.remote(self._leases.stopping.is_set()))
                names = [name for name in poll.files if is_run_file(name)]
                _fetch(runner, directory, names, settings)
                # A result is told only once its files are here.
                for line in poll.lines:
                    self._events.put((run, line, None))
                if poll.status is not None:
                    return poll.status
        finally:
            ray.wait([runner.close.remote()], timeout=10)


def _written(directory: Path) -> int | None:
    checkpoint = directory / CHECKPOINT
    return checkpoint.stat().st_mtime_ns if checkpoint.exists() else None


def _needs(directory: Path) -> dict[str, Path]:
    """The files that a run continues from, by their names on the node."""
    if (directory / CHECKPOINT).exists():
        return {path.name: path for path in run_files(directory)}
    needs = {PLAN: directory / PLAN}
    with contextlib.suppress(ValueError, TypeError, AttributeError):
        plan = json.loads(needs[PLAN].read_bytes())
        named = {key: Path(plan[key]) for key in inputs(plan)}
        needs |= {
            key: path / "policy.safetensors" if path.is_dir() else path
            for key, path in named.items()
        }
    return needs


def _fetch(runner: Any, directory: Path, names: list[str], settings: ConfigFile) -> None:
    """No file is replaced until all are safe on the disk."""
    if (directory / CHECKPOINT).exists():
        # Settings that are older than the checkpoint after a crash would look edited.
        names = sorted(names, key=lambda name: name != CONFIG)
    drafts = {name: directory / f"{name}.partial" for name in names}
    try:
        for name, draft in drafts.items():
            # Whatever has its name may be a link.
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                while file.write(ray.get(runner.read.remote(name))) == CHUNK:
                    pass
                file.flush()
                os.fsync(file.fileno())
        if CHECKPOINT in names:
            # There may be none yet, or no hard links.
            with contextlib.suppress(OSError):
                (directory / PREVIOUS).unlink(missing_ok=True)
                os.link(directory / CHECKPOINT, directory / PREVIOUS)
        for name, draft in drafts.items():
            if name == CONFIG:
                settings.replace_with(draft)
            else:
                draft.replace(directory / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    if CHECKPOINT in names:
        (directory / PLAN).unlink(missing_ok=True)
