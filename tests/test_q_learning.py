"""What the Q-learners show and carry in Python."""

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, Bandit, small
from gymnasium.spaces import Box, Discrete


@pytest.mark.parametrize("algorithm", ["c51", "rainbow", "qr-dqn", "iqn"])
def test_distributions_come_in_the_rewards_units_and_average_to_q(algorithm):
    env = Bandit(Discrete(3), lambda obs, action: 500.0 * action)
    agent = small(algorithm, env, exploration_final_eps=1).learn(3000)
    one, batch = agent.inspect([0.5]), agent.inspect([[0.5], [-0.5]])
    assert all(np.allclose(one[key], batch[key][0]) for key in one.keys() - {"atoms", "fractions"})
    if "atoms" in batch:
        assert batch["atom_probs"].shape == (2, 3, 51)
        means = batch["atom_probs"] @ batch["atoms"]
    else:
        assert batch["quantiles"].shape == (2, 3, len(batch["fractions"]))
        means = batch["quantiles"].mean(-1)
    assert means == pytest.approx(batch["q"], abs=0.01)
    assert one["q"] == pytest.approx([0, 500, 1000], abs=100)


def test_narrow_atoms_are_a_warning():
    with pytest.warns(kr.KestrelWarning, match="v_min and v_max"):
        small("c51", Bandit(Discrete(2), lambda *_: 7.0), v_min=0, v_max=5).learn(1000)


def test_the_head_that_explores_is_predicts_state():
    quiet = {"exploration_initial_eps": 0, "exploration_final_eps": 0, "learning_starts": 0}
    agent = kr.BootstrappedDQN(kr.Spaces(UNIT, Discrete(9)), n_heads=8, **quiet)
    obs = np.zeros((50, 1))
    first, state = agent.predict(obs, deterministic=False)
    again, kept = agent.predict(obs, state, deterministic=False)
    assert len(set(first)) > 1 and (first == again).all() and (state == kept).all()
    _, mixed = agent.predict(obs, state, np.arange(50) < 25, deterministic=False)
    assert (mixed[25:] == state[25:]).all() and (mixed[:25] != state[:25]).any()
    assert agent.predict(obs, state)[1] is None
    for arguments, cause in [((state[:3],), "state is"), ((state, [True] * 3), "episode_start is")]:
        with pytest.raises(kr.InputError, match=cause):
            agent.predict(obs, *arguments, deterministic=False)


def test_c51_has_room_for_a_rare_large_reward_and_warns_if_given_atoms_cut_it_off():
    steps = iter(range(10_000))
    env = Bandit(Discrete(1), lambda *_: 1000.0 if next(steps) % 250 == 0 else 1.0)
    with pytest.warns(kr.KestrelWarning, match="v_min and v_max"):
        small("c51", env, v_min=0, v_max=10).learn(3000)
    assert small("c51", env).learn(3000).inspect([0.0])["value"] == pytest.approx(5, abs=3)


def test_iqn_with_one_hidden_layer_keeps_its_distribution():
    rng = np.random.default_rng(0)
    env = Bandit(Discrete(1), lambda *_: rng.uniform(0, 10), Box(0, 0, (1,)))
    agent = small("iqn", env, net_arch=[64], kappa=0.01).learn(4000)
    assert np.ptp(agent.inspect([0.0])["quantiles"]) > 6
