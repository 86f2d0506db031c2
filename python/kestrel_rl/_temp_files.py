"""Bytes, to and from the native module's files."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def temporary_path(name: str = "file") -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="kestrel-") as folder:
        yield Path(folder, name)


def written_by(write: Callable[[Path], None]) -> bytes:
    with temporary_path() as path:
        write(path)
        return path.read_bytes()


@contextlib.contextmanager
def file_with(contents: bytes) -> Iterator[Path]:
    with temporary_path() as path:
        path.write_bytes(contents)
        yield path
