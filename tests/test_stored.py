"""Agents that format 1 stored, for spaces that no built-in task has. They are never changed."""

from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from safetensors.numpy import load_file

STORED = Path(__file__).with_name("stored") / "1"
REPLAY = {"buffer_size": 40, "learning_starts": 20, "batch_size": 8}
MIXED = Dict(
    a=Discrete(5, start=-2),
    b=Box(np.array([0, 1000.1, -3]), np.array([1e-9, 1000.1, 3]), dtype=np.float64),
    c=MultiDiscrete([2, 3]),
    d=MultiBinary(2),
    e=UNIT,
)
IMAGES = Dict(codes=Box(0, 9, (4, 4, 2), np.uint8), depth=Box(0, 5, (12, 12, 1)))
CASES = {
    "hiro": ("hiro", MIXED, REPLAY | {"goal_period": 3}),
    "pd-ddpg": ("pd-ddpg", MIXED, REPLAY),
    "impala": ("impala", MIXED, {"n_envs": 2, "n_steps": 4, "policy_lag": 2}),
    "ppo": ("ppo", IMAGES, {"n_steps": 16, "batch_size": 8, "features_dim": 3}),
}


class Samples(gym.Env):
    action_space = UNIT

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), float(action[0]), False, False, {"cost": 2.0}


def make(name):
    return lambda: Samples(CASES[name][1])


def actions(agent, name):
    """For some observations that follow from nothing but these lines."""
    state, taken = None, []
    for t in range(12):
        x = np.sin(np.arange(144) * (t + 1.0)) / 2 + 0.5
        obs = {"codes": np.uint8(9 * x[:32]).reshape(4, 4, 2), "depth": 5 * x.reshape(12, 12, 1)}
        if CASES[name][1] is MIXED:
            b = [1e-9 * x[1], 1000.1 + 0.01 * (t == 7), x[2]]
            obs = {"a": t % 5 - 2, "b": b, "c": [t % 2, t % 3], "d": [t % 2, 1], "e": x[3:4]}
        action, state = agent.predict(obs, state)
        taken.append(action)
    return np.array(taken)


@pytest.mark.parametrize("name", CASES)
def test_each_gives_the_same_actions_and_goes_on(name, tmp_path):
    path = STORED / f"{name}.safetensors"
    agent, expected = kr.load(path, env=make(name)), np.load(path.with_suffix(".npy"))
    agent.save(tmp_path / "migrated")
    for own in [kr.Policy.load(path), agent, kr.load(tmp_path / "migrated")]:
        assert actions(own, name) == pytest.approx(expected, abs=1e-7)
    with pytest.warns(kr.KestrelWarning, match="new episodes begin"):
        assert np.abs(actions(agent.learn(40), name) - expected).max() > 1e-4


def test_replay_holds_the_same_transitions(tmp_path):
    kr.load(STORED / "hiro.safetensors").save(tmp_path / "migrated")
    old, new = load_file(STORED / "hiro.safetensors"), load_file(tmp_path / "migrated")
    before, after = old["store.vector"].reshape(-1, 16), new["store.vector"].reshape(-1, 9)
    one_hot = np.eye(5)[after[:, 0].astype(int) - 1]
    assert (before[:, :5] == one_hot).all() and (before[:, 5:8] == after[:, 1:4]).all()
    assert (before[:, -3:] == after[:, -3:]).all()
    assert (old["store.reward"] == new["store.reward"]).all()
