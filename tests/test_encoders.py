"""Images, Atari games, and the state of a policy with memory."""

import sys
from types import SimpleNamespace

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, Bandit, small
from gymnasium.spaces import Box, Dict, Discrete
from safetensors.numpy import load_file

pytestmark = pytest.mark.filterwarnings("ignore:nothing is learned yet")


def image(*shape):
    return Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "td3", "curl"])
def test_a_cue_in_the_second_camera_is_learned_beside_a_vector(algorithm):
    class Cameras(Bandit):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.obs["side"] = np.full((8, 9), 200 * (self.obs["x"][0] > 0), np.uint8)
            self.obs["x"] = UNIT.sample()
            return self.obs, {}

    space = Dict(front=image(6, 6, 3), side=image(8, 9), x=UNIT)
    env = Cameras(Discrete(2), lambda obs, action: float(action == obs["side"].any()), space)
    assert small(algorithm, env, features_dim=16).learn(1200).evaluate(50).mean == 1


def test_both_orders_of_channels_give_the_same_policy_and_the_order_is_shown_and_saved(tmp_path):
    first = kr.PPO(kr.Spaces(image(3, 40, 36), UNIT))
    last = kr.PPO(kr.Spaces(image(40, 36, 3), UNIT))
    obs = first.observation_space.sample()
    assert first.inspect(obs)["value"] == last.inspect(obs.transpose(1, 2, 0))["value"]
    assert "40x36 with 3 channels first" in repr(first) and "3 channels last" in repr(last)
    assert first.parameters()["encoder.images.0.conv.0.weight"].shape == (8, 8, 3, 32)

    told = kr.PPO(kr.Spaces(image(4, 4, 6), UNIT), channel_order="last")
    told.save(tmp_path / "agent")
    assert "4x4 with 6 channels last" in repr(kr.load(tmp_path / "agent"))


@pytest.mark.parametrize(
    ("algorithm", "space", "settings", "cause"),
    [
        ("ppo", UNIT, {"features_dim": 8}, "no image"),
        ("ppo", image(20, 20), {"cnn": "nature"}, "needs 36 pixels"),
        ("ppo", image(20, 20), {"cnn": "none", "layer_norm": True}, "no image passes"),
        ("ppo", UNIT, {"sequence_length": 4}, "recurrent is none"),
        ("a2c", UNIT, {"recurrent": "gru", "burn_in": 4}, "it belongs to dqn"),
        ("sac", UNIT, {"curiosity_coef": 1}, "curiosity is false"),
        ("sac", UNIT, {"recurrent": "gru", "memory_size": 10**6}, "GiB of memory"),
        ("sac", image(4, 84, 84), {"buffer_size": 10**9}, r"about 7\d\d\d.\d GiB.*buffer_size"),
        ("sac", UNIT, {"recurrent": "gru", "sequence_length": 999}, "raise batch_size"),
        ("curl", Dict(a=image(9, 9), b=image(2, 2)), {}, "2x2 is too small"),
        ("curl", UNIT, {}, "needs images"),
        ("curl", image(20, 20), {"recurrent": "gru"}, "does not support recurrent"),
        ("curl", image(20, 20), {"crop_size": 21}, "only 20x20"),
    ],
)
def test_what_does_not_fit_is_refused(algorithm, space, settings, cause):
    with pytest.raises(kr.InputError, match=cause):
        kr.make(algorithm, kr.Spaces(space, UNIT), **settings)


@pytest.mark.parametrize("algorithm", ["ppo", "option-critic", "dqn", "sac"])
def test_predict_carries_the_memory_as_evaluation_does(algorithm, tmp_path):
    agent = small(algorithm, "CueCorridor-v0", recurrent="lstm", memory_size=8).learn(6000)
    agent.save_policy(tmp_path / "policy")
    policy, state = kr.Policy.load(tmp_path / "policy"), None
    episodes = np.zeros((4, 2, 2))
    episodes[0, :, 0], episodes[3, :, 1] = [-1, 1], 1
    for time, obs in enumerate([*episodes, *episodes[:, ::-1]]):
        before = state
        actions, state = policy.predict(obs, state, episode_start=[time % 4 == 0] * 2)
        if time % 4 == 3:
            assert actions.tolist() == ([0, 1] if time == 3 else [1, 0])
            seen = policy.inspect(obs, state=before)
            assert seen.get("probs", seen.get("q")).argmax(1).tolist() == actions.tolist()
    assert state.shape == (2, 16 + (algorithm == "option-critic"))
    assert len(set(policy.predict(obs)[0])) == 1 and agent.evaluate(50).mean == 1


