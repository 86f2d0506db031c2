"""Atari games: their ids, their conventions and their scores."""

import gymnasium as gym
import kestrel_rl as kr
import pytest
from envs import Noise
from safetensors.numpy import load_file

pytestmark = pytest.mark.filterwarnings("ignore:nothing is learned yet")
SMALL = {"buffer_size": 1000, "cnn": "none", "net_arch": [], "learning_starts": 10_000}


@pytest.mark.parametrize(
    ("name", "preset"), [("Pong-v4", "auto"), ("pong-v0", None), ("ALE/Pong-v5", "reference")]
)
def test_every_id_is_preprocessed_under_every_preset(name, preset):
    agent = kr.DQN(name, preset=preset, buffer_size=100)
    assert agent.config["atari_preprocessing"] and agent.observation_space.shape == (4, 84, 84)


def test_ram_and_a_choice_of_raw_frames_stay_as_they_are(tmp_path):
    ram = kr.DQN("ALE/Pong-v5", buffer_size=100, env_kwargs={"obs_type": "ram"})
    assert ram.observation_space.shape == (128,)
    raw = kr.DQN(
        "ALE/Pong-v5", preset=None, atari_preprocessing=False, **SMALL | {"buffer_size": 9}
    )
    raw.save(tmp_path / "raw")
    for keep, settings in [("all", {}), ("weights", {"buffer_size": 9, "preset": None})]:
        again = kr.load(tmp_path / "raw", keep=keep, **settings).learn(1)
        assert again.observation_space.shape == (210, 160, 3)


def test_a_task_of_the_users_own_may_have_a_games_id(monkeypatch):
    monkeypatch.setitem(gym.registry, "Hero-v0", gym.envs.registration.EnvSpec("Hero-v0", Noise))
    agent = kr.PPO("Hero-v0")
    assert agent.preset is None and agent.evaluate(1).lengths == [10]


def test_max_episode_steps_counts_the_agents_steps():
    limited = {"env_kwargs": {"max_episode_steps": 60}}
    assert kr.DQN("BreakoutNoFrameskip-v4", **limited, buffer_size=9).evaluate(1).lengths == [60]


def test_a_policy_that_never_fires_loses_its_lives_unless_that_is_turned_off():
    limited = {"env_kwargs": {"max_episode_steps": 400}}
    assert kr.evaluate(lambda obs: 0, "ALE/Breakout-v5", 1, **limited).lengths < 400
    agent = kr.DQN("Breakout-v4", preset=None, fire_on_reset=False, **limited, **SMALL)
    agent.set_parameters({name: 0 * x for name, x in agent.parameters().items() if "q." in name})
    assert agent.evaluate(1).lengths == [400]


def test_a_lost_life_terminates_for_the_learner_alone(tmp_path):
    def first_game(**settings):
        games = []

        def watch(event):
            games.append((event.metrics, event.infos[0]["lives"]))
            return False

        agent = kr.DQN("Breakout-v4", preset=None, **SMALL, **settings).learn(1000, watch)
        agent.save(tmp_path / "agent")
        ends = load_file(tmp_path / "agent")["store.terminated"].sum()
        return ends, games, agent.evaluate(1)

    plain, by_lives = first_game(), first_game(terminal_on_life_loss=True)
    assert (plain[0], by_lives[0]) == (1, 5) and plain[1:] == by_lives[1:]


def test_reference_takes_its_papers_conventions_on_atari_alone():
    def conventions(agent):
        keys = ["terminal_on_life_loss", "fire_on_reset", "eval_epsilon", "reward_transform"]
        return [agent.config[key] for key in keys]

    own = {"preset": "reference", "buffer_size": 100}
    assert conventions(kr.DQN("Pong-v4", **own)) == [True, False, 0.05, "sign"]
    assert conventions(kr.C51("Pong-v4", fire_on_reset=True, **own)) == [True, True, 0.001, "sign"]
    assert conventions(kr.DQN("CartPole-v1", **own)) == [False, True, 0, "none"]
    with pytest.raises(kr.InputError, match="no Atari game"):
        kr.DQN("CartPole-v1", terminal_on_life_loss=True)


def test_ales_vector_environment_must_give_the_scores_of_whole_games():
    def games(**own):
        return gym.make_vec("ale_py:ALE/SpaceInvaders-v5", 1, num_threads=1, **own)

    for own, cause in [({}, "clips"), ({"reward_clipping": False, "episodic_life": True}, "life")]:
        with pytest.raises(kr.InputError, match=f"{cause}.*reward_clipping=False"):
            kr.PPO(games(**own))
    assert kr.evaluate(lambda obs: 1, games(reward_clipping=False), 1).mean > 100
