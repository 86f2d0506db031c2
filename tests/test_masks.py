"""Action masks, from each place that an environment may keep them."""

import itertools

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import DISCRETE, RAW, UNIT, Bandit, small
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv


class Menu(gym.Env):
    """Higher actions pay more, but the highest is never allowed and nor is one other."""

    action_space = Discrete(4)

    def __init__(self, place):
        self.place = place
        self.observation_space = (
            Dict(x=UNIT, action_mask=MultiBinary(4)) if place == "obs" else UNIT
        )
        if place == "method":
            self.action_masks = lambda: self.mask

    def show(self):
        self.mask = np.int8([1, 1, 1, 0])
        self.mask[self.np_random.integers(3)] = 0
        x = np.zeros(1, np.float32)
        obs = {"x": x, "action_mask": self.mask} if self.place == "obs" else x
        return obs, {"action_mask": self.mask} if self.place == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def step(self, action):
        assert self.mask[action], "a forbidden action"
        regret, self.time = np.flatnonzero(self.mask)[-1] - action, self.time + 1
        obs, info = self.show()
        return obs, -float(regret), self.time == 3, False, info | {"cost": 0}


PLACES = list(itertools.product(["dqn", "ppo"], ["method", "obs", "info"], [None, *AutoresetMode]))
OTHERS = [(name, "method", None) for name in DISCRETE if name not in ["dqn", "ppo"]]


@pytest.mark.parametrize(("algorithm", "place", "mode"), PLACES + OTHERS)
def test_masks_hold_in_training_and_evaluation(algorithm, place, mode):
    def make():
        return gym.wrappers.TimeLimit(Menu(place), 10)

    env = SyncVectorEnv([make] * 2, autoreset_mode=mode) if mode else make
    assert small(algorithm, env, gamma=0.5).learn(4000).evaluate(50).mean == 0


