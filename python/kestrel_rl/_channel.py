"""The channel between a process and its worker: shared memory, and a pipe each way to sleep on.

The memory has no name, so nothing of it outlives the two, and it takes no room in `/dev/shm`.
"""

import contextlib
import mmap
import os
import sys
import tempfile
from typing import BinaryIO

import numpy as np

from ._native import Channel


def new_memory() -> BinaryIO:
    if sys.platform == "linux":
        return open(os.memfd_create("kestrel"), "r+b")
    return tempfile.TemporaryFile()


def connect(memory: BinaryIO, incoming: BinaryIO, outgoing: BinaryIO, is_worker: bool) -> Channel:
    """The pipes must have no buffers."""

    def sleep() -> bool:
        return bool(incoming.read(4096))

    def wake() -> None:
        # A side that has died is noticed by `sleep`.
        with contextlib.suppress(OSError):
            outgoing.write(b"!")

    memory.truncate(Channel.SIZE)
    mapped = np.frombuffer(mmap.mmap(memory.fileno(), Channel.SIZE), np.uint8)
    return Channel(mapped, is_worker, sleep, wake)
