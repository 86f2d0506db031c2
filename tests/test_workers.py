"""Environments in other processes, asked for or not."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from conftest import ENVIRONMENT
from envs import Noise, same_weights, small, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are watched in /proc")

PACKAGE = """
import os, time
import gymnasium as gym, numpy as np

LIMITS = {"steps": 500}

class Alarm:
    def rings(steps):
        return steps == LIMITS["steps"]

class Plant(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Discrete(3)
    gain = 1.0

    def __init__(self, seconds=2e-4):
        self.seconds, self.steps = seconds, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 2), {}

    def is_over(self):
        return self.np_random.random() < 0.05 or Alarm.rings(self.steps)

    def step(self, action):
        self.seconds and time.sleep(self.seconds)
        self.steps += 1
        obs = self.gain * self.np_random.uniform(-1, 1, 2)
        late = np.random.random() if self.steps > 110 else 0
        return obs, obs[0] * action + late, self.is_over(), False, {"pid": os.getpid()}

gym.register("Plant-v0", Plant)
"""
NAME = "a_plant:Plant-v0"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def into(folder="site-packages"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a_plant.py").write_text(PACKAGE)
        monkeypatch.syspath_prepend(tmp_path / folder)
        return __import__("a_plant").Plant

    yield into
    del sys.modules["a_plant"], gym.registry["Plant-v0"]


def learned(steps, /, **settings):
    """An agent, and the processes of its environments."""
    pids = set()
    with small("ppo", NAME, **{"n_envs": 5, "n_steps": 16, "threads": 2} | settings) as agent:
        agent.learn(steps, lambda event: pids.update(info["pid"] for info in event.infos))
    return agent, pids


def is_running(pid):
    try:
        return state(pid) != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_an_installed_environment_is_shared_out_and_gives_the_same_bytes(install, tmp_path):
    install()
    for threads in [1, 3]:
        agent, pids = learned(800, threads=threads)
        assert len(pids) == threads and os.getpid() in pids
        assert not any(map(is_running, pids - {os.getpid()}))
        agent.save_policy(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize(
    "why", ["own", "off", "short", "attribute", "method", "helper", "constant", "no interpreter"]
)
def test_it_stays_in_the_process_unless_that_pays_and_is_the_same_task(why, install, monkeypatch):
    plant = install("project" if why == "own" else "site-packages")
    if why == "attribute":
        plant.gain = 2.0
    elif why == "method":
        # No trial lasts long enough to show it.
        plant.is_over = lambda self: self.np_random.random() < 0.05 or self.steps == 70
    elif why == "helper":
        sys.modules["a_plant"].Alarm.rings = lambda steps: steps == 70
    elif why == "constant":
        sys.modules["a_plant"].LIMITS["steps"] = 70
    elif why == "no interpreter":
        monkeypatch.setattr(sys, "executable", "/none")
    settings = {"off": {"workers": 0}, "short": {"steps": 80, "env_kwargs": {"seconds": 0}}}
    assert learned(80, **settings.get(why, {}))[1] == {os.getpid()}


class Rich(gym.Env):
    """All that a step may hold, with more bytes in two of them than one message has room for."""

    observation_space = gym.spaces.Dict(
        image=gym.spaces.Box(0, 255, (64, 64, 3), np.uint8), place=gym.spaces.Discrete(4)
    )
    action_space = gym.spaces.Discrete(3)

    def show(self):
        self.mask = self.np_random.permutation([True, True, False])
        image = self.np_random.integers(0, 256, (64, 64, 3), np.uint8)
        return {"image": image, "place": self.np_random.integers(4)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        obs, (reward, cost, end) = self.show(), self.np_random.random(3)
        info = {"action_mask": self.mask, "cost": cost, "heat": 2 * cost}
        return obs, reward * action, end < 0.2, end > 0.8, info


def test_every_part_of_a_step_crosses_whole():
    def run(workers):
        settings = {"n_envs": 101, "n_steps": 4, "n_epochs": 1, "log_info": ["heat"]}
        with small("ppo", Rich, workers=workers, **settings) as agent:
            rows = agent.learn(404).history
        kept = ("episode/", "info/")
        return agent, [{k: v for k, v in row.items() if k.startswith(kept)} for row in rows]

    (serial, rows), (shared, own_rows) = run(0), run(2)
    assert same_weights(serial, shared) and rows == own_rows
    assert {"episode/cost", "info/heat"} <= rows[-1].keys()


def test_a_refused_value_gets_the_same_error():
    class Broken(Noise):
        def step(self, action):
            return self.draw(), np.nan, False, False, {}

    with pytest.raises(kr.InputError, match="at step 0: the reward is NaN"):
        small("ppo", Broken, n_envs=2, workers=1).learn(10)


def test_an_idle_worker_sleeps_and_a_dead_one_is_named_though_its_fork_lives():
    class Forks(Noise):
        def step(self, action):
            if self.steps == 0 and not os.fork():
                parent = os.getppid()
                until(lambda: os.getppid() != parent)
                signal.alarm(20)
                signal.pause()
            return super().step(action)

    pids = set()
    with small("ppo", Forks, n_envs=1, n_steps=10, workers=1) as agent:
        agent.learn(10, lambda event: pids.add(event.infos[0]["pid"]))
        [pid] = pids
        until(lambda: state(pid) == "S")
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(kr.WorkerError, match=r"environment 0.*died of signal 9"):
            agent.learn(10)
        # This fails if the fork had to end first.
        os.killpg(pid, signal.SIGKILL)


HANGS = """
import ctypes, os, envs, kestrel_rl as kr
class Hangs(envs.Noise):
    def step(self, action):
        os.write(2, b"%d\\n" % os.getpid())
        ctypes.PyDLL(None).sleep(600)
kr.PPO(Hangs, n_envs=1, workers=1).learn(10)
"""


def test_nothing_is_left_after_the_parent_is_killed_while_a_step_holds_the_interpreter():
    command = [sys.executable, "-c", HANGS]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE) as parent:
        pid = int(parent.stderr.readline())
        maps = Path(f"/proc/{pid}/maps").read_text()
        parent.kill()
    assert "/memfd:kestrel" in maps and "/dev/shm" not in maps
    until(lambda: not is_running(pid))


def test_workers_that_are_asked_for_say_which_patch_they_lack(install):
    install().gain = 2.0
    with pytest.warns(kr.KestrelWarning, match=r"change to a_plant\.Plant\.gain"):
        learned(80, workers=1)


def test_a_scheduler_that_signals_a_worker_does_not_end_it(install):
    install()

    def signal_all(event):
        for pid in {info["pid"] for info in event.infos}:
            os.kill(pid, signal.SIGTERM)

    with small("ppo", NAME, n_envs=1, n_steps=16, workers=1) as agent:
        assert agent.learn(64, signal_all).steps == 64


class SolverError(Exception):
    def __init__(self, code, place):
        super().__init__(f"code {code} at {place}")
        self.code = code


def test_an_exception_with_arguments_of_its_own_arrives_as_itself():
    class Failing(Noise):
        def step(self, action):
            raise SolverError(3, "the pump")

    with small("ppo", Failing, workers=1) as agent, pytest.raises(SolverError) as caught:
        agent.learn(10)
    assert str(caught.value) == "code 3 at the pump" and caught.value.code == 3
