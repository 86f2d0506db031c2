"""What runs in a worker process."""

import inspect
import os
import pickle
import signal
import sys
import traceback
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from . import _channel, _native
from ._auto_workers import ProbeEnv
from ._batches import Info, close_all
from ._make_env import worker_batch
from ._monkeypatches import Definitions, definitions, modules_of
from ._request import Request
from ._workers import CLOSING_SECONDS


class Server:
    """What the parent may call, beside the steps that the native module asks for."""

    def __init__(self) -> None:
        self.share: _native.Share | None = None
        self.probe_envs: list[ProbeEnv] = []

    def start(self, maker: bytes, request: Request) -> tuple[str, int | None, str]:
        self._make, self._request = pickle.loads(maker), request
        self._batch, label = worker_batch(self._make, request)
        self.share = _native.Share(self._batch)
        return self._batch.spaces, self._batch.time_limit, label

    def rollout(self, steps: int) -> bytes:
        self.probe_envs.append(probe := ProbeEnv(self._make, self._request))
        return probe.rollout(steps).digest

    def definitions(self) -> tuple[set[str], Definitions]:
        modules = modules_of(self._batch.envs[0])
        return modules, definitions(modules)

    def access(self, access: bytes) -> bytes:
        """The results, or an exception, which leaves the environments running."""
        try:
            return bytes(cloudpickle.dumps(pickle.loads(access).on(self._batch.envs)))
        except Exception as error:
            return _pickled(_Raised(error)) or pickle.dumps(RuntimeError(repr(error)))

    def infos(self) -> list[bytes]:
        return [_packed(info) for info in self._batch.infos]


def serve(parent: int, descriptor: int) -> None:
    _native.end_with_parent(parent, CLOSING_SECONDS)
    # A scheduler signals every process of a job. The parent then saves, and ends its workers.
    signal.signal(signal.SIGTERM, lambda *_: None)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    with open(os.dup(0), "rb", 0) as incoming, open(os.dup(1), "wb", 0) as outgoing:
        # The environments get neither pipe: what they print goes to the error stream.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        # Nor does a fork of theirs, which would hide this process's death.
        os.register_at_fork(after_in_child=outgoing.close)
        with open(descriptor, "r+b") as memory:
            channel = _channel.connect(memory, incoming, outgoing, is_worker=True)
        _answer(channel)


def _answer(channel: _native.Channel) -> None:
    server = Server()
    while True:
        reply: tuple[Any, str | None]
        try:
            call = server.share.serve(channel) if server.share else channel.receive()
            if call is None:
                break
            method, arguments = pickle.loads(call)
            reply = getattr(server, method)(*arguments), None
        except Exception as exception:
            reply = _pickled(_Raised(exception)), traceback.format_exc().rstrip()
        channel.send(pickle.dumps(reply))
    close_all(server.probe_envs)
    server.share = None


class _Raised:
    """Pickle would call an exception's own `__init__` with what that passed on to its base."""

    def __init__(self, exception: Exception) -> None:
        self._exception = exception

    def __reduce__(self) -> Any:
        own, kind = self._exception, type(self._exception)
        if inspect.isfunction(kind.__init__) and kind.__reduce__ is BaseException.__reduce__:
            return _rebuilt, (kind, own.args), vars(own)
        return own.__reduce__()


def _rebuilt(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    return kind.__new__(kind, *args)


def _packed(info: Info) -> bytes:
    """Without the entries that cannot leave the process."""
    try:
        return pickle.dumps(info)
    except Exception:
        return _pickled({key: value for key, value in info.items() if _pickled(value)})


def _pickled(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception:
        return b""
