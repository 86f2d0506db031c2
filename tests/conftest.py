"""The `kestrel` command, in a directory of its own, and the order of the tests."""

import contextlib
import functools
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from launcher import Launcher

KESTREL = [str(Path(sys.executable).with_name("kestrel"))]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
MAIN = "from kestrel_rl.__main__ import main; main()"


def pytest_configure():
    """A shell's background job ignores Ctrl-C, which the tests' processes would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One for each core, and one that waits for the cluster's tests."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores + 1, 8)


def pytest_collection_modifyitems(items):
    """The cluster's tests are the longest chain, so the others run beside it."""
    items.sort(key=lambda item: item.name != "test_on_a_cluster")


def outcome(start, line, status=0):
    """Returns the objects of `--json`, or else the standard output; after a failure, the errors."""
    done = start(shlex.split(line))
    assert done.returncode == status, done.stderr
    if status:
        return done.stderr
    return list(map(json.loads, done.stdout.splitlines())) if "--json" in line else done.stdout


@pytest.fixture(scope="session")
def launcher():
    with contextlib.closing(Launcher(ENVIRONMENT)) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def kestrel_in(launcher):
    """Gives the command for a directory."""
    return lambda cwd: functools.partial(outcome, lambda words: launcher.run(MAIN, words, cwd))


@pytest.fixture
def kestrel(kestrel_in, tmp_path):
    return kestrel_in(tmp_path)


@pytest.fixture
def installed(tmp_path):
    """As `kestrel`, through the installed script in a new interpreter."""
    options = {"cwd": tmp_path, "env": ENVIRONMENT, "capture_output": True, "text": True}
    return functools.partial(outcome, lambda words: subprocess.run([*KESTREL, *words], **options))


def program(*names):
    """The first of them on the PATH. CI installs each, so only there a test fails without it."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found and not os.environ.get("CI"):
        pytest.skip(f"it needs {names[0]}, which is not on the PATH")
    return found or names[0]


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program("chromium", "chromium-browser")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=chromium, args=quiet))
        browser.close()
