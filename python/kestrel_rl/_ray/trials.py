"""A search's jobs on a cluster, as a `Pool`."""

from __future__ import annotations

import queue
import sys
import threading
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from .._errors import WorkerError
from .._tuning.training import Job, Report, stages
from . import connection
from .lease import Leased, Leases, Stopped


class KestrelTrial(Leased):
    def start(self, job: Job) -> None:
        self._stages = stages(job)

    def advance(self) -> Report:
        return next(self._stages)

    def close(self) -> None:
        self._stages.close()


class Trials:
    def __init__(self, size: int) -> None:
        self._size = size
        self._leases = Leases(KestrelTrial)
        self._reports: queue.SimpleQueue[tuple[Any, Report | Exception]] = queue.SimpleQueue()
        # For each job that is running, by the identity of its key: whether it is to continue.
        self._answers: dict[int, queue.SimpleQueue[bool]] = {}
        self._threads: list[threading.Thread] = []

    @property
    def running(self) -> int:
        return len(self._answers)

    @property
    def has_room(self) -> bool:
        return self.running < self._size

    def start(self, key: Any, job: Job) -> None:
        answers = self._answers[id(key)] = queue.SimpleQueue()
        self._threads.append(threading.Thread(target=self._follow, args=[key, job, answers]))
        self._threads[-1].start()

    def _follow(self, key: Any, job: Job, answers: queue.SimpleQueue[bool]) -> None:
        """A lost job starts again, and repeats in silence the stages that it has told of."""
        told = 0
        for attempt in range(1, connection.MAX_ATTEMPTS + 1):
            try:
                with self._leases.actor() as trial:
                    self._get(trial.start.remote(job))
                    while not (report := self._get(trial.advance.remote())).is_last:
                        if len(report.scores) > told:
                            told += 1
                            self._reports.put((key, report))
                            if not answers.get():
                                break
                    ray.wait([trial.close.remote()], timeout=3)
                return self._reports.put((key, report)) if report.is_last else None
            except Stopped:
                return
            except RayTaskError as error:
                return self._reports.put((key, WorkerError(str(error))))
            except RayError as error:
                if attempt == connection.MAX_ATTEMPTS:
                    return self._reports.put((key, Report([], connection.cause(error))))
                print(f"warning: a trial starts again: {connection.cause(error)}", file=sys.stderr)
            except Exception as error:
                return self._reports.put((key, error))

    def _get(self, call: Any) -> Any:
        while not ray.wait([call], timeout=0.2)[0]:
            if self._leases.stopping.is_set():
                raise Stopped
        return ray.get(call)

    def next(self) -> tuple[Any, Report]:
        key, report = self._reports.get()
        if isinstance(report, Exception):
            raise report
        if report.is_last:
            del self._answers[id(key)]
        return key, report

    def answer(self, key: Any, continues: bool) -> None:
        (self._answers[id(key)] if continues else self._answers.pop(id(key))).put(continues)

    def close(self) -> None:
        self._leases.stopping.set()
        for answers in self._answers.values():
            answers.put(False)
        for thread in self._threads:
            thread.join()
