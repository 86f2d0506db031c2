"""Ctrl-C, and SIGTERM, with which a scheduler ends a job."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType

from . import _native
from ._errors import StepInterrupted

# How long one call of an environment may last after the command is asked to stop, before it is
# broken into, and before the process gives up on it.
GRACE_SECONDS, LIMIT_SECONDS = 2, 10
TICK_SECONDS = 0.5


@contextlib.contextmanager
def exit_on_termination() -> Iterator[None]:
    """Lets it raise `SystemExit`, which leaves a checkpoint, unless it has a handler."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is _exit:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _exit(number: int, frame: object) -> None:
    raise SystemExit(128 + number)


def break_into_hangs() -> None:
    """Ends an environment's call that keeps the command from stopping, so that it can save.

    The command notices a signal only between steps. Its caller must be about to run it.
    """
    if not hasattr(signal, "pthread_kill"):
        return
    command, thread = sys._getframe(1), threading.get_ident()
    stuck: list[FrameType] = []

    def call_under_way(frame: FrameType | None) -> FrameType | None:
        """The outermost frame that the native module has called."""
        while frame is not None and frame.f_back is not command:
            frame = frame.f_back
        return frame

    def interrupt(number: int, frame: FrameType | None) -> None:
        if call_under_way(frame) in stuck:
            raise StepInterrupted

    def watch() -> None:
        call, since, due = None, 0.0, 0.0
        while True:
            time.sleep(TICK_SECONDS)
            if not _native.is_interrupted():
                continue
            latest = call_under_way(sys._current_frames().get(thread))
            now = time.monotonic()
            if latest is None or latest is not call:
                call, since, due = latest, now, now + GRACE_SECONDS
            elif now > since + LIMIT_SECONDS:
                print(
                    "the environment cannot be interrupted; the last checkpoint stands", flush=True
                )
                os._exit(130)
            elif now > due:
                # Whatever cleans up after the exception gets as long again.
                stuck[:], due = [latest], now + GRACE_SECONDS
                signal.pthread_kill(thread, signal.SIGURG)

    # A signal that nothing else is likely to use, and that is ignored by default.
    signal.signal(signal.SIGURG, interrupt)
    threading.Thread(target=watch, daemon=True).start()
