"""Environments in processes of their own. The native module steps them.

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
from collections.abc import Callable
from typing import Any, BinaryIO, cast

from . import _channel
from ._batches import Batch, Info, same_spaces
from ._env_access import Access
from ._errors import InputError, WorkerError, describe_exit
from ._monkeypatches import patched
from ._request import Request

CLOSING_SECONDS = 3
_START = (
    "import sys; _, parent, memory, *sys.path[:] = sys.argv; del sys.argv[1:];"
    "from kestrel_rl._worker import serve; serve(int(parent), int(memory))"
)


class _Worker:
    def __init__(self, rows: range, name: str, flags: list[str], path: list[str]) -> None:
        self.rows, self.parent = rows, os.getpid()
        own = f"environments {rows[0]} to {rows[-1]}" if rows[1:] else f"environment {rows[0]}"
        self._name = f"the worker for {name} ({own})"
        with _channel.new_memory() as memory:
            # In a session of its own it never sees Ctrl-C.
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    *flags,
                    "-c",
                    _START,
                    str(self.parent),
                    str(memory.fileno()),
                    *path,
                ],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[memory.fileno()],
                start_new_session=True,
            )
            pipes = cast(BinaryIO, self.process.stdout), cast(BinaryIO, self.process.stdin)
            self.channel = _channel.connect(memory, *pipes, is_worker=False)

    def unpack(self, answer: bytes | None) -> Any:
        if answer is None:
            raise WorkerError(f"{self._name} {describe_exit(self.process.wait())}")
        reply, failure = pickle.loads(answer)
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

    own_share: Batch | None = None
    """The first rows, where this process steps any. The native module closes it."""

    def __init__(
        self, make: Callable[[], Any], request: Request, name: str, shares: list[range]
    ) -> None:
        self._maker, self._request, self._path = sendable(make), request, list(map(str, sys.path))
        self._name, self._shares = name, shares
        self._workers: list[_Worker] = []
        # The latest call or change of each attribute, which workers that start anew are given.
        self._changes: dict[str, bytes] = {}
        weakref.finalize(self, _stop, self._workers, CLOSING_SECONDS)
        self.count, self.first_row = request.count, shares[0][0]
        self.spaces, self.time_limit, self.label = self._start()

    def _start(self) -> tuple[str, int | None, str]:
        if os.name != "posix":
            raise InputError("workers need Linux or macOS; use WSL, or an AsyncVectorEnv")

        def share(rows: range) -> tuple[bytes, Request]:
            first = self._request.first + rows[0]
            return self._maker, dataclasses.replace(self._request, count=len(rows), first=first)

        # This process's own share gives the same warnings.
        flags = ["-Wignore"] if self.first_row else []
        self._workers.extend(_Worker(rows, self._name, flags, self._path) for rows in self._shares)
        replies = self.ask("start", share)
        for change in self._changes.values():
            self._pass_on(change)
        return same_spaces(reply[0] for reply in replies), replies[0][1], replies[0][2]

    def ask(self, method: str, arguments: Callable[[range], tuple[Any, ...]]) -> list[Any]:
        """Calls a method of each worker's `Server`."""
        try:
            for worker in self._workers:
                worker.channel.send(pickle.dumps((method, arguments(worker.rows))))
            return [worker.unpack(worker.channel.receive()) for worker in self._workers]
        except BaseException:
            self.stop()
            raise

    def access(self, access: Access) -> list[Any]:
        import cloudpickle  # type: ignore[import-untyped]

        message = cloudpickle.dumps(access)
        results = access.on(self.own_share.envs) if self.own_share else []
        _forget_inherited(self._workers)
        self.running()
        for reply in map(pickle.loads, self._pass_on(message)):
            if isinstance(reply, Exception):
                raise reply
            results += reply
        if access.kind != "get":
            self._changes.pop(access.name, None)
            self._changes[access.name] = message
        return results

    def _pass_on(self, access: bytes) -> list[bytes]:
        return self.ask("access", lambda _: (access,))

    def patched(self) -> list[str]:
        """What has been changed in the environment's modules here, and so is not in the workers."""
        return patched(*self.ask("definitions", lambda _: ())[0])

    def running(self) -> list[_Worker]:
        if not self._workers:
            self._start()
        return self._workers

    @property
    def infos(self) -> list[Info]:
        """They are fetched only for a callback."""
        infos = list(self.own_share.infos) if self.own_share else []
        _forget_inherited(self._workers)
        infos += [pickle.loads(info) for reply in self.ask("infos", lambda _: ()) for info in reply]
        return infos + [{} for _ in range(len(infos), self.count)]

    def stop(self) -> None:
        _stop(self._workers, 0.5)

    def close(self) -> None:
        _stop(self._workers, CLOSING_SECONDS)


def shares(count: int, processes: int) -> list[range]:
    """The rows of each. The first has the fewest."""
    return [range(i * count // processes, (i + 1) * count // processes) for i in range(processes)]


def sendable(make: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(make))
    except Exception as error:
        raise InputError(
            f"the function that makes environments cannot be sent to workers ({error}); let it "
            "open files and connections itself, or train without workers"
        ) from error


def _forget_inherited(workers: list[_Worker]) -> None:
    """A fork leaves its parent's workers alone."""
    workers[:] = [worker for worker in workers if worker.parent == os.getpid()]


def _stop(workers: list[_Worker], seconds: float) -> None:
    _forget_inherited(workers)
    try:
        for worker in workers:
            # To close the pipes is not enough, since a fork of this process may hold them open.
            # A channel that another thread waits on ends with its process.
            with contextlib.suppress(RuntimeError):
                worker.channel.close()
        for worker in workers:
            worker.process.wait(seconds)
    except subprocess.TimeoutExpired:
        pass
    finally:
        while workers:
            with workers.pop().process as process:
                process.kill()
