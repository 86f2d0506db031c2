"""Turn-based games, by self-play."""

import json
import re
import subprocess
import sys

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, same_weights, small
from gymnasium.spaces import Dict, Discrete, MultiBinary
from pettingzoo import AECEnv
from safetensors import safe_open
from safetensors.numpy import load_file


class Turns(AECEnv):
    """Two players. A subclass's `move` returns the rewards, and whether it is over."""

    possible_agents = ("first", "second")
    is_cut = False

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.agent_selection, self.time = list(self.possible_agents), "first", 0
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        self._cumulative_rewards[mover] = 0
        rewards, is_over = self.move(action)
        self.rewards = dict(zip(self.agents, rewards, strict=True))
        (self.truncations if self.is_cut else self.terminations).update(
            dict.fromkeys(self.agents, is_over)
        )
        self._accumulate_rewards()
        self.time += 1
        self.agent_selection = self.possible_agents[self.time % 2]


class Script(Turns):
    """Four moves, which pay both players whatever is done. It shows the time."""

    def observation_space(self, agent):
        return UNIT

    def action_space(self, agent):
        return Discrete(2)

    def observe(self, agent):
        return [self.time]

    def move(self, action):
        return [4**self.time, 2 * 4**self.time], self.time == 3


class Nim(Turns):
    """Each takes 1 to 3 stones, and the last wins. Leaving a multiple of 4 is perfect."""

    def observation_space(self, agent):
        return Dict(stones=Discrete(12), action_mask=MultiBinary(3))

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.stones = self.rng.integers(5, 12)

    def observe(self, agent):
        return position(self.stones)

    def move(self, action):
        assert action < self.stones
        self.stones -= action + 1
        paid = (self.stones == 0) * (-1) ** self.time
        return [paid, -paid], self.stones == 0


def position(stones):
    return {"stones": stones, "action_mask": (np.arange(3) < stones).astype(np.int8)}


def perfect(obs):
    return {player: max(own["stones"] % 4 - 1, 0) for player, own in obs.items()}


def stored(agent, tmp_path):
    """Each transition's time, reward, next time, termination and successor."""
    agent.save(tmp_path / "agent")
    t = {
        name.rpartition(".")[2]: x
        for name, x in load_file(tmp_path / "agent").items()
        if ".store." in name
    }
    obs, next_obs = (t["vector"].reshape(-1, 2)[t[name], 0] for name in ["obs", "next_obs"])
    return np.stack(
        [obs, t["reward"], next_obs, t["terminated"], t["successor"].view(np.int32)], 1
    ).tolist()


@pytest.mark.filterwarnings("ignore:nothing is learned")
def test_a_move_is_credited_with_all_up_to_the_players_next_turn(tmp_path):
    # The moves pay the first player 1, 4, 16 and 64, and the second twice that.
    agent = small("dqn", Script, normalize_obs=False).learn(4)
    first, second = [0, 1 + 4, 2, False, 2], [1, 8 + 32, 3, False, 3]
    assert stored(agent, tmp_path) == [
        first,
        second,
        [2, 16 + 64, 2, True, -1],
        [3, 128, 3, True, -1],
    ]
    assert agent.evaluate(2).returns.tolist() == [85, 170]

    cut = small("dqn", type("Cut", (Script,), {"is_cut": True}), normalize_obs=False).learn(4)
    assert stored(cut, tmp_path)[2:] == [[2, 80, 2, False, -1], [3, 128, 3, False, -1]]


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_values_are_those_worked_by_hand(algorithm):
    agent = small(algorithm, Script, gamma=0.5, lr_schedule="linear").learn(5000)
    turns = enumerate(["first", "second"] * 2)
    values = [agent.inspect({player: [time]})[player]["value"] for time, player in turns]
    assert values == pytest.approx([5 + 80 / 2, 40 + 128 / 2, 80, 128], abs=2)


