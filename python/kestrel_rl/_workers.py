"""Environments in processes of their own, for simulators that are slow.

Workers are new interpreters, which get their environments' maker by value. So a script needs no
`__main__` guard, and a class that was defined in a notebook works.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, cast

import cloudpickle  # type: ignore[import-untyped]

from ._batches import Info, Record, same_spaces
from ._errors import InputError, WorkerError, describe_exit
from ._request import Request

CLOSING_SECONDS = 3
# The path comes as arguments, since reading it from the input might swallow the first request.
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:];"
    "from kestrel_rl._worker import serve; serve()"
)


class _Worker:
    def __init__(self, rows: range, name: str, path: list[str]) -> None:
        self.rows, self.parent = rows, os.getpid()
        self._name = f"the worker for {name} (environments {rows[0]} to {rows[-1]})"
        # In a session of its own it never sees Ctrl-C. It ends when its input does.
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)

    def send(self, request: object) -> None:
        # A worker that has died is noticed by `receive`.
        with contextlib.suppress(OSError):
            pickle.dump(request, self.requests)
            self.requests.flush()

    def receive(self) -> Any:
        try:
            reply, failure = pickle.load(self.replies)
        except (EOFError, pickle.UnpicklingError):
            raise WorkerError(f"{self._name} {describe_exit(self.process.wait())}") from None
        if failure is None:
            return reply
        where = WorkerError(f"in {self._name}:\n{failure}")
        try:
            exception = pickle.loads(reply)
        except Exception:
            raise where from None
        raise exception from where


class Workers:
    """A batch, shared out between processes. After any failure it starts new ones."""

    def __init__(self, make: Callable[[], Any], request: Request, name: str) -> None:
        self._maker, self._request, self._path = sendable(make), request, list(map(str, sys.path))
        count, workers = request.count, request.workers
        self._shares = [
            range(i * count // workers, (i + 1) * count // workers) for i in range(workers)
        ]
        self._name = name
        self._workers: list[_Worker] = []
        weakref.finalize(self, _stop, self._workers, CLOSING_SECONDS)
        self.count = count
        self.infos: list[Info] = [{} for _ in range(count)]
        self.spaces, self.time_limit, self.label = self._start()

    def _start(self) -> tuple[str, int | None, str]:
        def share(rows: range) -> tuple[bytes, Request]:
            first = self._request.first + rows[0]
            return self._maker, dataclasses.replace(self._request, count=len(rows), first=first)

        self._workers.extend(_Worker(rows, self._name, self._path) for rows in self._shares)
        replies = self._ask(share)
        return same_spaces(reply[0] for reply in replies), replies[0][1], replies[0][2]

    def _ask(self, request: Callable[[range], object]) -> list[Any]:
        try:
            for worker in self._workers:
                worker.send(request(worker.rows))
            return [worker.receive() for worker in self._workers]
        except BaseException:
            _stop(self._workers, 0.5)
            raise

    def _records(self, replies: list[list[bytes]]) -> Iterator[Record]:
        for rows, reply in zip(self._shares, replies, strict=True):
            for index, *rest in map(pickle.loads, reply):
                if len(rest) > 2:
                    self.infos[rows[index]] = rest[-1]
                yield rows[index], *rest

    def reset(self, seeds: Sequence[int | None]) -> Iterator[Record]:
        if not self._workers:
            self._start()
        return self._records(self._ask(lambda rows: ("reset", [seeds[i] for i in rows])))

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        return self._records(self._ask(lambda rows: ("step", [actions[i] for i in rows], restarts)))

    def restart(self) -> Iterator[Record]:
        return self.reset([None])

    def close(self) -> None:
        _stop(self._workers, CLOSING_SECONDS)


def sendable(make: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(make))
    except Exception as error:
        raise InputError(
            f"the function that makes environments cannot be sent to workers ({error}); let it "
            "open files and connections itself, or train without workers"
        ) from error


def _stop(workers: list[_Worker], seconds: float) -> None:
    # A fork leaves its parent's workers alone.
    workers[:] = [worker for worker in workers if worker.parent == os.getpid()]
    for worker in workers:
        # Asked in words, since a forked child of this process may hold the pipe open.
        worker.send(None)
        with contextlib.suppress(OSError):
            worker.requests.close()
        worker.replies.close()
    try:
        for worker in workers:
            worker.process.wait(seconds)
    except subprocess.TimeoutExpired:
        pass
    finally:
        while workers:
            process = workers.pop().process
            process.kill()
            process.wait()
