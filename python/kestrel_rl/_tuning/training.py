"""Trains candidates in processes of their own, a stage at a time, so that one can be dropped."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Generator, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from statistics import fmean
from typing import Any, NamedTuple, Protocol

from .._agent import Agent
from .._data import Data
from .._errors import DivergedError, InputError, KestrelWarning
from .._loading import make

STAGES = 6


@dataclasses.dataclass(frozen=True)
class Recipe:
    """An agent, but for its seed."""

    algo: str
    env: str | None
    preset: str | None
    settings: dict[str, Any]
    auto: dict[str, Any] = dataclasses.field(default_factory=dict)
    """What `auto` has chosen, which lies under the settings."""
    data: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The values of `--data`, `--columns` and `--action-range`, as far as they are given."""

    def with_settings(self, more: dict[str, Any]) -> Recipe:
        return dataclasses.replace(self, settings=self.settings | more)

    def json(self) -> str:
        settings = self.auto | self.settings
        return json.dumps({key: own for key, own in settings.items() if key != "threads"})

    def agent(self, seed: int, **more: Any) -> Agent:
        settings = self.auto | self.settings | more | {"seed": seed}
        # The command has said what the log holds.
        with contextlib.redirect_stderr(io.StringIO() if self.env is None else sys.stderr):
            return make(self.algo, self.env, data=self._log(), preset=self.preset, **settings)

    def _log(self) -> Data | None:
        if not self.data:
            return None
        named = self.data.get("columns", [])
        columns = {
            role: [own.strip() for own in names.split(",") if own.strip()] for role, names in named
        }
        return Data(self.data["data"], action_range=self.data.get("action_range"), **columns)

    def words(self) -> list[str]:
        """Those of a command that name the environment and the log."""
        words = [self.env] if self.env else []
        words += [f"--data={self.data['data']}"] if self.data else []
        words += [f"--columns={role}={names}" for role, names in self.data.get("columns", [])]
        return words + [
            f"--action-range={low}:{high}" for low, high in self.data.get("action_range", [])
        ]

    def config(self) -> dict[str, Any]:
        """Every setting, if an agent takes them. Its warnings are left to the trials."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", KestrelWarning)
            with self.agent(0) as agent:
                return agent.config


class Job(NamedTuple):
    recipe: Recipe
    seeds: list[int]
    steps: int
    episodes_seed: int


class Report(NamedTuple):
    """What a job tells after each stage, or as it fails."""

    scores: list[float]
    """For each stage so far, the mean over the seeds of an evaluation."""
    failure: str | None = None
    has_diverged: bool = False
    has_updated: bool = False
    """Whether any of its agents has made an update."""
    warnings: tuple[str, ...] = ()
    """All that they have given so far, each once."""

    @property
    def is_last(self) -> bool:
        return self.failure is not None or len(self.scores) == STAGES


@contextlib.contextmanager
def _noting_warnings(texts: dict[str, None]) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", KestrelWarning)
        try:
            yield
        finally:
            # That is so of many a first stage. The search says it if it is so of the last.
            told = (str(warning.message) for warning in caught)
            texts |= dict.fromkeys(text for text in told if "nothing is learned yet" not in text)


def stages(job: Job) -> Generator[Report, None, None]:
    scores: list[float] = []
    told: dict[str, None] = {}
    try:
        with contextlib.ExitStack() as stack:
            with _noting_warnings(told):
                # With their steps planned, schedules run over all the stages.
                made = (job.recipe.agent(seed, steps=job.steps, threads=1) for seed in job.seeds)
                agents = [stack.enter_context(agent) for agent in made]
            for stage in range(1, STAGES + 1):
                with _noting_warnings(told):
                    scores.append(fmean(_advance(agent, job, stage) for agent in agents))
                has_updated = any(agent.updates for agent in agents)
                yield Report(scores, has_updated=has_updated, warnings=tuple(told))
    except (InputError, DivergedError) as error:
        yield Report(scores, str(error), isinstance(error, DivergedError), warnings=tuple(told))
    except Exception:
        yield Report(scores, traceback.format_exc().rstrip(), warnings=tuple(told))


def _advance(agent: Agent, job: Job, stage: int) -> float:
    """Trains to the end of a stage, and returns the score there."""
    left = job.steps * stage // STAGES - agent.steps
    if left > 0 and agent.stopped_by in (None, "steps"):
        agent.learn(left)
    if job.recipe.env is not None:
        return agent._evaluate_as_scheduled(job.episodes_seed).mean
    losses = [row["holdout/loss"] for row in agent.history if "holdout/loss" in row]
    if not losses:
        raise InputError(
            "nothing is held out to score on; raise holdout_fraction, or give a longer log"
        )
    return -losses[-1]


def _serve(pipe: Connection) -> None:
    """Takes jobs, and after each report but the last waits to hear whether to continue."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    # A parent that dies with a report unread resets the pipe.
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            for report in stages(pipe.recv()):
                pipe.send(report)
                if report.is_last or not pipe.recv():
                    break


class Pool(Protocol):
    """Somewhere to run jobs. The caller names each by a key."""

    @property
    def running(self) -> int: ...

    @property
    def has_room(self) -> bool: ...

    def start(self, key: Any, job: Job) -> None: ...

    def next(self) -> tuple[Any, Report]:
        """Waits for a report. Unless it is its job's last, `answer` must follow."""

    def answer(self, key: Any, continues: bool) -> None: ...

    def close(self) -> None: ...


class Processes:
    """A pool of up to `size` processes, which start as they are needed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._processes: dict[Connection, BaseProcess] = {}
        self._busy: dict[Connection, Any] = {}

    @property
    def running(self) -> int:
        return len(self._busy)

    @property
    def has_room(self) -> bool:
        return self.running < self._size

    def start(self, key: Any, job: Job) -> None:
        idle = [pipe for pipe in self._processes if pipe not in self._busy]
        pipe = idle[0] if idle else self._spawn()
        self._busy[pipe] = key
        self._send(pipe, job)

    def _spawn(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        # A worker inherits this, and so is deaf to Ctrl-C while it is still starting.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process = context.Process(target=_serve, args=[theirs])
            process.start()
            self._processes[ours] = process
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        return ours

    def _send(self, pipe: Connection, message: object) -> None:
        # That its worker has died shows when it is next heard from.
        with contextlib.suppress(OSError):
            pipe.send(message)

    def next(self) -> tuple[Any, Report]:
        ready = wait(list(self._busy))
        pipe = next(pipe for pipe in self._busy if pipe in ready)
        try:
            report: Report = pipe.recv()
        except (EOFError, OSError):
            process = self._processes.pop(pipe)
            process.join()
            report = Report([], f"its process ended with status {process.exitcode}")
        return self._busy.pop(pipe) if report.is_last else self._busy[pipe], report

    def answer(self, key: Any, continues: bool) -> None:
        pipe = next(pipe for pipe, own in self._busy.items() if own is key)
        self._send(pipe, continues)
        if not continues:
            del self._busy[pipe]

    def close(self) -> None:
        for pipe, process in self._processes.items():
            pipe.close()
            if pipe in self._busy:
                process.terminate()
        for process in self._processes.values():
            process.join()
