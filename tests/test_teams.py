"""PettingZoo's parallel environments, and dicts by agent."""

import json
import subprocess
import sys

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, Boom, same_weights, small
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from mpe2 import simple_speaker_listener_v4
from pettingzoo import ParallelEnv

SPEAKER, LEVER, LATE = "speaker", 7, ("late", 0)


class Squad(ParallelEnv):
    """Unequal agents under odd ids, in episodes of four steps. Each is paid for its own action.

    `SPEAKER` picks the best option that its mask allows, and leaves with 5 more at step 2. `LEVER`
    follows its observation, and `LATE` joins at step 2. Arrays and lists are reused.
    """

    possible_agents = (SPEAKER, LEVER, LATE)

    def __init__(self, spoil=lambda result: result):
        self.agents, self.spoil, self.cue = [], spoil, np.zeros(1, np.float32)

    def observation_space(self, agent):
        return Dict(x=UNIT, day=Discrete(2, start=1)) if agent == SPEAKER else UNIT

    def action_space(self, agent):
        return {SPEAKER: Discrete(3, start=-1), LEVER: Box(10, 20, (1,))}.get(
            agent, Box(0, 1, (2, 2))
        )

    def show(self, agents):
        self.cue[0] = self.rng.choice([-1, 1])
        self.mask = np.array([1, 1, self.cue[0] > 0], np.int8)
        obs = {a: {"x": self.cue, "day": 2} if a == SPEAKER else self.cue for a in agents}
        infos = {a: {"fuel": 3.0 if a == LEVER else 1.0} for a in agents}
        infos.get(SPEAKER, {})["action_mask"] = self.mask
        return obs | {"common": "no agent"}, infos | {"common": None}

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents[:], self.time = [SPEAKER, LEVER], 0
        return self.show(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(a).contains(action) for a, action in actions.items())
        self.time += 1
        rewards = {LEVER: -abs(actions[LEVER][0] - 15 - 3 * self.cue[0]) / 3, LATE: 0.0}
        if SPEAKER in actions:
            assert self.mask[actions[SPEAKER] + 1]
            rewards[SPEAKER] = actions[SPEAKER] + 5 * (self.time == 2)
        if LATE in actions:
            rewards[LATE] = actions[LATE][0, 1] - actions[LATE][1, 0]
        seen = self.agents + [LATE] * (self.time == 2)
        terminated = {a: a == SPEAKER and self.time == 2 for a in seen}
        truncated = dict.fromkeys(seen, self.time == 4)
        self.agents[:] = [a for a in seen if not (terminated[a] or truncated[a])]
        obs, infos = self.show(seen)
        return self.spoil((obs, rewards, terminated, truncated, infos))


@pytest.fixture(scope="module")
def trained():
    settings = {"gamma": 0.5, "log_info": ["fuel"], "eval_every": 4000, "saturation_penalty": 0.01}
    return small("maddpg", Squad, n_envs=2, **settings).learn(4000)


def test_unequal_agents_that_come_and_go_each_learn_and_are_credited(trained):
    scores = trained.evaluate(100)
    means = {name: returns.mean() for name, returns in scores.agent_returns.items()}
    assert means == pytest.approx({"speaker": 6, "7": 0, "('late', 0)": 2}, abs=0.8)
    assert scores.mean == pytest.approx(np.mean(list(means.values())))
    assert set(scores.lengths) == {4}
    logged = {key: value for row in trained.history for key, value in row.items()}
    for name in ["episode/return", "eval/return_mean", "train/critic_loss", "train/actor_loss"]:
        assert all(f"{name}/{agent}" in logged for agent in means)
    assert logged["info/fuel"] == pytest.approx((2 + 5 / 3 + 2 + 2) / 4)


