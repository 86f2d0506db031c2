"""More steps give more learning, and what is learned stays."""

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, Bandit, Noise, same_weights, small
from gymnasium.spaces import Box, Discrete
from test_scales import Quiz


def logged(agent, name):
    return [row[f"train/{name}"] for row in agent.history if f"train/{name}" in row]


def test_a_run_that_is_made_longer_starts_its_rate_afresh(tmp_path):
    agent = small("ppo", "CartPole-v1", n_envs=1, lr_schedule="linear", log_every=128).learn(256)
    agent.save(tmp_path / "agent")
    for own in [agent, kr.load(tmp_path / "agent", steps=768)]:
        rates = logged(own.learn(512), "learning_rate")
        assert rates == pytest.approx([2e-3, 1e-3, 2e-3, 1.5e-3, 1e-3, 5e-4])


@pytest.mark.parametrize(("piece", "n_envs"), [(1, 1), (4, 1), (12, 1), (1, 8), (32, 8)])
def test_the_shortest_pieces_learn_at_about_half_the_rate_or_more(piece, n_envs):
    settings = {"lr_schedule": "linear", "learning_rate": 1e-3, "train_freq": 4, "n_envs": n_envs}
    agent, rates = small("dqn", "CartPole-v1", **settings).learn(320), []

    def note(event):
        if event.kind == "update":
            rates.append(event.metrics["train/learning_rate"])

    while agent.steps < 800:
        agent.learn(piece, note)
    assert len(rates) == 120 // n_envs and min(rates) > 2e-4 and np.mean(rates) > 4.9e-4


def test_pieces_that_overshoot_a_declared_end_do_not_restart_the_rate():
    settings = {"lr_schedule": "linear", "n_envs": 8, "train_freq": 1, "log_every": 40}
    agent = small("dqn", "CartPole-v1", steps=1000, learning_starts=50, **settings)
    for _ in range(10):
        agent.learn(100)
    assert agent.steps == 1040 and max(logged(agent, "learning_rate")[-3:]) < 3e-4


def test_short_pieces_that_leave_epsilon_at_its_end_say_so():
    def pieces(**settings):
        agent = small("dqn", "CartPole-v1", **settings)
        return [agent.learn(250) for _ in range(12)]

    with pytest.warns(kr.KestrelWarning, match="total as steps"):
        pieces()
    assert pieces(steps=3000)[-1].steps == 3000


def test_a_log_is_learned_one_update_at_a_time():
    obs = np.linspace(-1, 1, 300)[:, None]
    agent = kr.BC(data={"obs": obs, "actions": obs / 2}, net_arch=[16], learning_rate=0.01)
    for _ in range(400):
        agent.learn(1)
    assert agent.predict([[-0.5], [0.5]])[0].ravel() == pytest.approx([-0.25, 0.25], abs=0.05)


def test_a_rate_that_has_fallen_before_the_end_starts_afresh():
    settings = {"lr_schedule": "linear", "log_every": 128, "schedule_steps": 256}
    rates = logged(small("ppo", Noise, **settings).learn(768), "learning_rate")
    assert rates == pytest.approx([2e-3, 1e-3, 2e-3, 1.5e-3, 1e-3, 5e-4])


@pytest.mark.filterwarnings("ignore:on a log alone")
def test_updates_on_a_log_go_on_learning_past_the_planned_steps():
    agent = small(
        "dqn", kr.Spaces(UNIT, Discrete(2)), lr_schedule="linear", steps=100, log_every=100
    )
    obs = np.linspace(-1, 1, 300)[:, None]
    agent.add_transitions(obs, obs[:, 0] > 0, obs[:, 0], obs, True, False)
    for _ in range(300):
        agent.update()
    assert min(logged(agent, "learning_rate")[:-1]) > 5e-4


def test_a_longer_run_explores_as_if_it_had_been_planned():
    planned, longer = (small("dqn", "CartPole-v1", preset=None, log_every=100) for _ in range(2))
    epsilons = logged(longer.learn(500).learn(4500), "epsilon")[-45:]
    assert epsilons == logged(planned.learn(5000), "epsilon")[-45:] and epsilons[0] > 0.4


def test_pieces_of_a_declared_run_equal_one_call():
    whole, pieces = (small("dqn", "CartPole-v1", steps=900) for _ in range(2))
    assert same_weights(whole.learn(900), pieces.learn(300).learn(1).learn(599))


def test_ppo_keeps_what_it_has_solved():
    def room(answer, rng):
        grid = np.ones((7, 7, 3), np.uint8)
        grid[rng.integers(7), rng.integers(7), 1] = grid[3, 5 if answer else 1, 0] = 2
        return grid

    # Scaled by their bounds, the two answers look alike, so a step for one moves the other too.
    space = Box(0, 2, (7, 7, 3), np.uint8)
    agent = kr.PPO(lambda: Quiz(space, room), image_scale="bounds", steps=8 * 2048, seed=10)
    assert min([agent.learn(2048).evaluate(100).mean for _ in range(8)][2:]) == 1


def test_target_kl_ends_a_rollouts_updates_before_the_step_that_shows_too_much():
    def run(target_kl):
        seen = []
        agent = small("ppo", Quiz, n_epochs=50, batch_size=128, target_kl=target_kl)
        return agent.learn(128, lambda event: seen.append(event.kind)), seen

    (free, _), (held, seen) = run(None), run(0.002)
    assert free.updates == 50 and 1 < held.updates < 50 and "update" in seen
    assert logged(held, "stopped_after") == [held.updates]
    same = small("ppo", Quiz, n_epochs=held.updates, batch_size=128).learn(128)
    assert same_weights(held, same) and held.learn(128).updates > same.updates


def test_impala_stays_at_the_optimum_however_narrow_its_policy_grows():
    low, high, best = np.float32([0, -5]), np.float32([1, 20]), np.array([0.15, -2])
    env = Bandit(Box(low, high), lambda obs, action: -np.abs((action - best) / (high - low)).sum())
    agent = kr.IMPALA(env, net_arch=[32, 32], learning_rate=2e-3, n_steps=8, policy_lag=1)
    for _ in range(6):
        assert (np.abs(agent.learn(10_000).predict([0.0])[0] - best) < 0.05 * (high - low)).all()


SMALL_HIRO = {"net_arch": [64, 64], "batch_size": 64, "learning_rate": 1e-3, "threads": 1}


@pytest.mark.parametrize("goal_reward", ["progress", "distance"])
def test_hiro_is_not_paid_to_fail(goal_reward):
    class Ledge(Noise):
        """Any push to the left ends the episode."""

        action_space = UNIT

        def step(self, action):
            obs, _, is_cut, *_ = super().step(0)
            return obs, 1.0, bool(action[0] < -0.5), is_cut, {}

    agent = small("hiro", Ledge, goal_reward=goal_reward, gamma=0.9, tau=0.05).learn(2000)
    assert agent.evaluate(20).mean > 7


def test_hiro_learns_tasks_that_need_no_hierarchy():
    agent = small("hiro", lambda: Bandit(UNIT, lambda obs, action: -abs(action - obs / 2).item()))
    assert agent.learn(2000).evaluate(50).mean > -0.12
    pendulum = kr.HIRO("Pendulum-v1", train_freq=2, **SMALL_HIRO).learn(24_000)
    assert pendulum.evaluate(10).mean > -400
