"""A team's episodes, recorded and learned from."""

from collections import Counter

import kestrel_rl as kr
import numpy as np
import pandas as pd
import pytest
from envs import UNIT, same_weights, small
from gymnasium.spaces import Box, Discrete
from safetensors.numpy import load_file
from test_games import Nim
from test_teams import LEVER, SPEAKER, Recall, Squad

SPACES = kr.Spaces({"a": UNIT, "b": UNIT}, {"a": Discrete(2), "b": UNIT})
# `a` is truncated after its second step, where `b` joins. The last row is no step.
CSV = """\
episode,obs.a,obs.b,action.a,action.b,reward.a,reward.b,truncated.a,truncated.b
1,0.1,,1,,1,,no,
1,0.2,,0,,2,,yes,
1,0.3,0.6,,0.5,,3,,no
1,,0.7,,-0.5,,4,,yes
1,,0.8,,,,,,
"""
STEPS = [
    ({"a": [0.1]}, {"a": 1}, {"a": 1}, {"a": [0.2]}, {"a": False}),
    ({"a": [0.2]}, {"a": 0}, {"a": 2}, {"a": [0.3], "b": [0.6]}, {"a": True}),
    ({"b": [0.6]}, {"b": [0.5]}, {"b": 3}, {"b": [0.7]}, {"b": False}),
    ({"b": [0.7]}, {"b": [-0.5]}, {"b": 4}, {"b": [0.8]}, {"b": True}),
]


def from_csv(text, tmp_path, spaces=SPACES, **settings):
    (tmp_path / "log.csv").write_text(text)
    return small("maddpg", spaces, data=tmp_path / "log.csv", learning_starts=0, **settings)


def test_the_costs_of_a_team_are_read(tmp_path):
    (tmp_path / "log.csv").write_text(
        "obs.a,obs.b,action.a,action.b,reward,cost,terminated\n0,0,0,0,1,2,no\n0,0,0,0,1,3,yes\n"
    )
    spaces = kr.Spaces(*[{"a": UNIT, "b": UNIT}] * 2)
    kr.make("pd-ddpg", spaces, data=tmp_path / "log.csv", cost_limit=1).save(tmp_path / "team")
    (costs,) = (own for key, own in load_file(tmp_path / "team").items() if key.endswith(".cost"))
    assert sorted(set(costs.flat)) == [2, 3]


def updated(team):
    with pytest.warns(kr.KestrelWarning, match="log alone|never tried"):
        for _ in range(400):
            team.update()
    return team


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace(".a", "_a").replace(".b", "_b").upper(),
        "Rig 4\n\n" + CSV.replace(",", ";").replace("0.", "0,"),
        CSV.replace("episode", "is_first").replace("\n1,", "\n0,"),
        CSV.replace(",,4,,yes", ",,4,,no").replace("0.8,,,,,,", "0.8,,,,,,yes"),
        CSV.replace(",2,,yes,", ",2,,no,").replace(",3,,no", ",3,yes,no"),
        CSV.replace("1,0.1,,1,,1,,no,", "1,0.1,0,1,,1,0,no,no").replace("1,,0.7", "1,0.3,0.7"),
    ],
)
def test_a_log_gives_what_its_steps_give_one_by_one(text, tmp_path):
    settings = {"normalize_obs": False, "normalize_reward": False}
    by_hand = small("maddpg", SPACES, learning_starts=0, **settings)
    for obs, actions, rewards, next_obs, truncated in STEPS:
        by_hand.add_transitions(
            obs, actions, rewards, next_obs, dict.fromkeys(obs, False), truncated
        )
    assert same_weights(updated(from_csv(text, tmp_path, **settings)), updated(by_hand))


@pytest.mark.parametrize(
    "rows",
    [
        "0,0,0,0,1,1,0,0\n0,0,,,,,1,1",
        "0,0,0,0,1,0,1,0\n,0,,0,0,1,0,1",
        "0,0,0,0,1,0,0,0\n0,0,,0,0,1,1,0\n,0,,,,,,1",
    ],
)
def test_every_termination_is_kept_though_one_name_begins_with_the_other(rows, tmp_path):
    head = ",".join(f"{role}.a,{role}.a_2" for role in ["obs", "action", "reward", "terminated"])
    spaces = kr.Spaces(*[{"a": UNIT, "a_2": UNIT}] * 2)
    from_csv(f"{head}\n{rows}\n", tmp_path, spaces).save(tmp_path / "team")
    store = load_file(tmp_path / "team")
    assert store["store.terminated"].reshape(-1, 2).sum(0).tolist() == [1, 1]
    assert store["store.reward"].sum() == 2


