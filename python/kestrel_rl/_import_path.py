"""Which directories modules may come from. A run directory is data, and never one of them."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator

_RUN_FILES = ["checkpoint.safetensors", "policy.safetensors", "best.safetensors", "plan.json"]


def allow_current_directory(module: str) -> None:
    """Lets a `module` that the user has typed come from there, if it is not installed."""
    name = module.partition(".")[0]
    if name.isidentifier() and name not in sys.modules and not importlib.util.find_spec(name):
        sys.path.append(os.getcwd())


@contextlib.contextmanager
def without_run_directories() -> Iterator[None]:
    """For a notebook or a script that was started in one, and so has it on its path."""
    hidden = [(index, entry) for index, entry in enumerate(sys.path) if _holds_run(entry)]
    for index, _ in reversed(hidden):
        del sys.path[index]
    try:
        yield
    finally:
        for index, entry in hidden:
            sys.path.insert(index, entry)


def _holds_run(entry: str) -> bool:
    return any(os.path.lexists(os.path.join(entry, name)) for name in _RUN_FILES)
