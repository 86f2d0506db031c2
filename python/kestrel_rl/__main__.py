"""The `kestrel` command."""

import os
import signal
import sys

from . import _native
from ._sources import typed

# Starts this command again. With -m, files in the current directory would hide installed modules.
_AGAIN = (
    "import sys; sys.path[:] = filter(None, sys.path); import kestrel_rl.__main__ as m; m.main()"
)


def main() -> None:
    # The command handles Ctrl-C itself, between steps, so that it can write a checkpoint.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The standard output is for results, whatever an environment prints.
    sys.stdout = sys.stderr
    # `my_module:MyEnv-v0` may name a file in the current directory.
    sys.path.append(os.getcwd())
    sys.exit(_native.main(sys.argv[1:], [sys.executable, "-c", _AGAIN], typed))


if __name__ == "__main__":
    main()
