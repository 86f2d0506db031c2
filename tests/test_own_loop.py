"""The loop that the caller owns, and transitions from a log."""

import json

import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, CONTINUOUS, RAW, REPLAY, UNIT, action_space, small, stored
from gymnasium.spaces import Box, Dict, Discrete


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_batch_of_plants_is_learned(algorithm):
    agent = small(algorithm, kr.Spaces(Dict(x=UNIT), action_space(algorithm)), n_envs=4)
    rng = np.random.default_rng(0)
    for _ in range(1500):
        obs = {"x": rng.choice([-1.0, 1.0], (4, 1))}
        actions = agent.act(obs)
        rewards = obs["x"].ravel() * actions.ravel()
        agent.observe(obs, actions, rewards, obs, True, False, cost=np.zeros(4))
        agent.update()
    low, high = agent.predict([{"x": [-1.0]}, {"x": [1.0]}])[0]
    assert agent.steps == 6000 and high - low >= 1


@pytest.mark.parametrize("algorithm", REPLAY)
@pytest.mark.filterwarnings("ignore:on a log alone")
def test_a_log_in_the_environments_units_is_learned_without_a_step(algorithm):
    space = Box(100, 300, (1,)) if algorithm in CONTINUOUS else Discrete(5, start=148)
    agent = small(algorithm, kr.Spaces(Box(0, 5000, (1,)), space))
    space.seed(0)
    obs, actions = np.full((500, 1), 4000.0), np.array([space.sample() for _ in range(500)])
    agent.add_transitions(obs, actions, -np.abs(actions - 150), obs, True, False, costs=[0] * 500)
    assert sum(agent.update() for _ in range(2000)) == agent.updates == 2000
    assert agent.steps == 0
    assert agent.predict([4000.0])[0] == pytest.approx(
        150, abs=10 if algorithm in CONTINUOUS else 0
    )


def test_refused_transitions_leave_nothing(tmp_path):
    agent = small("sac", kr.Spaces(UNIT, UNIT), buffer_size=5, **RAW)
    names = ["obs", "actions", "rewards", "next_obs", "terminated", "truncated"]
    good = dict(zip(names, np.zeros((6, 3, 1)), strict=True))
    for changes, cause in [
        ({"actions": [[0], [0], [1.5]]}, "transition 2: the action holds 1.5"),
        ({"rewards": [0, np.nan, 0]}, "transition 1: the reward is NaN"),
        ({"rewards": [0, 0]}, "for each of 3"),
        ({"terminated": [0, 0, 0.99]}, "true or false"),
        ({"next_obs": np.zeros((2, 1))}, "next_obs has the shape"),
        (dict(zip(names, np.zeros((6, 9, 1)), strict=True)), "buffer_size"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            agent.add_transitions(**good | changes)
    with pytest.raises(kr.InputError, match="holds 7"):
        agent.observe([0.0], [7.0], 0, [0.0], False, False)
    agent.observe([0.25], [0.5], 3, [0.75], True, False)
    assert stored(agent, tmp_path) == [[0.25, 3, 0.75, 1]]
    with pytest.raises(kr.InputError, match="with replay"):
        kr.PPO(kr.Spaces(UNIT, UNIT)).add_transitions(**good)


def test_what_needs_an_environment_says_so():
    agent = kr.SAC(kr.Spaces(UNIT, UNIT))
    for call, cause in [
        (lambda: agent.learn(10), "has no environment"),
        (agent.evaluate, "has no environment"),
        (lambda: agent.act(np.zeros((2, 1))), "set n_envs"),
        (lambda: agent.set(stop_at_return=1), "no effect"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            call()
    with pytest.warns(kr.KestrelWarning, match="learning_starts"):
        assert agent.update() == 0


def test_the_loop_survives_a_restart_and_keeps_a_run_directory(tmp_path):
    def run(agent, steps):
        for _ in range(steps):
            action = agent.act([0.5])
            agent.observe([0.5], action, action[0], [0.5], False, agent.steps % 7 == 6)
            agent.update()
        return agent

    whole = run(small("ppo", kr.Spaces(UNIT, UNIT)), 400)
    run(small("ppo", kr.Spaces(UNIT, UNIT), out=tmp_path), 200).close()
    resumed = run(kr.load(tmp_path, out=tmp_path), 200)
    assert resumed.predict([0.5])[0] == whole.predict([0.5])[0]
    assert resumed.history[-1]["episode/length"] == 7


@pytest.mark.filterwarnings("ignore:on a log alone")
def test_offline_updates_follow_schedules_and_are_recorded(tmp_path):
    settings = {"lr_schedule": "linear", "steps": 100, "log_every": 20, "checkpoint_every": 50}
    agent = small("sac", kr.Spaces(UNIT, UNIT), learning_starts=0, out=tmp_path, **settings)
    agent.add_transitions([0.0], [0.0], 1, [0.0], True, False)
    assert sum(agent.update() for _ in range(100)) == 100
    rows = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert [row["train/updates"] for row in rows] == [20, 40, 60, 80]
    assert (np.diff([row["train/actor_learning_rate"] for row in rows]) < 0).all()
    periodic = tmp_path.with_suffix(".safetensors")
    periodic.write_bytes((tmp_path / "checkpoint.safetensors").read_bytes())
    assert (kr.load(periodic).updates, kr.load(tmp_path).updates) == (50, 100)
