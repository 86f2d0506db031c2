"""Environments that draw from global generators, and evaluations that draw their actions."""

import random
import sys
from types import SimpleNamespace

import kestrel_rl as kr
import numpy as np
import pytest
from envs import Bandit, Noise, same_weights, small
from gymnasium.spaces import Discrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv


class Global(Noise):
    def __init__(self):
        super().__init__()
        self.offset = np.random.uniform(0, 0.1)

    def draw(self):
        return np.float32([np.random.normal(0, 0.1) + random.uniform(-0.5, 0.5) + self.offset])


class Unmade(Global):
    """It draws nothing as it is made."""

    def __init__(self):
        Noise.__init__(self)
        self.offset = 0


def learned(env, callback=None, **settings):
    return small("ppo", env, n_steps=64, **settings).learn(512, callback)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Global,
        Unmade,
        lambda: lambda: SyncVectorEnv([Global] * 2),
        lambda: lambda: AsyncVectorEnv([Unmade] * 2),
    ],
)
def test_training_and_evaluation_repeat_under_a_seed(make):
    with learned(make()) as one:
        np.random.random(), random.random()
        with learned(make()) as two, learned(make(), seed=1) as other:
            assert same_weights(one, two) and not same_weights(one, other)
            assert one.evaluate(3) == two.evaluate(3) == one.evaluate(3) != one.evaluate(3, seed=1)


def test_workers_draw_the_same():
    serial = learned(Global, n_envs=2)
    with learned(Global, n_envs=2, workers=2) as shared_out:
        assert same_weights(serial, shared_out) and serial.evaluate(3) == shared_out.evaluate(3)


@pytest.mark.parametrize("n_envs", [1, 2])
def test_watching_changes_neither_the_run_nor_the_users_own_streams(n_envs):
    def draw():
        return np.random.normal(), random.random()

    def watch(event):
        drawn.append(draw())
        event.agent.evaluate(1, seed=len(drawn))

    plain, drawn = learned(Global, n_envs=n_envs), []
    np.random.seed(5), random.seed(5)
    assert same_weights(plain, learned(Global, watch, n_envs=n_envs, eval_every=55))
    kr.evaluate(lambda obs: drawn.append(draw()) or 0, Global, 1)
    drawn.append(draw())
    np.random.seed(5), random.seed(5)
    assert drawn == [draw() for _ in drawn]


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64])
def test_the_second_of_a_pair_of_normal_draws_is_kept_with_any_bit_generator(kind):
    before = np.random.get_bit_generator()
    try:
        np.random.set_bit_generator(kind(3))
        first = np.random.normal()
        assert kr.evaluate(lambda obs: 1, Global, 2) == kr.evaluate(lambda obs: 1, Global, 2)
        assert [first, *np.random.normal(size=2)] == list(np.random.RandomState(kind(3)).randn(3))
    finally:
        np.random.set_bit_generator(before)


def test_pytorchs_generator_is_seeded_if_it_is_imported(monkeypatch):
    class Generator:
        """Stands in for PyTorch's, whose states are tensors."""

        rng = random.Random()

        def get_state(self):
            state = self.rng.getstate()
            return SimpleNamespace(own=state, numpy=lambda: np.array(state[1]))

        def set_state(self, state):
            self.rng.setstate(state.own)

        def manual_seed(self, seed):
            self.rng.seed(seed)

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(default_generator=Generator()))
    others = {key: own for key, own in kr._global_rng._generators.items() if key != "torch"}
    monkeypatch.setattr(kr._global_rng, "_generators", others)
    env, before = Bandit(Discrete(2), lambda *_: Generator.rng.random()), Generator.rng.getstate()
    assert kr.evaluate(lambda obs: 0, env, 3) == kr.evaluate(lambda obs: 0, env, 3)
    assert Generator.rng.getstate() == before


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_stochastic_evaluation_draws_as_training_does_and_repeats(algorithm, tmp_path):
    def make():
        return Bandit(Discrete(2), lambda obs, action: float(action))

    agent = small(algorithm, make)
    agent.set_parameters(
        {name: 0 * x for name, x in agent.parameters().items() if "weight" in name}
    )
    agent.save_policy(tmp_path / "policy")
    drawn = agent.evaluate(100, deterministic=False)
    assert agent.evaluate(100).std == 0 and 0.3 < drawn.mean < 0.7
    assert drawn != agent.evaluate(100, seed=1, deterministic=False)
    assert drawn == agent.evaluate(100, SyncVectorEnv([make] * 3), deterministic=False)
    assert drawn == kr.Policy.load(tmp_path / "policy").evaluate(100, make, deterministic=False)


def test_the_command_draws_the_same_actions(kestrel, tmp_path):
    agent = kr.PPO("CartPole-v1")
    agent.save_policy(tmp_path / "policy")
    drawn = agent.evaluate(1, deterministic=False).mean
    assert drawn != agent.evaluate(1).mean
    assert kestrel("eval policy --episodes 1 --stochastic --json")[0]["return_mean"] == drawn
    assert f": {drawn:.0f} steps" in kestrel("play policy --out video.gif --stochastic")


def test_eval_epsilon_is_the_share_of_random_actions():
    agent = small("dqn", Bandit(Discrete(2), lambda obs, action: float(action))).learn(600)
    assert agent.evaluate(100).mean == 1
    agent.set(eval_epsilon=0.4)
    assert agent.evaluate(1000).mean == pytest.approx(0.8, abs=0.05)
