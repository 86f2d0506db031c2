"""Environments without a name, which a report must tell apart although their spaces are alike."""

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
from envs import Noise
from kestrel_rl._labels import label
from mpe2 import simple_spread_v4
from test_report import train_unnamed


class Other(Noise):
    pass


def test_classes_ids_arguments_and_wrappers_tell_them_apart(kestrel, tmp_path):
    def pole(**arguments):
        return gym.make("CartPole-v1", **arguments)

    envs = [
        ("noise-1", Noise, {}),
        ("noise-2", Noise(), {}),
        ("noise-3", lambda: Noise(), {"workers": 1}),
        ("other", Other, {}),
        ("pole-1", pole, {}),
        ("pole-2", gym.wrappers.RecordEpisodeStatistics(pole(render_mode="rgb_array")), {}),
        ("pole-3", gym.vector.SyncVectorEnv([pole]), {}),
        ("short", pole(max_episode_steps=9), {}),
        ("sutton", pole(sutton_barto_reward=True), {}),
        ("wrapped", gym.wrappers.ClipReward(pole(), 0, 0.5), {}),
    ]
    train_unnamed(tmp_path / "runs", envs)
    kr.load(tmp_path / "runs/noise-1", out=tmp_path / "runs/noise-1").close()
    groups = kestrel("report runs --json")
    assert [len(own["runs"]) for own in groups] == [3, 1, 3, 1, 1, 1]
    assert groups[2]["env"] == "unnamed CartPole-v1(max_episode_steps=500)"


def test_numpy_arguments_and_those_of_a_pettingzoo_environment_count():
    assert len({label(gym.make("Pendulum-v1", g=g)) for g in np.float32([2, 10, 2])}) == 2
    short, long = (label(simple_spread_v4.parallel_env(max_cycles=n)) for n in [5, 50])
    assert "simple_spread" in short and "max_cycles=5," in short and "max_cycles=50" in long
