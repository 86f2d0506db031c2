"""Updates that are taken while the environments step."""

import threading

import gymnasium as gym
import kestrel_rl as kr
import pytest

SETTINGS = {"preset": None, "overlap": True, "threads": 2, "learning_starts": 0, "train_freq": 1}


def test_a_step_that_only_resets_makes_no_round_due():
    envs = gym.make_vec("CartPole-v1", 1, vectorization_mode="sync", max_episode_steps=5)
    assert kr.DQN(envs, **SETTINGS).learn(50).updates == 49


def test_a_step_that_fails_has_its_round_once_and_on_the_callers_thread():
    threads = []

    class Failing(gym.Wrapper):
        def step(self, action):
            threads.append(threading.get_ident())
            if len(threads) == 10:
                raise OSError("the plant is off")
            return self.env.step(action)

    agent = kr.DQN(Failing(gym.make("CartPole-v1")), **SETTINGS)
    with pytest.raises(OSError, match="the plant is off"):
        agent.learn(20)
    assert agent.learn(20 - agent.steps).updates == 19
    assert set(threads) == {threading.get_ident()}
