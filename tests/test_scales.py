"""Learning does not depend on units, on offsets, on one odd value, or on the order of a log."""

import runpy

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import onnxruntime
import pytest
from envs import UNIT, Bandit, same_weights, small
from gymnasium.spaces import Box, Dict, Discrete
from safetensors.numpy import load_file

LEARNERS = {"ppo": 2500, "dqn": 1500}


class Quiz(gym.Env):
    """Shows one of two answers, as `show(answer, rng)`, and pays `pay(is_right, step)`."""

    action_space = Discrete(2)

    def __init__(self, space=UNIT, show=None, pay=lambda is_right, step: float(is_right)):
        self.observation_space, self.pay, self.steps = space, pay, 0
        self.show = show or (lambda answer, rng: np.float32([2 * answer - 1]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer = int(self.np_random.integers(2))
        self.obs = self.show(self.answer, self.np_random)
        return self.obs, {}

    def step(self, action):
        self.steps += 1
        return self.obs, self.pay(action == self.answer, self.steps), True, False, {}


def trained(algorithm, *quiz, steps=None, **named):
    return small(algorithm, lambda: Quiz(*quiz, **named)).learn(steps or LEARNERS[algorithm])


def share_right(agent, space=UNIT, show=None):
    return agent.evaluate(100, lambda: Quiz(space, show)).mean


def reading(unit, offset, dtype):
    def show(answer, rng):
        return np.array([offset + unit * (10 * answer + rng.integers(8))], dtype)

    return Box(-np.inf, np.inf, (1,), dtype), show


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize(
    "unit, offset, dtype",
    [(1e-10, 0, "f4"), (1e30, 0, "f4"), (1e-80, 0, "f8"), (1e-3, 2e9, "f8"), (1, 10**14, "i8")],
)
def test_observations_in_any_unit_are_learned_from_and_exported(
    algorithm, unit, offset, dtype, tmp_path
):
    space, show = reading(unit, offset, dtype)
    agent = trained(algorithm, space, show)
    assert share_right(agent, space, show) > 0.9
    obs = np.stack([show(answer, np.random.default_rng(0)) for answer in [0, 1]])
    agent.export(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(None, {"obs": obs})[0].tolist() == [0, 1]


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("unit, offset", [(1e-60, 0), (1e30, 0), (1, 1e9), (1e-6, -1)])
def test_rewards_in_any_unit_are_learned_from_and_inspected(algorithm, unit, offset):
    agent = trained(algorithm, pay=lambda is_right, step: offset + unit * is_right)
    assert share_right(agent) == 1
    assert (agent.inspect([1.0])["value"] - offset) / unit == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("offset", [1e4, -300])
def test_an_offset_on_the_rewards_of_a_task_without_an_end_changes_nothing(offset):
    def pendulum():
        return gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda r: r + offset)

    agent = kr.SAC(pendulum, preset="Pendulum-v1", threads=1).learn(7000)
    assert agent.evaluate(10, "Pendulum-v1").mean > -300


@pytest.mark.parametrize("unit, offset", [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_costs_in_any_unit_are_kept_within_their_limit(unit, offset):
    class Throttle(Quiz):
        action_space = Box(0, 1, (1,))

        def step(self, action):
            cost = offset + unit * float(action[0])
            return self.obs, float(action[0]), True, False, {"cost": cost}

    limit = offset + 0.3 * unit
    settings = {"buffer_size": 500, "multiplier_learning_rate": 0.02, "multiplier_damping": 5}
    agent = small("pd-ddpg", Throttle, cost_limit=limit, **settings).learn(4000)
    assert agent.predict([1.0])[0] == pytest.approx(0.3, abs=0.15)
    assert (agent.inspect([1.0])["cost"] - offset) / unit == pytest.approx(0.3, abs=0.15)


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("at", [1, 300])
def test_one_glitch_of_a_sensor_and_one_huge_penalty_do_no_lasting_harm(algorithm, at):
    shown = iter(range(1, 10**9))

    def show(answer, rng):
        return np.float32([-1e20 if next(shown) == at else 2 * answer - 1])

    agent = trained(
        algorithm, show=show, pay=lambda right, step: -1e6 if step == at else 1.0 * right
    )
    assert share_right(agent) == 1
    assert agent.inspect([[-1.0], [1.0]])["value"] == pytest.approx([1, 1], abs=0.3)


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "c51"])
@pytest.mark.parametrize("sure, rare, best", [(1, 1000, 1), (-1, -1000, 0)])
def test_a_rare_large_reward_counts_in_full(algorithm, sure, rare, best):
    class Lottery(Quiz):
        def step(self, action):
            won = rare * (self.np_random.random() < 0.02)
            return self.obs, float(won if action else sure), True, False, {}

    settings = {"n_steps": 512} if algorithm == "ppo" else {}
    agent = small(algorithm, lambda: Lottery(show=lambda *_: np.float32([0])), **settings)
    assert agent.learn(4000).predict([0.0])[0] == best


def test_a_feature_that_never_varied_in_training_changes_no_action():
    space = Box(-np.inf, np.inf, (3,))
    agent = trained("ppo", space, lambda answer, rng: np.float32([answer, 9.81, 0]), steps=500)
    same, moved = (agent.inspect([1, *rest])["probs"] for rest in [(9.81, 0), (9.80665, 1e-3)])
    assert same.tolist() == moved.tolist()


@pytest.mark.parametrize(
    "dtype, side, unit, offset",
    [("u1", 7, 1, 1), ("u1", 7, 1, 200), ("f4", 12, 1e-9, 0), ("u2", 12, 5, 30_000)],
)
def test_an_image_is_scaled_by_what_it_holds(dtype, side, unit, offset, tmp_path):
    def show(answer, rng):
        grid = np.zeros((side, side, 3))
        grid[rng.integers(side), rng.integers(side), 1] = grid[3, 5 if answer else 1, 0] = 1
        return (offset + unit * grid).astype(dtype)

    space = Box(0, {"u1": 255, "u2": 65_535, "f4": np.inf}[dtype], (side, side, 3), dtype)
    agent = trained("dqn", space, show, steps=500)
    assert f"{side}x{side} with 3 channels last" in repr(agent)
    assert share_right(agent, space, show) == 1
    agent.export(tmp_path / "policy.onnx")
    obs = np.stack([show(answer, np.random.default_rng(0)) for answer in [0, 1]])
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(None, {"obs": obs})[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    "algorithm, settings",
    [("sac", {"recurrent": "gru"}), ("curl", {}), ("hiro", {}), ("ppo", {"curiosity": True})],
)
def test_an_image_of_floats_beside_other_parts_is_saved_and_exported(algorithm, settings, tmp_path):
    space = Dict(
        a=Discrete(3, start=2),
        b=Box(0, 900, (2, 14, 16)),
        c=Box(1e9, 1e9 + 1, (2,), np.float64),
        d=Box(0, 9, (12, 12), np.uint8),
    )
    settings |= {"features_dim": 8, "batch_size": 8}
    agent = small(algorithm, lambda: Bandit(UNIT, lambda o, a: a.item(), space), **settings)
    agent.learn(260).save(tmp_path / "agent")
    assert repr(agent).count("sees") == 2
    loaded = kr.load(tmp_path / "agent")
    loaded.export(tmp_path / "policy.py")
    exported = runpy.run_path(str(tmp_path / "policy.py"))
    for obs in [space.sample() for _ in range(3)]:
        action = agent.predict(obs)[0]
        assert loaded.predict(obs)[0] == action != agent.predict(obs | {"b": obs["b"] / 2})[0]
        assert exported["predict"](obs)[0] == pytest.approx(action, abs=1e-4)


def test_a_table_of_features_stays_a_vector_and_any_array_can():
    for shape, settings in [((15, 7), {}), ((32, 32), {"float_images": False})]:
        weights = kr.PPO(kr.Spaces(Box(0, 1, shape), Discrete(2)), **settings).parameters()
        assert (
            weights["obs_normalizer.mean"].size == len(weights["actor.0.weight"]) == np.prod(shape)
        )


def test_the_order_of_a_log_changes_no_statistic_and_a_shuffled_one_gets_its_episodes_back(
    tmp_path,
):
    env, rng, rows = gym.make("CartPole-v1"), np.random.default_rng(0), []
    obs = env.reset(seed=0)[0]
    for action in rng.integers(2, size=1500):
        next_obs, reward, terminated, truncated, _ = env.step(action)
        rows.append((obs, action, reward, next_obs, terminated, truncated))
        obs = env.reset()[0] if terminated else next_obs

    def given(order):
        agent = kr.C51(kr.Spaces(env.observation_space, env.action_space))
        agent.add_transitions(*(np.array(column)[order] for column in zip(*rows, strict=True)))
        return agent

    ends = np.array([row[4] for row in rows])
    first, *others = map(given, [np.arange(1500), rng.permutation(1500), np.argsort(ends)])
    assert all(same_weights(first, other) for other in others)
    others[0].save(tmp_path / "agent")
    assert (load_file(tmp_path / "agent")["store.successor"] < 1500).sum() == (~ends[:-1]).sum()
    returns = np.ones(1500)
    for t in np.flatnonzero(~ends[:-1]):
        returns[t + 1] += 0.99 * returns[t]
    assert first.parameters()["reward_normalizer.variance"] == pytest.approx(
        returns.var(), rel=0.05
    )


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_discrete_observation_is_stored_as_one_number(algorithm, tmp_path):
    space = Dict(cell=Discrete(2000, start=5), x=UNIT)

    def show(answer, rng):
        return {"cell": 1500 + answer, "x": np.float32([0])}

    agent = trained(algorithm, space, show, steps=1010)
    agent.save(tmp_path / "agent")
    assert 0 < load_file(tmp_path / "agent")["store.vector"].size <= 2 * 2 * 1010
    assert share_right(agent, space, show) == 1
