"""`auto` chooses from the spaces, the time limit and the budget, and gives way to any setting."""

from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, Bandit, Noise, same_weights
from gymnasium import spaces

CAMERA = spaces.Box(0, 255, (6, 6, 2), np.uint8)
QUICK = {"net_arch": [8], "learning_starts": 20}


@pytest.mark.parametrize("observed", [UNIT, spaces.Dict(eye=CAMERA, room=spaces.Discrete(5))])
@pytest.mark.parametrize(
    ("action_space", "chosen"),
    [
        (UNIT, kr.XQC),
        (spaces.Discrete(3), kr.Rainbow),
        (spaces.Box(-np.inf, np.inf, (2,)), kr.PPO),
        (spaces.MultiDiscrete([2, 3]), kr.PPO),
        (spaces.Dict(gear=spaces.Discrete(2), pedal=UNIT), kr.PPO),
    ],
)
def test_every_kind_of_space_gets_an_algorithm_that_takes_it(
    observed, action_space, chosen, capsys
):
    agent = kr.Auto(lambda: Bandit(action_space, observation_space=observed), net_arch=[8])
    agent.learn(2100 if chosen is kr.PPO else 200).learn(10)
    assert type(agent) is chosen and agent.updates > 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"auto chose {chosen.__name__.lower()}")


def test_a_team_and_bare_spaces(capsys):
    assert type(kr.make("Auto", "Navigation-v0")) is kr.MAPPO
    crowd = dict.fromkeys(range(17), UNIT)
    assert type(kr.Auto(kr.Spaces(crowd, crowd))) is kr.PPO
    capsys.readouterr()
    assert type(kr.Auto(kr.Spaces(UNIT, UNIT))) is kr.XQC
    assert capsys.readouterr().err.startswith("auto chose xqc")


def test_many_observed_numbers_get_wider_critics_unless_the_user_says_otherwise():
    def config(numbers, **settings):
        with kr.Auto(kr.Spaces(spaces.Box(-1, 1, (numbers,)), UNIT), **settings) as agent:
            return [agent.config[key] for key in ["critic_arch", "actor_learning_rate", "n_steps"]]

    assert config(63) == [None, None, 1]
    assert config(64) == config(64, ent_coef=0.1) == [[256, 256], 3e-4, 3]
    assert config(64, net_arch=[8], learning_rate=0.01) == [None, None, 3]


def test_a_plain_vector_of_medium_size_gets_embeddings():
    def size(numbers, **settings):
        observed = spaces.Box(-1, 1, (numbers,))
        return kr.Auto(kr.Spaces(observed, UNIT), **settings).config["sale_dim"]

    assert [size(numbers) for numbers in [15, 16, 63, 64]] == [0, 64, 64, 0]
    assert size(16, sale_dim=0) == size(16, recurrent="gru") == 0


def test_only_a_few_discrete_values_are_learned_as_a_table():
    def chosen(observed):
        return type(kr.Auto(kr.Spaces(observed, spaces.Discrete(3))))

    assert chosen(spaces.Discrete(500)) is chosen(spaces.MultiDiscrete([4] * 8)) is kr.DoubleDQN
    assert chosen(spaces.MultiDiscrete([4] * 9)) is kr.Rainbow
    assert chosen(spaces.Dict(room=spaces.Discrete(5), level=UNIT)) is kr.Rainbow


def test_it_finds_the_shortest_way_along_the_cliff():
    """Uncorrected 3-step returns keep away from the edge, where exploring has fallen."""
    agent = kr.Auto("CliffWalking-v1", eval_max_steps=50).learn(20_000)
    assert agent.evaluate(1).mean == -13


def test_neither_a_name_nor_a_preset_matters():
    named, made = (kr.Auto(env) for env in ["MountainCar-v0", gym.make("MountainCar-v0")])
    assert named.config == made.config and named.preset is None
    with pytest.raises(kr.InputError, match="auto takes no preset"):
        kr.make("auto", "MountainCar-v0", preset="reference")


@pytest.mark.parametrize(
    ("limit", "warm_up"), [(20, 1000), (200, 2000), (5000, 10_000), (-1, 5000)]
)
@pytest.mark.parametrize("env", ["Pendulum-v1", "gym:Pendulum-v1"])
def test_the_warm_up_follows_the_time_limit(env, limit, warm_up):
    agent = kr.Auto(env, steps=200_000, env_kwargs={"max_episode_steps": limit})
    assert agent.config["learning_starts"] == warm_up


