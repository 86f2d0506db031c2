"""A run's `config.toml` on the driver, which the user may edit while a node writes its own copy."""

from __future__ import annotations

import os
from pathlib import Path


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        # What the node's copy was when it last went or came.
        self._known = self._lines()

    def _lines(self) -> list[bytes]:
        return self._path.read_bytes().splitlines() if self._path.is_file() else []

    def replace_with(self, draft: Path) -> None:
        """If the file has been edited, only the node's changes to the other lines are taken."""
        ours, theirs = self._lines(), draft.read_bytes().splitlines()
        if ours and ours != self._known:
            newer = {_key(line): line for line in theirs if _key(line)}
            changes = {line: newer.get(_key(line), line) for line in self._known}
            with draft.open("wb") as file:
                file.write(b"\n".join(changes.get(line, line) for line in ours) + b"\n")
                file.flush()
                os.fsync(file.fileno())
        self._known = theirs
        draft.replace(self._path)


def _key(line: bytes) -> bytes | None:
    key, equals, _ = line.partition(b" = ")
    return key if equals and not key.startswith(b"#") else None
