"""Processes that are forked from one that has made their imports, which cost more than most work.

Each starts with no agent and no environment, and ends as any script does. Tests of how a process
starts, or of its signals, use `subprocess` instead.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

STREAMS = ["stdout", "stderr"]


class Launcher:
    def __init__(self, environment):
        self.environment, self.server = environment, None
        # Elsewhere a fork is missing, or is unsafe once the system's libraries are loaded.
        if sys.platform == "linux":
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.server = subprocess.Popen([sys.executable, __file__], env=environment, **pipes)

    def run(self, code, arguments, cwd):
        """As `python -c CODE ARGUMENTS`, with its output captured."""
        command = [sys.executable, "-c", code, *arguments]
        if not self.server:
            return subprocess.run(
                command, cwd=cwd, env=self.environment, capture_output=True, text=True
            )
        with tempfile.TemporaryDirectory() as output:
            request = json.dumps([code, arguments, str(cwd), output])
            print(request, file=self.server.stdin, flush=True)
            status = int(self.server.stdout.readline())
            texts = [Path(output, name).read_text() for name in STREAMS]
        return subprocess.CompletedProcess(command, status, *texts)

    def close(self):
        if self.server:
            self.server.communicate()


def serve():
    """Returns only in a child, with the code that it is to run."""
    import gc

    import gymnasium  # noqa: F401
    import kestrel_rl.__main__  # noqa: F401
    import numpy as np
    import optuna

    # This imports SQLAlchemy and Alembic.
    optuna.storages.RDBStorage("sqlite:///:memory:").engine.dispose()
    gc.freeze()
    while line := sys.stdin.readline():
        code, arguments, cwd, output = json.loads(line)
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        files = [os.devnull, *(Path(output, name) for name in STREAMS)]
        for number, path in enumerate(files):
            with open(path, "a" if number else "r") as file:
                os.dup2(file.fileno(), number)
        os.chdir(cwd)
        np.random.seed()
        sys.argv[1:] = arguments
        return code
    sys.exit()


if __name__ == "__main__":
    exec(serve(), {"__name__": "__main__"})
