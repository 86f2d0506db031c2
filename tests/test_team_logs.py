"""A team's episodes, recorded and learned from."""

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, same_weights, small
from gymnasium.spaces import Discrete
from test_games import Nim
from test_teams import LEVER, SPEAKER, Recall, Squad

SPACES = kr.Spaces({"a": UNIT, "b": UNIT}, {"a": Discrete(2), "b": UNIT})
# `a` is truncated after its second step, where `b` joins. The last row only shows where that has led.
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
        ("1,0.3,0.6,,0.5,,3", "1,0.3,0.6,,0.5,9,3", "column action.a: .* is paid"),
        (",0.5,,3", ",1.5,,3", "line 4, column action.b: 1.5 is outside"),
        (",0.5,,3", ",0.5,,", "line 4, column reward.b: the value is missing"),
        ("1,0.3,0.6", "1,,0.6", 'agent "a" has acted, but has no observation'),
        ("reward.b", "bonus.b", "there is no column rewards.b"),
        ("truncated", "done", "name each agent's column terminated.NAME"),
        ("obs.b", "obs.c", "there is no column obs.b"),
    ],
)
def test_a_fault_is_named(old, new, cause, tmp_path):
    with pytest.raises(kr.InputError, match=cause):
        from_csv(CSV.replace(old, new), tmp_path)


def test_what_takes_no_such_log_says_what_does(tmp_path):
    (path := tmp_path / "log.csv").write_text(CSV)
    with pytest.raises(kr.InputError, match="give the team's environment or spaces"):
        kr.IQL(data=path)
    with pytest.raises(kr.InputError, match="a game takes no steps from a log"):
        kr.DQN(Nim, data=path)
    with pytest.raises(kr.InputError, match="cannot be recorded"):
        kr.PPO(Nim).evaluate(1, record=tmp_path / "game.npz")
    with pytest.raises(kr.InputError, match=r"record a team to FILE\.npz"):
        kr.PPO(Recall).evaluate(1, record="minari:team/log-v0")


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