@pytest.mark.parametrize("algorithm", DISCRETE)
def test_masks_hold_in_predict_and_inspect(algorithm):
    agent = small(algorithm, Menu("method")).learn(300)
    masks = np.eye(4, dtype=bool)
    for deterministic in [True, False]:
        actions, _ = agent.predict(
            np.zeros((4, 1)), deterministic=deterministic, action_masks=masks
        )
        assert actions.tolist() == [0, 1, 2, 3]
    seen = agent.inspect([0.0], action_masks=masks[1])
    allowed = seen["probs"] > 0 if "probs" in seen else np.isfinite(seen["q"])
    assert allowed.tolist() == [0, 1, 0, 0]
    with pytest.warns(kr.KestrelWarning, match="action_masks"):
        agent.predict([0.0])
    for mask, cause in [
        ([0] * 4, "allows nothing"),
        ([1] * 3, "has 3 entries"),
        ([0, 1, 2, 3], "true or"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            agent.predict([0.0], action_masks=mask)


def test_a_mask_may_come_in_pieces():
    agent = kr.PPO(kr.Spaces(UNIT, Dict(a=MultiDiscrete([2, 3]), b=UNIT, c=MultiBinary(1))))
    pieces = ([0, 1], [0, 0, 1])
    for mask in [[0, 1, 0, 0, 1, 0, 1], [*pieces, [0, 1]], {"c": [0, 1], "a": pieces, "b": None}]:
        action, _ = agent.predict([0.0], deterministic=False, action_masks=mask)
        assert (action["a"].tolist(), action["c"].tolist()) == ([1, 2], [1])


@pytest.mark.parametrize(
    "mask",
    [[0, 1, 1, 0], ([1, 0], [0, 1]), [[1, 0], [0, 1]], np.eye(2), {"a": [1, 0], "b": [0, 1]}],
)
def test_pieces_follow_the_space_where_a_flat_mask_has_binary_actions_last(mask):
    agent = kr.PPO(kr.Spaces(UNIT, Dict(a=MultiBinary(1), b=Discrete(2))))
    for obs, masks in [([0.0], mask), ([[0.0]], [mask]), ([[0.0]] * 3, [mask] * 3)]:
        action, _ = agent.predict(obs, deterministic=False, action_masks=masks)
        assert (np.max(action["a"]), np.min(action["b"])) == (0, 1)


@pytest.mark.parametrize(
    ("space", "mask"),
    [(Tuple([MultiBinary(2)] * 2), ([0, 1], [1, 0])), (Box(0, 1, (2, 2), bool), [[0, 1], [1, 0]])],
)
def test_a_mask_in_the_observation_may_have_any_form(space, mask):
    agent = kr.PPO(kr.Spaces(Dict(action_mask=space), MultiDiscrete([2, 2])))
    assert agent.predict({"action_mask": mask})[0].tolist() == [1, 0]


@pytest.mark.parametrize("algorithm", DISCRETE)
def test_the_callers_loop_remembers_the_masks_of_act(algorithm):
    """Every allowed action pays -1 for ever, so a forbidden one's value must never be counted."""
    agent = small(algorithm, kr.Spaces(UNIT, Discrete(2)), gamma=0.5, **RAW)
    for _ in range(6000):
        action = agent.act([0.0], action_masks=[False, True])
        agent.observe([0.0], action, -1, [0.0], False, False, cost=0)
        agent.update()
    assert agent.inspect([0.0], action_masks=[False, True])["value"] == pytest.approx(-2, abs=0.2)
    assert agent.history[-1].get("train/entropy", 0) == 0


def test_a_rule_is_given_the_mask_and_held_to_it():
    best = kr.evaluate(lambda obs, action_masks: np.flatnonzero(action_masks)[-1], Menu("info"))
    assert best.mean == 0
    with pytest.raises(kr.InputError, match="mask forbids"):
        kr.evaluate(lambda obs: 3, Menu("info"))
    with pytest.raises(kr.InputError, match="runs from -1 to 1"):
        kr.evaluate(lambda obs: [2.0], Bandit(UNIT))


@pytest.mark.parametrize("given", ["next", "own", "act"])
def test_a_mask_reaches_the_target_wherever_it_is_given(given):
    """The second state's last action would be worth 9, but is forbidden."""
    agent, mask = (
        kr.DQN(kr.Spaces(Discrete(2), Discrete(3)), learning_starts=0, net_arch=[], **RAW),
        [1, 1, 0],
    )
    agent.set_parameters({"q.0.weight": [[0, 0, 0], [0, 0, 9]], "q.0.bias": [0, 0, 0]})
    agent.observe(0, 0, 0, 1, False, False, next_action_masks=mask if given == "next" else None)
    overruled = 1 - agent.act(1, mask) if given == "act" else 0
    agent.observe(1, overruled, 0, 1, True, False, action_masks=mask if given == "own" else None)
    assert agent.update() == 1 and agent.history[-1]["train/td_error"] == 0


@pytest.mark.filterwarnings("ignore:nothing is learned yet")
@pytest.mark.parametrize("is_vector", [False, True])
def test_a_mask_from_info_is_announced_once_and_can_be_turned_off(is_vector, caplog, tmp_path):
    def make():
        return SyncVectorEnv([lambda: Menu("info")] * 2) if is_vector else Menu("info")

    kr.PPO(make).learn(20).evaluate(1)
    assert caplog.text.count("set info_action_mask to false") == 1
    caplog.clear()
    unmasked = kr.PPO(make, info_action_mask=False)
    unmasked.save_policy(tmp_path / "policy")
    for work in [
        lambda: unmasked.learn(100),
        lambda: kr.Policy.load(tmp_path / "policy").evaluate(20, make, deterministic=False),
        lambda: kr.evaluate(lambda obs: 3, make, info_action_mask=False),
    ]:
        with pytest.raises(AssertionError, match="a forbidden action"):
            work()
    assert not caplog.text