class Relay(Recall):
    """`early` is truncated as `late` joins, which is paid for that and sees its cue as an image."""

    def observation_space(self, agent):
        return UNIT if agent == "early" else Box(0, 255, (2, 2), np.uint8)

    def step(self, actions):
        obs, rewards, ends, cuts, _ = super().step(actions)
        if "late" in obs:
            obs["late"] = np.full((2, 2), 100 + 50 * obs["late"][0] + self.time, np.uint8)
        rewards |= {"late": 0.5} if self.time == 2 else {}
        cuts |= {"early": ends.pop("early")} if "early" in ends else {}
        return obs, rewards, {a: ends.get(a, False) for a in obs}, cuts, {}


def test_the_order_of_a_recordings_rows_changes_no_transition(tmp_path):
    def transitions(log):
        small("maddpg", Relay, data=log).save(tmp_path / "team")
        store = load_file(tmp_path / "team")
        vectors = store["store.vector"].reshape(-1, 3)
        parts = [vectors[store[f"store.{side}"]] for side in ["obs", "next_obs"]]
        rows = np.hstack([*parts, store["store.reward"].reshape(-1, 2)])
        return sorted(rows.round(4).tolist())

    kr.PPO(Relay).evaluate(20, deterministic=False, record=tmp_path / "log.npz")
    log = {key: own for key, own in np.load(tmp_path / "log.npz").items() if key[0] not in "se"}
    order = np.random.default_rng(0).permutation(100)
    rows = transitions(log)
    assert rows == transitions({key: own[order] for key, own in log.items()})
    flags = Counter((*row[1:3], *row[4:6]) for row in rows)
    assert flags == dict.fromkeys(
        [(1, 0, 1, 0), (1, 0, 1, 1), (1, 1, -1, 1), (0, 1, 0, 1), (0, 1, 0, 0)], 20
    )
    assert sum(row[-1] == 0.5 for row in rows) == 20


def test_a_memory_outlasts_the_truncation_of_another_agent(tmp_path):
    kr.PPO(Relay).evaluate(300, deterministic=False, record=tmp_path / "log.npz")
    settings = {
        "recurrent": "gru",
        "memory_size": 8,
        "gamma": 0.5,
        "n_steps": 2,
        "buffer_size": 1600,
    }
    team = small("maddpg", Relay, data=tmp_path / "log.npz", stored_memory=False, **settings)
    assert team.learn(3000).evaluate(40).agent_returns["late"].mean() > 1.3


def test_one_reward_and_one_flag_may_stand_for_all(tmp_path):
    rows = "obs.a,obs.b,action.a,action.b,reward,terminated\n" + "0,0,1,0.5,7,yes\n" * 4
    team = updated(from_csv(rows, tmp_path, learning_rate=0.01))
    seen = team.inspect({"a": [0.0], "b": [0.0]}, {"a": 1, "b": [0.5]})
    assert [own["value"] for own in seen.values()] == pytest.approx([7, 7], abs=0.3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.7,,-0.5,,4", "0.7,,,,4", "line 5, column"),
        ("1,0.2,,0,,2,,yes", "1,0.2,,0,,2,,no", "line 4, column action.a: the action is missing"),
        ("1,0.3,0.6,,0.5,,3", "1,0.3,0.6,,0.5,9,3", "column action.a: .* has a reward"),
        (",0.5,,3", ",1.5,,3", "line 4, column action.b: 1.5 is outside"),
        (",0.5,,3", ",0.5,,", "line 4, column reward.b: the value is missing"),
        ("1,0.3,0.6", "1,,0.6", 'agent "a" has acted, but has no observation'),
        ("reward.b", "bonus.b", "there is no column rewards.b"),
        ("truncated", "done", "name each agent's column terminated.NAME"),
        ("obs.b", "obs.c", "there is no column obs.b.* rename its columns"),
    ],
)
def test_a_fault_is_named(old, new, cause, tmp_path):
    with pytest.raises(kr.InputError, match=cause):
        from_csv(CSV.replace(old, new), tmp_path)