def test_predict_answers_any_of_the_agents_from_its_own_observation_alone(trained, tmp_path):
    trained.save(tmp_path / "team")
    obs, masks = {SPEAKER: {"x": [1.0], "day": 2}, LEVER: [1.0], LATE: [-1.0]}, {SPEAKER: [1, 1, 0]}
    for actor in [trained, kr.Policy.load(tmp_path / "team")]:
        actions, state = actor.predict(obs | {"common": 0}, action_masks=masks)
        assert (list(actions), actions[SPEAKER], state) == (list(obs), 0, None)
        assert all(actor.action_space[str(a)].contains(action) for a, action in actions.items())
        assert actor.predict({LEVER: [1.0]}, action_masks={})[0] == {LEVER: actions[LEVER]}
        batch = actor.predict({"7": [[-1.0], [1.0]]}, action_masks={})[0]["7"]
        assert batch == pytest.approx(np.array([[12], [18]]), abs=0.8)

    del obs[LATE]
    seen = trained.inspect(obs, action_masks=masks)
    assert seen[SPEAKER]["probs"][2] == 0 and seen[LEVER]["mean"] == pytest.approx(actions[LEVER])
    good, bad = (trained.inspect(obs, {SPEAKER: 0, LEVER: [x]}) for x in [18, 12])
    assert good[LEVER]["value"] - bad[LEVER]["value"] == pytest.approx(2, abs=0.6)
    for given, masks, cause in [
        ([1.0], {}, "dict by agent"),
        ({"x": 1}, {}, "of no agent"),
        ({LEVER: [1, 2, 3], LATE: [0.0]}, {}, "shape"),
        (obs, {"Speaker": [1, 1, 0]}, "a key that is no agent"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            trained.predict(given, action_masks=masks)


class Recall(ParallelEnv):
    """Each agent is shown a cue of its own when it joins, and repeats it two steps later."""

    possible_agents = ("early", "late")

    def observation_space(self, agent):
        return UNIT

    def action_space(self, agent):
        return Discrete(2) if agent == "early" else UNIT

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.time, self.cues = ["early"], 0, self.rng.choice([-1.0, 1.0], 2)
        return {"early": [self.cues[0]]}, {}

    def step(self, actions):
        self.time += 1
        obs = {a: [0.0] for a in actions} | ({"late": [self.cues[1]]} if self.time == 2 else {})
        ends = {a: self.time == {"early": 3, "late": 5}[a] for a in obs}
        said = {a: 2 * own - 1 if a == "early" else own[0] for a, own in actions.items()}
        rewards = {a: ends[a] * said.get(a, 0) * self.cues[int(a == "late")] for a in obs}
        self.agents = [a for a in obs if not ends[a]]
        return obs, rewards, ends, dict.fromkeys(obs, False), {}


@pytest.mark.parametrize("recurrent", ["gru", "lstm"])
def test_each_agent_of_maddpg_remembers_what_it_alone_has_seen(recurrent):
    team = small("maddpg", Recall, recurrent=recurrent, memory_size=8, gamma=0.5).learn(4000)
    assert all(own.mean() > 0.9 for own in team.evaluate(40).agent_returns.values())

    _, alone = team.predict({"late": [1.0]})
    _, first = team.predict({"early": [-1.0]})
    _, both = team.predict({"early": [0.0], "late": [1.0]}, first)
    half = alone.shape[1] // 2
    assert not alone[0, :half].any() and not first[0, half:].any()
    assert both[0, half:] == pytest.approx(alone[0, half:], abs=1e-6) and alone.any()


def test_curiosity_pays_every_agent_of_maddpg():
    def values(coef):
        settings = {"curiosity_coef": coef, "curiosity_learning_rate": 0, "normalize_reward": False}
        team = small("maddpg", Recall, curiosity=True, gamma=0, **settings).learn(1500)
        seen = team.inspect({"early": [0.0], "late": [1.0]})
        bonus = [
            row["train/curiosity_bonus"] for row in team.history if "train/curiosity_bonus" in row
        ]
        return np.array([own["value"] for own in seen.values()]), bonus[-1]

    (plain, none), (curious, bonus) = values(0), values(10)
    assert none == 0 and bonus > 2 and (curious - plain > bonus / 2).all()


@pytest.mark.parametrize("lever", [False, True])
def test_a_team_succeeds_if_all_that_report_do(lever):
    def reporting(result):
        for agent, info in result[4].items():
            if agent in (LEVER, LATE):
                info["is_success"] = agent == LATE or lever
        return result

    assert small("maddpg", lambda: Squad(reporting)).evaluate(2).success_rate == lever


def test_an_absent_agent_may_have_unbounded_actions():
    free = Box(-np.inf, np.inf, (1,))
    team = kr.PPO(kr.Spaces({"a": UNIT, "b": UNIT}, {"a": free, "b": free}))
    action = team.act({"a": [0.0]})
    team.observe({"a": [0.0]}, action, {"a": 0}, {"a": [1.0]}, {"a": False}, {"a": True})
    assert team.steps == 1


def test_curiosity_does_not_try_to_tell_the_action_of_an_absent_agent():
    spaces = kr.Spaces({"a": UNIT, "b": UNIT}, {"a": Discrete(2), "b": Discrete(4)})
    team = small("maddpg", spaces, curiosity=True, curiosity_learning_rate=0.01, log_every=100)
    for _ in range(600):
        action = team.act({"a": [0.0]})
        ends = {"a": False}, {"a": True}
        team.observe({"a": [0.0]}, action, {"a": 0}, {"a": [float(action["a"])]}, *ends)
        team.update()
    logged = {key: value for row in team.history for key, value in row.items()}
    assert logged["train/curiosity_inverse_loss"] < 0.1


def test_the_callers_loop_learns_as_the_agents_own():
    class Seeded(Squad):
        def reset(self, seed=None, options=None):
            return super().reset(None if seed is None else 1)

    env = Seeded()
    spaces = (
        {a: of(a) for a in env.possible_agents} for of in [env.observation_space, env.action_space]
    )
    called = small("maddpg", kr.Spaces(*spaces), steps=400)
    obs, infos = env.reset(1)
    for _ in range(400):
        before = {
            a: {"x": env.cue.copy(), "day": 2} if a == SPEAKER else env.cue.copy() for a in obs
        }
        masks = {SPEAKER: env.mask}
        actions = called.act({a: obs[a] for a in env.agents}, masks)
        obs, rewards, terminated, truncated, infos = env.step(actions)
        masks = {"action_masks": masks, "next_action_masks": {SPEAKER: env.mask}}
        called.observe(before, actions, rewards, obs, terminated, truncated, **masks)
        called.update()
        obs, infos = (obs, infos) if env.agents else env.reset()
    own = small("maddpg", Seeded).learn(400).parameters()
    assert all(own[name] == pytest.approx(x, abs=1e-4) for name, x in called.parameters().items())


@pytest.mark.filterwarnings("ignore:on a log alone")
def test_a_log_of_a_team_is_learned():
    rng, spaces = np.random.default_rng(0), {"a": UNIT, "b": UNIT}
    team = small("maddpg", kr.Spaces(spaces, spaces))
    obs = dict.fromkeys(spaces, np.zeros((500, 1)))
    a, b = rng.uniform(-1, 1, (2, 500, 1))
    rewards = {"a": -((a - 0.5) ** 2), "b": -((b + a) ** 2)}
    team.add_transitions(obs, {"a": a, "b": b}, rewards, obs, True, False)
    assert sum(team.update() for _ in range(1500)) == 1500
    actions, _ = team.predict({"a": [0.0], "b": [0.0]})
    assert actions["a"][0] == pytest.approx(0.5, abs=0.15)
    with pytest.raises(kr.InputError, match='the reward lacks "b"'):
        team.add_transitions(obs, {"a": a, "b": b}, {"a": a}, obs, True, False)


def test_a_rule_is_scored_with_dicts_of_those_who_act():
    def rule(obs, action_masks):
        assert set(obs) in [{"speaker", "7"}, {"7", "('late', 0)"}]
        best = {"7": 15 + 3 * obs["7"], "('late', 0)": [[0, 1], [0, 0]]}
        return best | {name: mask.argmax() - 1 for name, mask in (action_masks or {}).items()}

    scores = kr.evaluate(rule, Squad, 3)
    assert [own.tolist() for own in scores.agent_returns.values()] == [[3] * 3, [0] * 3, [2] * 3]
    with pytest.raises(kr.InputError, match='no action for "7"'):
        kr.evaluate(lambda obs: {"speaker": 0}, Squad)


def test_workers_and_a_borrowed_environment_change_nothing():
    make = simple_speaker_listener_v4.parallel_env
    name = "pz:mpe2.simple_speaker_listener_v4"
    runs = [(make, 2, 0), (name, 2, 2), (make, 1, 0), (make(), 1, 0)]
    agents = [
        small("maddpg", env, preset=None, n_envs=n, workers=w).learn(260) for env, n, w in runs
    ]
    assert same_weights(*agents[:2]) and same_weights(*agents[2:])


def test_a_team_and_a_single_agent_are_each_sent_to_what_fits(trained):
    several = kr.Spaces({"a": UNIT}, {"a": MultiDiscrete([2, 3])})
    for algorithm, env, settings, cause in [
        ("dqn", Squad, {}, 'but that of "7" is Box.*; use vpg, a2c, ppo'),
        ("mappo", "Pendulum-v1", {}, "one agent; use ppo"),
        ("maddpg", "Pendulum-v1", {}, "one agent; use ddpg or td3"),
        ("maddpg", Squad, {"groups": []}, "share no weights"),
        ("maddpg", several, {}, "MultiDiscrete.*; use mappo"),
        ("ppo", kr.Spaces({"a": UNIT}, {"a": MultiBinary(2)}), {}, "a MultiDiscrete or a Box"),
        ("maddpg", kr.Spaces({"a": UNIT}, {"b": UNIT}), {}, "different agents"),
        ("maddpg", kr.Spaces(*[{1: UNIT, "1": UNIT}] * 2), {}, "two agents are called"),
        ("maddpg", "pz:mpe2.nothing", {}, "cannot be found; write pz:ID or pz:MODULE"),
        ("maddpg", "pz:json", {}, "has neither parallel_env nor env"),
        ("maddpg", "pz:mpe2.simple_spread_v4", {"env_kwargs": {"M": 2}}, "env_kwargs do not fit"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            kr.make(algorithm, env, **settings)
    assert small("mappo", Squad, recurrent="gru", curiosity=True, n_envs=1).learn(130).updates > 0
    assert kr.MAPPO(several).predict({"a": [0.0]})[0]["a"].shape == (2,)
    with pytest.raises(kr.InputError, match="trained as a team"):
        trained.evaluate(1, "Pendulum-v1")


def boom(result):
    raise Boom


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda r: r[:4], kr.InputError, "each a dict by agent"),
        (lambda r: (r[0], {}, *r[2:]), kr.InputError, "no reward for the agent 'speaker'"),
        (lambda r: ({}, *r[1:]), kr.InputError, "no observation for"),
        (lambda r: (r[0], r[1] | {7: np.nan}, *r[2:]), kr.InputError, '"7": the reward is NaN'),
        (lambda r: (r[0] | {7: [np.inf]}, *r[1:]), kr.InputError, '"7": observation holds inf'),
        (
            lambda r: (*r[:2], r[2] | {7: np.ones(2)}, *r[3:]),
            kr.InputError,
            "termination of the agent 7",
        ),
        (
            lambda r: (*r[:3], r[3] | {7: np.ones(2)}, r[4]),
            kr.InputError,
            "truncation of the agent 7",
        ),
        (lambda r: (*r[:2], r[2] | {7: True}, *r[3:]), kr.InputError, "agent 7 has finished, but"),
        (lambda r: (*r[:4], r[4] | {7: 3}), kr.InputError, "info of the agent 7"),
        (lambda r: (*r[:4], {7: {"cost": np.inf}}), kr.InputError, '"7": the cost is inf'),
        (lambda r: (*r[:4], {SPEAKER: {"action_mask": [2]}}), kr.InputError, "speaker.*mask"),
        (lambda r: (*r[:4], {SPEAKER: {"action_mask": [1]}}), kr.InputError, "speaker.*mask"),
        (lambda r: (r[0] | {7: None}, *r[1:]), kr.InputError, r'observation\["7"\]'),
        (boom, Boom, None),
    ],
)
def test_a_broken_step_names_the_agent(spoil, error, cause):
    with pytest.raises(error, match=cause):
        kr.MADDPG(Squad(spoil)).learn(5)


def test_an_agent_without_a_space_and_a_start_without_agents_are_named():
    class Spaceless(Squad):
        def action_space(self, agent):
            return {SPEAKER: UNIT}[agent]

    class Empty(Squad):
        def reset(self, seed=None, options=None):
            return {}, {}

    for env, cause in [(Spaceless, "action_space for the agent 7"), (Empty, "empty.*speaker")]:
        with pytest.raises(kr.InputError, match=cause):
            kr.MADDPG(env).learn(5)


def test_the_command_takes_a_module_and_imports_a_stored_one_only_when_told(tmp_path):
    def run(line):
        command = [sys.executable, "-m", "kestrel_rl", *line.split(), "--json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    name = "pz:mpe2.simple_spread_v4"
    said = json.loads(run(f"train maddpg {name} --steps 50 --set env_kwargs.N=2 --out run").stdout)
    assert list(said["agent_return_means"]) == ["agent_0", "agent_1"]
    assert "imports a module" in run("eval run").stderr
    assert json.loads(run(f"eval run --env {name}").stdout)["return_mean"] == said["return_mean"]


def test_a_teams_spaces_make_an_agent_for_the_same_team():
    agent = small("maddpg", Squad)
    expected = {str(own): Squad().action_space(own) for own in Squad.possible_agents}
    assert agent.action_space == expected
    twin = small("maddpg", kr.Spaces(agent.observation_space, agent.action_space))
    assert same_weights(agent, twin)