@pytest.mark.filterwarnings("ignore:nothing is learned")
def test_a_rollout_links_each_players_moves_while_the_normalizer_moves(tmp_path):
    class Noisy(Script):
        def observe(self, agent):
            return self.rng.normal(size=1)

    links = [row[-1] for row in stored(small("ppo", Noisy).learn(8), tmp_path)]
    assert links == [2, 3, -1, -1, 6, 7, -1, -1]


def test_only_the_learners_moves_are_learned_from(tmp_path):
    agent = small("dqn", Script, normalize_obs=False, pool_fraction=1, learning_starts=20)
    before = len(stored(agent.learn(40), tmp_path))
    times = [row[0] for row in stored(agent.learn(400), tmp_path)[before:]]
    games = {tuple(times[i : i + 2]) for i in range(0, len(times), 2)}
    assert len(times) == 200 and games == {(0, 2), (1, 3)}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("nim") / "run"
    with small("ppo", Nim, ent_coef=0.05, n_envs=2, out=out).learn(15_000) as agent:
        return agent, out


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "impala"])
def test_self_play_finds_the_perfect_strategy(algorithm, trained):
    settings = {"dqn": {}, "impala": {"policy_lag": "auto", "n_envs": 4, "ent_coef": 0.05}}
    agent = trained[0]
    if algorithm != "ppo":
        agent = small(algorithm, Nim, **settings[algorithm]).learn(
            8000 if algorithm == "dqn" else 30_000
        )
    for stones in [1, 2, 3, 5, 6, 7]:
        obs = {"second": position(stones)}
        assert agent.predict(obs)[0] == perfect(obs)
    assert any("episode/elo" in row for row in agent.history)


def test_results_are_reported_for_both_sides_and_any_opponent(trained):
    agent, out = trained
    scores = agent.evaluate(200)
    assert scores.players == ["first", "second"] * 100 and scores.agent_returns is None
    assert scores.win_rate > 0.85 and scores.draw_rate == 0
    assert np.array_equal(scores.results, scores.returns)
    assert scores.win_rate + scores.loss_rate == pytest.approx(1)
    assert kr.evaluate(perfect, Nim, 200).win_rate > 0.9

    # With perfect play, the first player loses only from 8 stones, one start in seven.
    against = agent.evaluate(400, opponent=perfect)
    assert against.results[::2].mean() == pytest.approx(5 / 7, abs=0.15)
    assert against == kr.Policy.load(out).evaluate(400, Nim, opponent=perfect)
    assert 0.4 < kr.evaluate(perfect, Nim, 400, opponent=out).win_rate < 0.7
    assert agent.evaluate(20, opponent=agent) == agent.evaluate(20, opponent=out)
    rows = [row for row in agent.history if "episode/elo" in row]
    assert rows[-1]["episode/elo"] > 100 and agent.config["eval_episodes"] == 100


