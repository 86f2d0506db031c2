"""HIRO's goals, as a user sets and sees them."""

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, small
from gymnasium.spaces import Box, Dict, Discrete


class Rail(gym.Env):
    """A cart that moves by up to 100 a step, and is paid for being near 700 or -700, as told."""

    observation_space = Dict(a_side=Discrete(2), place=Box(-3000, 3000, (1,)))

    def __init__(self, is_discrete):
        self.action_space = Discrete(3, start=-1) if is_discrete else UNIT

    def show(self):
        return {"a_side": self.side, "place": np.array([self.place], np.float32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.place, self.time = self.np_random.integers(2), 0.0, 0
        return self.show(), {}

    def step(self, action):
        self.place, self.time = self.place + 100 * np.sum(action), self.time + 1
        return self.show(), -abs(self.place + 700 - 1400 * self.side), False, self.time == 20, {}


@pytest.mark.parametrize("is_discrete", [False, True])
def test_default_goals_steer_in_any_units_and_travel_in_the_state(is_discrete):
    settings = {"goal_period": 4, "gamma": 0.8, "tau": 0.02}
    # With the task's reward, the low level may find the way under any goal. Without, goals lead.
    for own in [{}, {"task_reward_weight": 0}]:
        agent = small("hiro", lambda: Rail(is_discrete), **settings, **own)
        # Standing still scores -14,000, and the best is -2,100.
        assert agent.learn(10_000).evaluate().mean > -7000
    start = {"a_side": [0, 1], "place": [[0.0], [0.0]]}
    goal = agent.inspect(start)["goal"]
    assert goal[0, 0] < -100 and goal[1, 0] > 100
    _, first = agent.predict(start)
    assert first == pytest.approx(np.c_[[1, 1], goal], rel=1e-4)
    moved = {"a_side": [0, 1], "place": [[50.0], [50.0]]}
    _, second = agent.predict(moved, first, episode_start=[False, True])
    assert second[:, 0].tolist() == [2, 1] and second[0, 1] == first[0, 1]
    assert second[1, 1] == pytest.approx(50 + agent.inspect(moved)["goal"][1, 0], rel=1e-4)


def test_goals_that_do_not_fit_are_refused():
    for env, settings, cause in [
        ("FourRooms-v0", {}, "has none; add a Box"),
        ("PointMaze-v0", {"goal_dims": [0, 4]}, "from 0 to 3"),
        ("PointMaze-v0", {"goal_dims": [1, 1]}, "each once"),
        ("PointMaze-v0", {"goal_scale": [1, 2, 3]}, "each of the goal's 2"),
        ("PointMaze-v0", {"buffer_size": 30}, "no whole segment"),
        ("PointMaze-v0", {"goal_scale": 0}, "from 1e-12"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            kr.HIRO(env, **settings)
    with pytest.raises(kr.InputError, match="which a log lacks"):
        kr.HIRO(kr.Spaces(UNIT, UNIT)).add_transitions([[0]], [[0]], [0], [[0]], True, False)
    with pytest.raises(kr.InputError, match="is empty"):
        kr.HIRO("PointMaze-v0").predict(np.zeros((0, 4)), episode_start=True)
