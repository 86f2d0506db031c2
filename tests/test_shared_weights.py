"""Teams as a batch with a row for each agent."""

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, DISCRETE, UNIT, known, same_weights, small
from gymnasium.spaces import Box, Discrete, Tuple
from mpe2 import simple_spread_v4
from pettingzoo import ParallelEnv
from safetensors.numpy import load_file
from test_teams import LATE, LEVER, SPEAKER, Squad


class Roles(ParallelEnv):
    """All see the same cue. Even agents are paid for following it, and odd ones for the opposite.

    With a `delay`, the cue is hidden for so many steps before the one that is paid.
    """

    def __init__(self, agents=2, action=None, delay=0):
        self.possible_agents, self.delay = [f"agent_{i}" for i in range(agents)], delay
        self.action = action or Discrete(2)

    def observation_space(self, agent):
        return UNIT

    def action_space(self, agent):
        return self.action

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        self.cues = {agent: self.rng.choice([-1, 1]) for agent in self.agents}
        return {agent: [cue] for agent, cue in self.cues.items()}, {}

    def step(self, actions):
        is_last, self.time = self.time == self.delay, self.time + 1
        rewards = {}
        for place, (agent, action) in enumerate(actions.items()):
            side = 2 * action - 1 if isinstance(self.action, Discrete) else action[0]
            rewards[agent] = float(is_last * side * self.cues[agent] * (-1) ** place)
        self.agents = [] if is_last else self.agents
        each = [dict.fromkeys(actions, own) for own in [[0.0], is_last, False, {"cost": 0.0}]]
        return each[0], rewards, *each[1:]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_learns_who_each_agent_is(algorithm):
    action = Discrete(2) if algorithm in DISCRETE else UNIT
    agent = small(algorithm, lambda: Roles(action=action), seed=1)
    agent.learn(1200 if "buffer_size" in agent.config else 8000)
    assert min(own.mean() for own in agent.evaluate(40).agent_returns.values()) > 0.7


class Alone(gym.Env):
    """The one agent of `Roles`."""

    def __init__(self, action):
        self.roles = Roles(1, action, delay=2)
        self.observation_space, self.action_space = UNIT, action

    def reset(self, seed=None, options=None):
        return self.roles.reset(seed)[0]["agent_0"], {}

    def step(self, action):
        return tuple(part["agent_0"] for part in self.roles.step({"agent_0": action}))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_team_of_one_learns_exactly_as_a_single_agent(algorithm):
    action = Discrete(2) if algorithm in DISCRETE else UNIT
    team, alone = (
        small(algorithm, env, n_envs=2, recurrent="gru", memory_size=4).learn(300).parameters()
        for env in [lambda: Roles(1, action, delay=2), lambda: Alone(action)]
    )
    assert all(np.array_equal(team[f"groups.0.{name}"], own) for name, own in alone.items())


def test_agents_of_a_large_team_are_told_apart():
    agent = small("ppo", lambda: Roles(70), n_steps=16, batch_size=256).learn(400)
    assert agent.evaluate(5).mean > 0.8


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "impala"])
def test_each_agent_has_a_memory_of_its_own(algorithm):
    settings = {"recurrent": "gru", "memory_size": 16, "n_envs": 2}
    agent = small(
        algorithm, lambda: Roles(3, delay=2), **settings | known(algorithm, {"ent_coef": 0.3})
    )
    assert agent.learn(3000 if algorithm == "dqn" else 8000).evaluate(40).mean > 0.8


@pytest.mark.parametrize("algorithm", ["ppo", "mappo", "sac"])
def test_unequal_agents_that_come_and_go_each_learn(algorithm):
    agent = small(algorithm, Squad, gamma=0.5, n_envs=2)
    agent.learn(3000 if algorithm == "sac" else 12_000)
    means = {name: returns.mean() for name, returns in agent.evaluate(100).agent_returns.items()}
    assert means == pytest.approx({"speaker": 6, "7": 0, "('late', 0)": 2}, abs=0.9)
    logged = {key for row in agent.history for key in row}
    assert all(
        any(key.startswith("train/") and key.endswith(name) for key in logged) for name in means
    )

    obs, masks = {SPEAKER: {"x": [1.0], "day": 2}, LEVER: [1.0]}, {SPEAKER: [1, 1, 0]}
    actions, _ = agent.predict(obs, action_masks=masks)
    seen = agent.inspect(obs, action_masks=masks)
    assert list(actions) == list(seen) == list(obs) and actions[SPEAKER] == 0
    assert seen[SPEAKER]["probs"][2] == 0
    assert np.clip(seen[LEVER]["mean"], 10, 20) == pytest.approx(actions[LEVER])


@pytest.mark.filterwarnings("ignore:nothing is learned")
def test_an_agent_is_stored_only_for_the_steps_in_which_it_acted(tmp_path):
    small("sac", Squad).learn(8).save(tmp_path / "agent")
    tensors = load_file(tmp_path / "agent")
    none = 2**32 - 1
    expected = {
        SPEAKER: ([1, none, 3, none], [False, True] * 2),
        LEVER: ([1, 2, 3, none, 5, 6, 7, none], [False] * 8),
        LATE: ([1, none, 3, none], [False] * 4),
    }
    for group, wanted in enumerate(expected.values()):
        columns = [tensors[f"groups.{group}.store.{name}"] for name in ["successor", "terminated"]]
        assert tuple(column.tolist() for column in columns) == wanted