def test_only_with_goals_is_the_horizon_shorter_than_an_episode():
    def gamma(env, limit=20, **kwargs):
        return kr.Auto(env, env_kwargs={"max_episode_steps": limit, **kwargs}).config["gamma"]

    assert {gamma(env) for env in ["Pendulum-v1", "CartPole-v1", "Taxi-v4"]} == {0.99}
    assert gamma("Navigation-v0", 25) == gamma("Navigation-v0", 25, agents=17) == 0.97
    assert [gamma("BitFlip-v0", limit) for limit in [8, 50, 1000]] == [0.9, 0.96, 0.99]


def test_the_first_learn_gives_the_budget_unless_steps_does(capsys):
    def warm_up(**settings):
        agent = kr.Auto("Pendulum-v1", net_arch=[8], **settings).learn(300)
        return agent.learn(900).config["learning_starts"]

    assert [warm_up(), warm_up(steps=2000), warm_up(learning_starts=5)] == [30, 200, 5]
    lines = capsys.readouterr().err.splitlines()
    assert "learning_starts=30" in lines[0] and "learning_starts" not in lines[2]


def test_a_run_that_outgrows_its_first_learn_says_so():
    with pytest.warns(kr.KestrelWarning, match="total as steps"):
        kr.Auto("CartPole-v1", net_arch=[8]).learn(250).learn(2750)
    declared = kr.Auto("CartPole-v1", net_arch=[8], steps=3000)
    assert declared.learn(400).learn(2600).config["learning_starts"] == 300


@pytest.mark.parametrize(
    ("numbers", "steps", "updates", "rate_left"),
    [
        (3, 150_000, 2, 0.1),
        (3, 150_001, 1, 0.1),
        (16, 100_000, 1, 0.1),
        (64, 100_000, 1, 0.7),
        (64, 10**6, 1, 0.1),
    ],
)
def test_a_short_run_gets_more_updates_or_keeps_more_of_its_rate(
    numbers, steps, updates, rate_left
):
    config = kr.Auto(kr.Spaces(spaces.Box(-1, 1, (numbers,)), UNIT), steps=steps).config
    assert (config["gradient_steps"], config["lr_final_fraction"]) == (updates, rate_left)


def test_more_environments_get_as_many_updates_for_each_step():
    vector = gym.make_vec("Pendulum-v1", 4, "sync")
    agents = [kr.Auto("Pendulum-v1", **QUICK), kr.Auto("Pendulum-v1", n_envs=4, **QUICK)]
    assert [agent.learn(400).updates for agent in [*agents, kr.Auto(vector, **QUICK)]] == [760] * 3


def test_a_simulator_that_opens_only_once_is_closed_after_the_look():
    class Exclusive(Noise):
        is_open = False

        def __init__(self):
            assert not Exclusive.is_open
            super().__init__()
            Exclusive.is_open = True

        def close(self):
            Exclusive.is_open = False

    assert kr.Auto(Exclusive, **QUICK).learn(100).updates > 0


def test_weights_that_are_older_than_a_setting_keep_its_default():
    stored = Path(__file__).parents[1] / "crates/rl/tests/stored/1/rainbow"
    agent = kr.Auto("CartPole-v1", init_from=stored)
    assert agent.config["norm"] == "none" and same_weights(agent, kr.load(stored))


def test_the_learning_rate_governs_the_embeddings_too():
    def moves(**settings):
        agent = kr.XQC("Pendulum-v1", sale_dim=4, **QUICK, **settings)
        before, name = agent.parameters(), "embeddings.state.0.weight"
        return np.abs(agent.learn(60).parameters()[name] - before[name]).max() > 1e-6

    assert moves() and moves(learning_rate=0, sale_learning_rate=1e-3)
    assert not moves(learning_rate=0)


def test_a_setting_of_another_algorithm_names_the_choice():
    with pytest.raises(kr.InputError, match=r"auto chose xqc.*clip_range.*belongs to ppo"):
        kr.Auto("Pendulum-v1", clip_range=0.1)


def test_a_rollouts_length_is_not_taken_for_a_returns():
    for env in ["Pendulum-v1", "CartPole-v1"]:
        with pytest.raises(kr.InputError, match=r"auto chose .*n-step return.* 2048"):
            kr.Auto(env, n_steps=2048)
        assert kr.Auto(env, n_steps=5).config["n_steps"] == 5
    switches = kr.Spaces(UNIT, spaces.MultiBinary(2))
    assert kr.Auto(switches, n_steps=2048).config["n_steps"] == 2048