def test_a_memory_takes_in_the_observed_step_whatever_was_acted_on(tmp_path):
    def memories(*asked):
        agent = kr.DQN(kr.Spaces(UNIT, Discrete(2)), recurrent="gru", normalize_obs=False)
        for obs in asked:
            agent.act([obs])
        for obs in [0.5, -0.5]:
            agent.observe([obs], 0, 0, [-obs], False, False)
        agent.save(tmp_path / "agent")
        return load_file(tmp_path / "agent")["store.memories"].tolist(), agent

    with pytest.warns(kr.KestrelWarning, match="observe each step before"):
        early, agent = memories(0.5, -0.5)
        agent.update()
    assert early == memories()[0] == memories(0.5)[0]


@pytest.mark.parametrize("shift", [1, -1])
def test_a_stack_shares_its_frames_whichever_end_is_newest(shift, tmp_path):
    agent, stacks = kr.DQN(kr.Spaces(image(4, 8, 8), Discrete(2))), [image(4, 8, 8).sample()]
    for _ in range(20):
        stacks.append(np.roll(stacks[-1], shift, 0))
        stacks[-1][min(shift, 0)] = image(8, 8).sample()
    agent.add_transitions(stacks[:-1], [0] * 20, [0] * 20, stacks[1:], False, False)
    agent.save(tmp_path / "agent")
    assert load_file(tmp_path / "agent")["store.images.0.bytes"].size == 24 * 64


def test_a_grid_of_small_numbers_is_an_image_and_so_is_a_large_one_of_floats():
    assert "sees 7x7" in repr(kr.PPO(kr.Spaces(Box(0, 10, (7, 7, 3), np.uint8), UNIT)))
    assert "sees 32x32 with 3 channels" in repr(kr.PPO(kr.Spaces(Box(0, 1, (3, 32, 32)), UNIT)))


def test_an_atari_game_is_preprocessed_and_its_frames_are_stored_once(tmp_path):
    agent = kr.DQN("ALE/Pong-v5", buffer_size=1000)
    assert (agent.preset, agent.observation_space) == ("atari", image(4, 84, 84))
    sizes = []
    for steps in [100, 300]:
        agent.learn(steps).save(tmp_path / "agent")
        sizes.append((tmp_path / "agent").stat().st_size)
    assert 5000 < (sizes[1] - sizes[0]) / 300 < 7300
    with pytest.warns(kr.KestrelWarning, match="new episodes begin"):
        assert kr.load(tmp_path / "agent").learn(5).steps == 405
    raw = kr.PPO("ALE/Pong-v5", preset=None, n_steps=64, atari_preprocessing=False)
    assert raw.observation_space == image(210, 160, 3)


def test_an_atari_score_is_that_of_the_whole_game_without_clipping():
    episodes = []

    def watch(event):
        episodes.append((event.metrics["episode/return"], event.infos[0]["lives"]))
        return False

    kr.DQN("SpaceInvadersNoFrameskip-v4", buffer_size=1000).learn(5000, watch)
    [(score, lives)] = episodes
    assert score > 0 and score % 5 == 0 and lives == 0


def test_atari_says_what_it_needs(monkeypatch):
    with pytest.raises(kr.InputError, match="decides frameskip"):
        kr.PPO("ALE/Pong-v5", env_kwargs={"frameskip": 2})
    with pytest.raises(kr.InputError, match="not given by an Atari id"):
        kr.PPO(lambda: gym.make("CartPole-v1"), atari_preprocessing=True)
    with pytest.warns(kr.KestrelWarning, match="wrap it yourself"):
        kr.DQN(gym.make("ale_py:ALE/Pong-v5"), preset="atari", buffer_size=10)
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(kr.InputError, match=r"kestrel-rl\[atari\]"):
        kr.PPO("ALE/Pong-v5")


def test_minatar_is_registered_when_one_of_its_games_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "minatar.gym", None)
    with pytest.raises(kr.InputError, match="pip install minatar"):
        kr.DQN("MinAtar/Breakout-v0")

    def register_envs():
        game = Bandit(gym.spaces.Discrete(3), observation_space=image(10, 10, 4))
        spec = gym.envs.registration.EnvSpec("MinAtar/Breakout-v0", lambda: game)
        monkeypatch.setitem(gym.registry, spec.id, spec)

    monkeypatch.setitem(sys.modules, "minatar.gym", SimpleNamespace(register_envs=register_envs))
    assert kr.DQN("minatar/breakout-v0", buffer_size=10).action_space.n == 3