def test_groups_say_who_shares_weights():
    def groups(**settings):
        names = kr.PPO(lambda: Roles(4), **settings).parameters()
        return len({name.split(".")[1] for name in names})

    assert [groups(), groups(groups=[]), groups(groups="agent_0|agent_3")] == [1, 4, 3]
    assert groups(groups=["agent*"]) == 1
    for env, wanted, cause in [
        (Roles, ["red*"], "no agent is called so; there are agent_0, agent_1"),
        (Roles, ["agent*", "agent_1"], "in both"),
        (Squad, ["speaker|7"], "different spaces.*set groups to auto"),
        ("CartPole-v1", [], "there is one agent"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            kr.PPO(env, groups=wanted)
    kr.PPO(Squad, groups="auto")


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("ppo", {"groups": ["agent_0|agent_2"], "recurrent": "gru", "target_kl": 0.002}),
        ("td3", {"groups": [], "prioritized": True, "curiosity": True}),
        ("impala", {"groups": ["agent_1|agent_2"]}),
    ],
)
def test_a_team_in_groups_resumes_exactly(algorithm, settings, tmp_path):
    def new():
        return small(algorithm, "Navigation-v0", steps=600, n_envs=2, **settings)

    new().learn(310).save(tmp_path / "agent")
    assert same_weights(kr.load(tmp_path / "agent").learn(290), new().learn(600))


def test_the_callers_loop_learns_as_the_agents_own():
    class Seeded(Roles):
        def reset(self, seed=None, options=None):
            return super().reset(None if seed is None else 1)

    env = Seeded(action=UNIT, delay=1)
    both = dict.fromkeys(env.possible_agents, UNIT)
    called, (obs, _) = small("mappo", kr.Spaces(both, both), n_envs=1, steps=300), env.reset(1)
    for _ in range(300):
        actions = called.act(obs)
        following, *outcome, _ = env.step(actions)
        called.observe(obs, actions, outcome[0], following, *outcome[1:])
        called.update()
        obs = following if env.agents else env.reset()[0]
    own = small("mappo", lambda: Seeded(action=UNIT, delay=1), n_envs=1).learn(300)
    assert own.updates > 0 and same_weights(own, called)


def test_a_log_of_a_team_is_cloned():
    both, cue = dict.fromkeys("ab", UNIT), np.random.default_rng(0).choice([-1.0, 1.0], (200, 1))
    agent = small("bc", kr.Spaces(both, both), steps=300)
    obs, paid = dict.fromkeys("ab", cue), dict.fromkeys("ab", np.zeros(200))
    agent.add_transitions(obs, {"a": cue / 2, "b": -cue / 2}, paid, obs, True, False)
    actions, _ = agent.learn(300).predict({"a": [1.0], "b": [1.0]})
    assert [own[0] for own in actions.values()] == pytest.approx([0.5, -0.5], abs=0.1)


def test_ids_modules_turns_and_workers_give_the_same_run():
    runs = [
        (simple_spread_v4.parallel_env, 0),
        (simple_spread_v4.env, 0),
        ("pz:mpe2.simple_spread_v4", 2),
    ]
    first, *others = (
        small("mappo", env, n_envs=2, n_steps=32, workers=workers).learn(64)
        for env, workers in runs
    )
    assert first.updates > 0 and all(same_weights(first, other) for other in others)


class Tuples(gym.Env):
    """`Roles` in Gymnasium's convention for several agents."""

    n_agents = 2
    observation_space, action_space = Tuple([Box(-1, 1, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def __init__(self):
        self.roles = Roles()

    def reset(self, seed=None, options=None):
        return tuple(self.roles.reset(seed)[0].values()), {}

    def step(self, actions):
        obs, rewards, *_ = self.roles.step(dict(zip(self.roles.agents, actions, strict=True)))
        return tuple(obs.values()), list(rewards.values()), True, False, {}


def test_tuples_with_a_list_of_rewards_are_a_team():
    assert same_weights(*(small("ppo", env, n_envs=2).learn(300) for env in [Tuples, Roles]))


def test_such_a_team_has_one_cost_and_a_mask_for_each_agent():
    class Masked(Tuples):
        def reset(self, seed=None, options=None):
            return super().reset(seed)[0], {"action_mask": [[1, 0], [0, 1]]}

        def step(self, actions):
            assert actions == (0, 1)
            return *super().step(actions)[:4], {"cost": 1.0}

    assert kr.PPO(Masked).evaluate(20, deterministic=False).costs.tolist() == [1] * 20


@pytest.mark.filterwarnings("ignore:nothing is learned")
def test_an_agent_that_leaves_does_not_cut_the_others_episodes(tmp_path):
    class Leaving(Roles):
        def step(self, actions):
            result = super().step(actions)
            self.agents = self.agents[:1]
            return result

    small("mappo", lambda: Leaving(delay=2), n_envs=1).learn(3).save(tmp_path / "agent")
    assert load_file(tmp_path / "agent")["groups.0.store.successor"].view(np.int32).tolist() == [
        2,
        -1,
        3,
        -1,
    ]


def test_an_agent_that_a_log_lacks_learns_from_its_own_steps():
    agent = small("dqn", Roles, groups=[], data_fraction=0.5)
    obs = {"agent_0": np.ones((50, 1))}
    agent.add_transitions(
        obs, {"agent_0": np.ones(50, int)}, {"agent_0": np.ones(50)}, obs, True, False
    )
    assert agent.learn(1200).evaluate(40).mean > 0.9