def test_the_command_a_grid_a_stored_config_and_python_train_alike(kestrel, tmp_path):
    (tmp_path / "own.toml").write_text("net_arch = [8]\nenv_kwargs = { max_episode_steps = 100 }")
    kestrel("train auto Pendulum-v1 --config own.toml --steps 400 --seed 2 --out one")
    kestrel("train auto Pendulum-v1 --config own.toml --steps 400 --seeds 1-2 --out grid")
    kestrel("train xqc Pendulum-v1 --config one/config.toml --out again")
    agent = kr.Auto("Pendulum-v1", config=tmp_path / "own.toml", seed=2).learn(400)
    assert (agent.config["learning_starts"], agent.updates) == (40, 720)
    for run in ["one", "grid/seed-2", "again"]:
        assert same_weights(agent, kr.load(tmp_path / run)), run
    assert "learning_starts = 2000" in kestrel("config auto Pendulum-v1")
    assert "learning_starts = 1000\n" in kestrel("config auto Pendulum-v1 --config own.toml")
    assert "name one too" in kestrel("config auto", 2)


def test_a_search_starts_from_the_choice(kestrel, tmp_path):
    (tmp_path / "space.toml").write_text("tau = [0.1, 0.2]")
    small = "--set net_arch=8 --set eval_episodes=1 --steps 300 --seeds 1 --check-seeds 2"
    said = kestrel(f"tune auto Pendulum-v1 --space space.toml --trials 1 {small} --out study")
    assert "kestrel train xqc Pendulum-v1" in said
    assert "learning_starts = 30\n" in (tmp_path / "study" / "best.toml").read_text()


def test_it_waits_for_the_larger_reward_under_a_short_time_limit():
    class Invest(gym.Env):
        """Action 0 pays 1 at once, and action 1 pays 7.5 after five steps."""

        observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.waited = 0
            return 0, {}

        def step(self, action):
            if self.waited == action == 0:
                return 0, 1.0, False, False, {}
            self.waited = (self.waited + 1) % 5
            return self.waited, 7.5 * (self.waited == 0), False, False, {}

    def limited():
        return gym.wrappers.TimeLimit(Invest(), 20)

    assert kr.Auto(limited, net_arch=[32, 32]).learn(20_000).evaluate(1).mean == 30


@pytest.mark.parametrize(
    ("actions", "steps"), [(spaces.Discrete(3), 30_000), (spaces.Box(0, 2), 6000)]
)
def test_it_buys_in_the_morning_what_sells_in_the_evening(actions, steps):
    class Battery(gym.Env):
        """It holds 6 units, and trades one an hour. The best day earns 127.7."""

        observation_space, action_space = spaces.Box(0, 24, (2,)), actions

        def reset(self, *, seed=None, options=None):
            self.charge = self.hour = 0
            return np.zeros(2), {}

        def step(self, action):
            bought = np.clip(np.sum(action) - 1, -self.charge, 6 - self.charge)
            price = 50 - 15 * np.cos(2 * np.pi * (self.hour - 3) / 28)
            self.charge, self.hour = self.charge + bought, self.hour + 1
            paid = bought * price * (1 if bought > 0 else 0.9)
            return np.array([self.charge, self.hour]), -paid, self.hour == 24, False, {}

    agent = kr.Auto(lambda: gym.wrappers.TimeLimit(Battery(), 24)).learn(steps)
    assert agent.evaluate(1).mean > 90


@pytest.mark.parametrize(("algorithm", "env"), [("xqc", "Pendulum-v1"), ("rainbow", "Acrobot-v1")])
def test_weights_from_a_file_decide_the_networks_shape(algorithm, env, kestrel, tmp_path):
    first = kr.make(algorithm, env, net_arch=[8])
    first.save_policy(tmp_path / "first")
    kestrel(f"train auto {env} --init-from first --steps 200 --set eval_episodes=1 --out run")
    assert kr.load(tmp_path / "run").config["norm"] == first.config["norm"] != "layer"


@pytest.mark.parametrize(
    ("side", "high", "shifts"), [(64, 255, True), (28, 255, False), (64, 3, False)]
)
def test_only_a_cameras_images_are_shifted(side, high, shifts):
    given = kr.Spaces(spaces.Box(0, high, (side, side, 3), np.uint8), spaces.Box(-1, 1, (1,)))
    assert kr.Auto(given, buffer_size=100).config["augment"] is shifts


def test_config_plans_for_its_steps(kestrel):
    text = kestrel("config auto Pendulum-v1 --steps 8k")
    assert "\nsteps = 8000\n" in text and "\nlearning_starts = 800\n" in text


def test_it_says_that_unbounded_actions_cost_steps(capsys):
    kr.Auto(kr.Spaces(UNIT, spaces.Box(-np.inf, np.inf, (1,))))
    assert "ppo, because the actions are unbounded" in capsys.readouterr().err
