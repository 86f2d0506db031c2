"""What runs in a worker process."""

import os
import pickle
import sys
import traceback
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from . import _channel, _native
from ._auto_workers import Sample
from ._batches import Info, close_all
from ._definitions import Definitions, definitions
from ._making import worker_batch
from ._request import Request
from ._workers import CLOSING_SECONDS


class Server:
    """What the parent may call, beside the steps that the native module asks for."""

    def __init__(self) -> None:
        self.share: _native.Share | None = None
        self.samples: list[Sample] = []

    def start(self, maker: bytes, request: Request) -> tuple[str, int | None, str]:
        self._make, self._request = pickle.loads(maker), request
        self._batch, label = worker_batch(self._make, request)
        self.share = _native.Share(self._batch)
        return self._batch.spaces, self._batch.time_limit, label

    def trial(self, steps: int) -> tuple[bytes, Definitions]:
        self.samples.append(sample := Sample(self._make, self._request))
        return sample.trial(steps).digest, definitions(sample.env)

    def infos(self) -> list[bytes]:
        return [_packed(info) for info in self._batch.infos]


def serve(parent: int, descriptor: int) -> None:
    _native.end_with_parent(parent, CLOSING_SECONDS)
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
            reply = _pickled(exception), traceback.format_exc().rstrip()
        channel.send(pickle.dumps(reply))
    close_all(server.samples)
    server.share = None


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
