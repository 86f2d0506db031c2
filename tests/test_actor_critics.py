"""Noise, the critics' view of any action, and costs."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import kestrel_rl as kr
import numpy as np
import pytest
from envs import RAW, UNIT, Bandit, Noise, small
from gymnasium.spaces import Box, Discrete


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac", "grac", "pd-ddpg"])
def test_inspect_takes_a_batch_of_actions_in_the_environments_units(algorithm):
    env = Bandit(Box(100, 200, (1,)), lambda obs, action: 1000 * obs[0] - 10 * action[0])
    agent = small(algorithm, env, learning_starts=1500).learn(2500)
    actions = [[110], [130], [150]]
    seen = agent.inspect([0.5], actions)
    assert seen["value"] == pytest.approx([-600, -800, -1000], abs=100)
    assert np.array_equal(seen["value"], seen["q"].min(1))
    assert np.array_equal(agent.inspect([[0.5]] * 3, actions)["q"], seen["q"])
    assert np.array_equal(agent.inspect([[0.5]], actions)["q"], seen["q"])
    own = agent.inspect([0.5], agent.predict([0.5])[0])["value"]
    assert own == pytest.approx(agent.inspect([0.5])["value"], abs=0.1)
    for obs, action, cause in [([0.5], [[250]], "runs from 100"), ([[0.5]] * 2, actions, "shape")]:
        with pytest.raises(kr.InputError, match=cause):
            agent.inspect(obs, action)


def test_an_action_is_refused_where_no_critic_takes_one():
    for agent in [kr.PPO(kr.Spaces(UNIT, UNIT)), kr.TD3(kr.Spaces(UNIT, Discrete(2)))]:
        with pytest.raises(kr.InputError, match="leave the action out"):
            agent.inspect([0.0], 0)


def test_ou_noise_is_each_environments_own_and_starts_again_with_its_episode():
    noise = {"action_noise": "ou", "noise_std": 0.01, "ou_dt": 1, "ou_theta": 0}
    agent = kr.DDPG(kr.Spaces(UNIT, UNIT), n_envs=400, learning_starts=0, **noise, **RAW)
    obs, ends = np.zeros((400, 1)), np.arange(400) < 200
    for _ in range(25):
        actions = agent.act(obs)
        agent.observe(obs, actions, np.zeros(400), obs, False, ends)
    assert [actions[ends].std(), actions[~ends].std()] == pytest.approx([0.01, 0.05], rel=0.2)
    assert agent.predict(obs)[0].std() < 1e-6


def test_an_environment_without_a_cost_is_refused():
    with pytest.raises(kr.InputError, match="Pendulum-v1 has none"):
        kr.PDDDPG("Pendulum-v1")
    with pytest.raises(kr.InputError, match=r'at step 0.*info\["cost"\]'):
        kr.PDDDPG(Noise).learn(10)
    agent, step = kr.PDDDPG(kr.Spaces(UNIT, UNIT)), ([0.0], [0.0], 0, [0.0], False, False)
    for take in [agent.observe, agent.add_transitions]:
        with pytest.raises(kr.InputError, match="needs a cost"):
            take(*step)
    assert agent.steps == 0


@pytest.mark.filterwarnings("ignore:on a log alone")
def test_costs_are_summed_over_n_steps_and_never_normalized():
    agent = small("pd-ddpg", kr.Spaces(Discrete(4), UNIT), gamma=0.5, n_steps=3, learning_starts=0)
    agent.set(tau=1e-9, actor_learning_rate=0)
    actions, ends = agent.predict([0, 1, 2])[0], [False, False, True]
    agent.add_transitions([0, 1, 2], actions, [900] * 3, [1, 2, 3], ends, False, costs=[1, 2, 4])
    for _ in range(1000):
        agent.update()
    assert agent.inspect([0, 1, 2], actions)["cost"] == pytest.approx([3, 4, 4], abs=0.1)


def test_an_evaluation_gives_the_cost_that_the_limit_bounds():
    visited = []
    result = kr.evaluate(lambda obs: visited.append(obs) or [1, -obs[1]], "PointHazard-v0", 1)
    costs = np.maximum(0, 1 - 2 * np.linalg.norm(visited[1:], axis=1))
    to_go = [costs[t:] @ 0.99 ** np.arange(len(costs) - t) for t in range(len(visited))]
    assert result.costs == pytest.approx([costs.sum()]) and costs.sum() > 4
    assert result.discounted_cost == pytest.approx(np.mean(to_go)) and result.multiplier is None
    assert kr.PPO("CartPole-v1").evaluate(1).costs is None


class Steady(Bandit):
    """Its cost is one of `costs` in turn, and a time limit cuts it at 5 steps."""

    def __init__(self, *costs):
        super().__init__(UNIT)
        self.costs = costs

    def step(self, action):
        super().step(action)
        time = len(self.actions)
        return self.obs, 0, False, time % 5 == 0, {"cost": self.costs[time % len(self.costs)]}


def test_a_time_limit_does_not_end_the_discounted_cost():
    assert kr.DDPG(Steady(0.1), gamma=0.9).evaluate(2).discounted_cost == pytest.approx(1)


@pytest.mark.parametrize(("space", "target"), [(UNIT, 0.7), (Discrete(3), 1.1), (Discrete(3), -1)])
def test_an_entropy_that_no_policy_has_is_refused(space, target):
    with pytest.raises(kr.InputError, match="target_entropy is"):
        kr.SAC(kr.Spaces(UNIT, space), target_entropy=target)


def test_cost_and_multiplier_are_in_progress_metrics_and_evaluation(tmp_path):
    def kestrel(words):
        command = [sys.executable, "-m", "kestrel_rl", *words.split(), "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return json.loads(done.stdout), done.stderr

    zeros, flags = np.zeros((5, 2)), np.zeros(5)
    log = {"obs": zeros, "next_obs": zeros, "actions": zeros, "rewards": flags, "costs": flags}
    np.savez(tmp_path / "log.npz", terminated=flags, truncated=flags, **log)
    options = "--steps 2000 --set cost_limit=-1 --prefill log.npz --out run"
    trained, progress = kestrel(f"train pd-ddpg PointHazard-v0 {options}")
    assert ", cost " in progress and ", multiplier " in progress and trained["multiplier"] > 0
    row = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])
    assert {"episode/cost", "train/multiplier", "train/discounted_cost"} < set(row)
    scored, _ = kestrel("eval run")
    for key in ["cost_mean", "discounted_cost", "multiplier"]:
        assert trained[key] == scored[key] == row[f"eval/{key}"]
    assert kr.load(tmp_path / "run", keep="weights").evaluate(1).multiplier == scored["multiplier"]


def test_the_contour_example_finds_the_way_to_the_goal(tmp_path):
    example = runpy.run_path(str(Path(__file__).parent.parent / "examples/contour.py"))
    actions = example["main"](tmp_path / "q.png")
    assert (
        min(right for right, _ in actions.values()) > 0.3
        and (tmp_path / "q.png").stat().st_size > 10_000
    )
