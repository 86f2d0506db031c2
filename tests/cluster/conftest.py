"""A real cluster: a head without CPUs, and two nodes of two.

Run `scripts/isolated pytest tests/cluster`.
"""

import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from envs import until

TESTS = Path(__file__).parent.parent
# A node is found dead in two seconds or so, in place of Ray's minute.
HEALTH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


class Nodes:
    def __init__(self, scratch):
        from ray.cluster_utils import Cluster

        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": HEALTH}
        self.cluster = Cluster(initialize_head=True, head_node_args=head)
        self.address, self.scratch, self.others = self.cluster.address, scratch, []
        self.cluster.connect()

    def add(self):
        self.others.append(self.cluster.add_node(num_cpus=2))

    def remove(self, count=1):
        for _ in range(count):
            self.cluster.remove_node(self.others.pop(), allow_graceful=False)

    def free_cpus(self):
        import ray

        return ray.available_resources().get("CPU", 0)


@pytest.fixture(scope="session", autouse=True)
def environment():
    if not is_isolated():
        pytest.exit("run these as `scripts/isolated pytest tests/cluster`", 4)
    # A socket's path must be short, and so pytest's own directory will not do.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ.update(
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(32),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            # At Ray's low priority, workers would be starved by the tests that run beside these.
            RAY_worker_niceness="0",
            RAY_TMPDIR=scratch,
            TMPDIR=scratch,
            PYTHONPATH=str(TESTS),
        )
        yield Path(scratch)


@pytest.fixture(scope="session")
def started(environment):
    import ray

    nodes = Nodes(environment)
    yield nodes
    ray.shutdown()
    nodes.cluster.shutdown()


@pytest.fixture
def nodes(started):
    """With both nodes there, and all their CPUs free."""
    while len(started.others) < 2:
        started.add()
    until(lambda: started.free_cpus() == 4)
    return started


class Command(subprocess.Popen):
    def outcome(self, status=0):
        """The objects of `--json`, and the errors."""
        out, errors = self.communicate(timeout=180)
        assert self.returncode == status, errors
        return [json.loads(line) for line in out.splitlines()], errors


@pytest.fixture
def start(tmp_path):
    """Starts the command, in a directory of its own."""
    commands = []

    def start(line, **variables):
        words = [sys.executable, "-m", "kestrel_rl", *shlex.split(line), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        env = {key: value for key, value in (os.environ | variables).items() if value is not None}
        commands.append(Command(words, cwd=tmp_path, env=env, **pipes))
        return commands[-1]

    yield start
    for command in commands:
        command.kill()
