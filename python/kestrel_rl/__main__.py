"""The `kestrel` command."""

import signal
import sys

from . import _native
from ._import_path import allow_current_directory
from ._signals import break_into_hangs
from ._sources import Named, named_by_user

# Starts this command again. With -m, files in the current directory would hide installed modules.
_RELAUNCH = (
    "import sys; sys.path[:] = filter(None, sys.path); import kestrel_rl.__main__ as m; m.main()"
)


def _source(name: str) -> Named:
    """The command passes on a name with a module only if the user has typed it."""
    if _native.imports_module(name):
        own = name.removeprefix("gym:")
        allow_current_directory(own[3:] if own.startswith("pz:") else own.rpartition(":")[0])
    return named_by_user(name)


def main() -> None:
    # The command handles Ctrl-C itself, between steps, so that it can write a checkpoint.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The standard output is for results, whatever an environment prints.
    sys.stdout = sys.stderr
    break_into_hangs()
    sys.exit(_native.main(sys.argv[1:], [sys.executable, "-c", _RELAUNCH], _source))


if __name__ == "__main__":
    main()
