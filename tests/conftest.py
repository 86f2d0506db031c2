"""The `kestrel` command, in a directory of its own."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

KESTREL = [str(Path(sys.executable).with_name("kestrel"))]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}


@pytest.fixture
def kestrel(tmp_path):
    """Returns the objects of `--json`, or else the standard output; after a failure, the errors."""

    def run(line, status=0):
        command = [*KESTREL, *shlex.split(line)]
        done = subprocess.run(
            command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        if status:
            return done.stderr
        return list(map(json.loads, done.stdout.splitlines())) if "--json" in line else done.stdout

    return run