def test_a_run_is_scored_against_its_opponent_too(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(trained[1])
    path = "best.safetensors"
    with small("ppo", Nim, opponent=path, out=tmp_path / "run").learn(256) as agent:
        last = agent.history[-1]
    assert last["eval/opponent_loss_rate"] > last["eval/loss_rate"] + 0.1
    assert agent.config["opponent"] == str(trained[1] / path)
    with safe_open(tmp_path / "run" / "best.safetensors", "np") as file:
        [score] = re.findall(r'"eval_return":([^,]+)', "".join(file.metadata().values()))
    against = last["eval/opponent_win_rate"] - last["eval/opponent_loss_rate"]
    assert float(score) == pytest.approx((last["eval/return_mean"] + against) / 2)


def test_the_pool_holds_earlier_policies_and_resumes_exactly(tmp_path):
    def pool(agent):
        agent.save(tmp_path / "agent")
        return load_file(tmp_path / "agent")["pool.weights"].reshape(3, -1)

    agent = small("ppo", Nim, pool_size=3, pool_every=256, steps=3000).learn(128 + 4 * 256)
    before = pool(agent)
    assert len({own.tobytes() for own in before}) == 3
    resumed = [kr.load(tmp_path / "agent", env=Nim) for _ in range(2)]
    assert np.array_equal(pool(resumed[0]), before)
    with pytest.warns(kr.KestrelWarning, match="new episodes begin"):
        for own in resumed:
            own.learn(256)
    assert same_weights(*resumed)
    # Five have joined, so the sixth takes the third place.
    assert (pool(resumed[0]) != before).any(1).tolist() == [False, False, True]


def test_a_cooperative_game_is_scored_with_the_policy_on_every_side(tmp_path):
    class Together(Script):
        def move(self, action):
            return [action, action], self.time == 3

    agent = small("ppo", Together).learn(1500)
    agent.save_policy(tmp_path / "policy")
    for scores in [agent.evaluate(), kr.Policy.load(tmp_path / "policy").evaluate(env=Together)]:
        assert (scores.mean, scores.results) == (4, None)
    assert not any("episode/elo" in row for row in agent.history)
    assert agent.evaluate(opponent=lambda obs: dict.fromkeys(obs, 0)).mean == 2


def test_an_opponent_needs_no_state_of_its_own_or_of_ours(tmp_path):
    game = type("Open", (Nim,), {"state": lambda self: np.full(30, self.stones)})
    agents = {name: kr.make(name, game) for name in ["ppo", "mappo"]}
    for name, agent in agents.items():
        agent.save_policy(tmp_path / name)
    for ours, theirs in [("ppo", "mappo"), ("mappo", "ppo")]:
        assert agents[ours].evaluate(4, opponent=tmp_path / theirs).draw_rate == 0


def test_workers_change_nothing():
    assert same_weights(*(small("ppo", Nim, n_envs=2, workers=n).learn(800) for n in [0, 2]))


def test_what_does_not_fit_a_game_is_refused(trained):
    class Forgetful(Script):
        def _accumulate_rewards(self):
            pass

    class Abrupt(Script):
        def _was_dead_step(self, action):
            self.agents = []

    obs = {"first": position(5)}
    for call, cause in [
        (lambda: kr.MADDPG(Nim), "take turns; use ppo"),
        (lambda: kr.PPO("CartPole-v1", pool_size=3), "no turn-based game"),
        (lambda: kr.PPO("CartPole-v1").evaluate(opponent=perfect), "only a turn-based game"),
        (lambda: kr.PPO(Script).evaluate(opponent=trained[1]), "of another game"),
        (lambda: kr.PPO(Nim, opponent="missing"), "cannot be read"),
        (lambda: kr.PPO(Abrupt).learn(9), "left env.agents without a last turn"),
        (lambda: kr.PPO(Forgetful).learn(9), "last.. says 0.*_accumulate_rewards"),
        (lambda: kr.PPO(Nim).observe(obs, {"first": 0}, {"first": 0}, obs, True, False), "learn"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            call()
    with pytest.raises(kr.InputError, match=r'for "\w+" that the action mask forbids; choose'):
        kr.PPO(Nim).evaluate(100, opponent=lambda obs: dict.fromkeys(obs, 2))
    with pytest.raises(TypeError, match="an agent, a policy, a path or a function"):
        trained[0].evaluate(opponent=3)


def test_the_command_trains_scores_and_shows_a_registered_game(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "kestrel_rl", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    game, out = "pz:classic/tictactoe-v3", tmp_path / "run"
    told = run("train", "auto", game, "--steps", 2100, "--out", out, "--set", "eval_every=0").stderr
    assert "auto chose ppo" in told and "Elo" in told
    scores = json.loads(run("eval", out, "--env", game, "--opponent", out, "--json").stdout)
    assert scores["win_rate"] + scores["draw_rate"] + scores["loss_rate"] == pytest.approx(1)
    run("play", out, "--env", game, "--out", tmp_path / "game.gif")
    assert (tmp_path / "game.gif").read_bytes().startswith(b"GIF")
    with pytest.raises(kr.InputError, match="PettingZoo says"):
        kr.PPO("pz:classic/tictactoe-v9")