def test_what_takes_no_such_log_says_what_does(tmp_path):
    (path := tmp_path / "log.csv").write_text(CSV)
    with pytest.raises(kr.InputError, match="give the environment or its spaces"):
        kr.IQL(data=path)
    with pytest.raises(kr.InputError, match='an agent "c", which the team lacks'):
        kr.IQL(SPACES, data={key: {a: [0, 0] for a in "abc"} for key in ["obs", "act", "rew"]})
    with pytest.raises(kr.InputError, match="a game takes no steps from a log"):
        kr.DQN(Nim, data=path)
    with pytest.raises(kr.InputError, match="cannot be recorded"):
        kr.PPO(Nim).evaluate(1, record=tmp_path / "game.npz")
    with pytest.raises(kr.InputError, match=r"record a team to FILE\.npz"):
        kr.PPO(Recall).evaluate(1, record="minari:team/log-v0")


def test_the_dicts_of_a_loop_and_masked_arrays_are_logs(tmp_path):
    obs, actions, rewards, next_obs, truncated = map(list, zip(*STEPS, strict=True))
    log = {"obs": obs, "actions": actions, "rewards": rewards, "next_obs": next_obs}
    log |= {"truncated": truncated, "episode": [1] * 4}
    masked = {"a": np.ma.masked_equal([1, 0, 7, 7], 7), "b": [None, np.nan, [0.5], [-0.5]]}
    expected = updated(from_csv(CSV, tmp_path))
    for own in [log, pd.DataFrame(log), log | {"actions": masked}]:
        assert same_weights(updated(small("maddpg", SPACES, data=own, learning_starts=0)), expected)

    with pytest.raises(kr.InputError, match="agents of a team or the parts of one agent"):
        kr.BC(data={key: log[key] for key in ["obs", "actions", "next_obs"]})


@pytest.mark.parametrize("has_next", [False, True])
@pytest.mark.parametrize(
    ("action", "has_ended", "cause"),
    [(0, True, "the agent has ended"), (None, False, "has not ended")],
)
def test_padding_and_a_gap_are_not_taken_for_coming_and_going(has_next, action, has_ended, cause):
    obs = {"a": [0, 0, 0], "b": [0.1, 0.2, 0.3]}
    log = {"obs": obs, "actions": {"a": [1, action, 0], "b": [0.5] * 3}, "episode": [1] * 3}
    log |= {"terminated": {"a": [has_ended, 0, 0], "b": [0, 0, 1]}}
    log |= {"next_obs": obs | {"b": [0.2, 0.3, 0.4]}} if has_next else {}
    with pytest.raises(kr.InputError, match=f"row 1, column actions.a: .*{cause}"):
        kr.BC(SPACES, data=log)


def test_parts_of_one_agents_reward_are_no_team():
    log = {"obs": np.eye(4), "action_x": np.ones(4) / 2, "reward_x": np.ones(4)}
    with pytest.raises(kr.InputError, match="rewards=NAME"):
        kr.IQL(data=log)
    kr.IQL(data=kr.Data(log, rewards="reward_x")).learn(2)
    kr.IQL(data=log | {"reward": np.ones(4)}).learn(2)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("team") / "log.npz"
    return path, kr.PPO(Squad).evaluate(400, deterministic=False, record=path)


def test_a_recording_holds_each_agents_steps(recorded):
    log, scores = np.load(recorded[0]), recorded[1]
    for name, returns in scores.agent_returns.items():
        assert log[f"rewards.{name}"].reshape(-1, 4).sum(1) == pytest.approx(returns)
    assert np.isnan(log["actions.speaker"][:4]).tolist() == [False, False, True, True]
    assert log["terminated.speaker"][:4].tolist() == [False, True, False, False]
    assert log["truncated.7"][:4].tolist() == [False, False, False, True]
    assert log["obs.speaker.day"][0] == 2 and not log["action_masks.speaker"].all()


@pytest.mark.parametrize("algorithm", ["auto", "iql", "maddpg"])
def test_a_team_learns_from_a_recording_of_random_play(algorithm, recorded):
    if algorithm == "auto":
        team = kr.Auto(data=recorded[0], net_arch=[32], gamma=0.5).learn(2000)
    elif algorithm == "iql":
        team = small("iql", Squad, data=recorded[0], gamma=0.5, recurrent="gru").learn(2000)
    else:
        team = small(
            "maddpg", Squad, data=recorded[0], data_fraction=0.9, gamma=0.5, recurrent="gru"
        )
        team.learn(1500)
    assert team.evaluate(50, env=Squad).mean > recorded[1].mean + 0.7
    obs = {SPEAKER: {"x": [-1.0], "day": 2}, LEVER: [-1.0]}
    actions, _ = team.predict(obs, action_masks={SPEAKER: [1, 1, 0]})
    assert actions[SPEAKER] == 0 and actions[LEVER] < 14
