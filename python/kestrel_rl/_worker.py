"""What runs in a worker process: requests come on its input, and replies go to its output."""

import contextlib
import os
import pickle
import sys
import traceback
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from ._batches import Batch, Record
from ._sources import worker_batch


def serve() -> None:
    # The environments get neither pipe: what they print goes to the error stream.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    batch: Batch | None = None
    with contextlib.suppress(EOFError, BrokenPipeError), replies:
        while (request := pickle.load(requests)) is not None:
            reply: tuple[Any, str | None]
            try:
                if batch is None:
                    batch, label = worker_batch(pickle.loads(request[0]), request[1])
                    reply = (batch.spaces, batch.time_limit, label), None
                else:
                    records = getattr(batch, request[0])(*request[1:])
                    reply = [_packed(record) for record in records], None
            except Exception as exception:
                reply = _pickled(exception), traceback.format_exc().rstrip()
            pickle.dump(reply, replies)
            replies.flush()
    if batch is not None:
        batch.close()


def _packed(record: Record) -> bytes:
    """Without the entries of an info that cannot leave the process."""
    try:
        return pickle.dumps(record)
    except Exception:
        if len(record) == 3:
            raise
        info = {key: value for key, value in record[-1].items() if _pickled(value)}
        return bytes(cloudpickle.dumps((*record[:-1], info)))


def _pickled(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception:
        return b""
