"""IMPALA's actors on Python's environments, and option-critic's state."""

import contextlib
import threading
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import Boom, Noise

TASKS, PF_EXITING = Path("/proc/self/task"), 4


def actor_threads():
    """Linux lists a thread for a moment after it has been joined, and flags it as exiting."""
    names = []
    for task in TASKS.iterdir() if TASKS.is_dir() else []:
        with contextlib.suppress(OSError):
            name, fields = (task / "stat").read_text().split("(", 1)[1].rsplit(")", 1)
            if name.startswith("kestrel-actor") and not int(fields.split()[6]) & PF_EXITING:
                names.append(name)
    return names


@pytest.mark.parametrize(
    ("env", "settings", "actors"),
    [
        (Noise, {}, 2),
        (Noise, {"workers": 2}, 2),
        (Noise(), {"eval_every": 2000}, 1),
        (gym.vector.SyncVectorEnv([Noise] * 4), {}, 1),
    ],
)
def test_actors_learn_on_any_python_environment(env, settings, actors):
    with kr.IMPALA(env, learning_rate=0.01, net_arch=[16], gamma=0.5, **settings) as agent:
        assert agent.config["n_actors"] == actors
        agent.learn(3000, lambda event: len(event.infos) == agent.config["n_envs"])
        assert agent.steps >= 3000 and agent.history[-1]["train/policy_lag"] >= 0
        assert not actor_threads() and len(agent.evaluate(3).returns) == 3


def test_each_actor_steps_its_own_environments_off_the_callers_thread():
    threads = {}

    class Watched(Noise):
        def step(self, action):
            threads.setdefault(id(self), set()).add(threading.get_ident())
            return super().step(action)

    agent = kr.IMPALA(Watched, n_envs=6, n_actors=3)
    agent.learn(1e9, lambda event: len(threads) < 6 or not agent.updates)
    assert all(len(own) == 1 for own in threads.values())
    assert len(set.union(*threads.values()) - {threading.get_ident()}) == 3


@pytest.mark.skipif(not TASKS.is_dir(), reason="only Linux lists a process's threads")
def test_actors_threads_last_as_long_as_learn():
    seen = set()

    def watch(event):
        seen.update(actor_threads())
        return len(seen) < 2 or not agent.updates

    agent = kr.IMPALA(Noise)
    agent.learn(100_000, watch)
    assert seen == {"kestrel-actor-0", "kestrel-actor-1"} and not actor_threads()


def test_an_actors_exception_arrives_as_itself():
    with pytest.raises(Boom, match="valve"):
        kr.IMPALA(lambda: Noise("raise")).learn(1e9)
    with pytest.raises(kr.WorkerError, match="7"):
        kr.IMPALA(lambda: Noise("exit"), workers=2).learn(1e9)
    assert not actor_threads()


def test_an_environment_that_uses_its_agent_is_told_so_and_does_not_hang():
    class Meddling(Noise):
        def step(self, action):
            agent.predict([0.0])

    agent = kr.IMPALA(Meddling)
    with pytest.raises(RuntimeError, match="its environment cannot use it"):
        agent.learn(1000)


def test_actors_without_work_are_refused():
    with pytest.raises(kr.InputError, match="n_actors is 3, but there is work for only 1"):
        kr.IMPALA(Noise(), n_actors=3)


def test_the_option_is_predicts_state():
    agent = kr.OptionCritic("FourRooms-v0", n_options=3)
    agent.set_parameters({"termination.0.bias": np.full(3, -50.0)})
    cells = np.arange(104)
    _, state = agent.predict(cells)
    best = agent.inspect(cells)["q"].argmax(1)
    assert state.ravel().tolist() == (best + 1).tolist() and len(set(best)) > 1
    assert (agent.predict(cells[::-1], state)[1] == state).all()
    assert (agent.predict(cells[::-1], state, episode_start=True)[1] == state[::-1]).all()
    assert agent.inspect(0)["termination"].shape == (3,)
