"""Progress on the error stream: a bar in a terminal or a notebook, and plain lines in a log."""

import shutil
import sys
import time

WIDTH = 14


class Progress:
    def __init__(self, heading: str) -> None:
        self._stream = sys.stderr
        is_notebook = type(self._stream).__module__.startswith("ipykernel")
        self._redraws = is_notebook or self._stream.isatty()
        self._columns = 200 if is_notebook else shutil.get_terminal_size().columns - 1
        self._started = time.monotonic()
        self._next_line = 2.0
        self._text = ""
        self._drawn = 0
        self._write(heading + "\n")

    def __call__(self, fraction: float, text: str) -> None:
        elapsed = time.monotonic() - self._started
        self._text = text
        if self._redraws:
            line = f"[{'=' * round(fraction * WIDTH):{WIDTH}}] {text}"[: self._columns]
            self._write("\r" + line.ljust(self._drawn))
            self._drawn = len(line)
        elif elapsed >= self._next_line:
            self._next_line = elapsed + min(elapsed, 60)
            self._write(text + "\n")
            self._text = ""

    def close(self) -> None:
        if self._text:
            self._write("\n" if self._redraws else self._text + "\n")

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()
