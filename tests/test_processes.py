"""Environments that hang, processes that fork, and modules in a run from elsewhere."""

import os
import signal
import subprocess
import sys

import kestrel_rl as kr
import pytest
from conftest import ENVIRONMENT, KESTREL
from envs import until

HANGS = """
import os, threading, envs, gymnasium as gym
class Hangs(envs.Noise):
    def step(self, action):
        if self.steps == 300:
            open("hung", "w").close()
            {hang}
        return super().step(action)
gym.register("Hangs-v0", Hangs)
"""


@pytest.mark.parametrize(
    ("hang", "flags", "number"),
    [
        ("os.read(os.pipe()[0], 1)", "--out run", signal.SIGTERM),
        ("threading.Event().wait()", "--out run --set workers=1", signal.SIGINT),
    ],
)
def test_the_command_saves_and_exits_while_an_environment_hangs(hang, flags, number, tmp_path):
    (tmp_path / "hangs.py").write_text(HANGS.format(hang=hang))
    command = [*KESTREL, "train", "ppo", "hangs:Hangs-v0", *flags.split()]
    process = subprocess.Popen(
        command, cwd=tmp_path, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True
    )
    try:
        until((tmp_path / "hung").exists)
        process.send_signal(number)
        _, said = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 130 and "Traceback" not in said and "kestrel resume" in said
    assert kr.load(tmp_path / "run").steps == 300


FORKS = """
import os, sys, threading, warnings, envs, kestrel_rl as kr
from pathlib import Path
warnings.simplefilter("ignore")

class Noted(envs.Noise):
    def __init__(self):
        super().__init__()
        self.is_parents = not Path("forked").exists()

    def close(self):
        if self.is_parents:
            Path("closed").touch()

def files():
    return {path: path.read_bytes() for path in Path("run").iterdir()}

def fork(work):
    before = files()
    Path("forked").touch()
    if not (child := os.fork()):
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0 and files() == before and not Path("closed").exists()

def new(**own):
    wide = dict(net_arch=[256, 256], threads=2, n_steps=64, batch_size=128, n_epochs=1)
    return kr.PPO(Noted, n_envs=2, steps=512, eval_every=0, **wide, **own)

agent = new(out="run", workers=WORKERS).learn(256)
agent.log("unsaved", 1)
fork(lambda: None)
fork(lambda: agent.predict([0.0]) and agent.close())
fork(lambda: agent.learn(128).save("child"))
assert kr.load("child").steps == 384
assert envs.same_weights(agent.learn(256), new().learn(512))
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_fork_neither_hangs_nor_harms_its_parents_run(workers, tmp_path):
    command = [sys.executable, "-c", FORKS.replace("WORKERS", str(workers))]
    done = subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_fork_of_an_agent_that_is_in_use_is_refused_and_ends(tmp_path):
    script = """
import os, sys, threading, envs, kestrel_rl as kr
entered, go = threading.Event(), threading.Event()
class Waits(envs.Noise):
    def step(self, action):
        entered.set(), go.wait()
        return super().step(action)
agent = kr.PPO(Waits(), n_steps=64, out="run")
(thread := threading.Thread(target=agent.learn, args=[64])).start()
entered.wait()
if not os.fork():
    agent.predict([0.0])
os.wait(), go.set(), thread.join()
print(agent.steps)
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "64\n" and "in use when this process was forked" in done.stderr


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """A run of a task whose package is missing, with modules of that and of other names."""
    run = tmp_path_factory.mktemp("foreign")
    script = (
        "import sys, gymnasium as gym, kestrel_rl as kr\n"
        "sys.modules['minatar.gym'] = sys\n"
        "gym.register('MinAtar/Breakout-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n"
        f"kr.PPO('MinAtar/Breakout-v0', workers=1, out={str(run)!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    for name in ["minatar", "gymnasium", "cloudpickle"]:
        (run / f"{name}.py").write_text("open('marker', 'w').close(); raise ImportError")
    return run


@pytest.mark.parametrize(
    "command",
    [
        [*KESTREL, "eval", "."],
        [sys.executable, "-m", "kestrel_rl", "resume", "."],
        [sys.executable, "-c", "import kestrel_rl as kr; kr.load('.').evaluate()"],
        [*KESTREL, "eval", ".", "--env", "gymnasium:MinAtar/Breakout-v0"],
    ],
)
def test_no_module_in_a_run_from_elsewhere_is_imported(command, foreign):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=foreign, env=environment, capture_output=True, text=True)
    assert not (foreign / "marker").exists()
    assert "MinAtar" in done.stderr and done.returncode


def test_python_dash_m_imports_only_a_typed_module_from_the_current_directory(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit(9)")
    (tmp_path / "mine.py").write_text("import sibling")
    (tmp_path / "sibling.py").write_text("import envs")
    words = "train ppo mine:Noise-v0 --steps 10 --set workers=1"
    command = [sys.executable, "-m", "kestrel_rl", *words.split()]
    subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, check=True)
