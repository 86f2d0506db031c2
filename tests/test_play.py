"""Videos of Python's environments."""

import ctypes.util
import os
import subprocess
import sys
from typing import ClassVar

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from conftest import program
from envs import Counter
from PIL import Image, ImageSequence


class Lamps(Counter):
    """Lights one more pixel at each step, in an image that it reuses."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 5}

    def __init__(self, render_mode=None, form="rgb", length=3):
        super().__init__(length=length)
        self.render_mode, self.form, self.image = render_mode, form, np.zeros((4, 6, 3), np.uint8)

    def render(self):
        assert self.render_mode == "rgb_array"
        self.image[1, self.time] = [200, 50 * self.time, 0]
        forms = {"rgb": self.image, "grey": self.image[..., 0], "floats": self.image / 255}
        return (forms | {"growing": self.image[:, : self.time + 1]}).get(self.form)


gym.register("Lamps-v0", Lamps)


def frames(path):
    with Image.open(path) as video:
        each = ImageSequence.Iterator(video)
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in each]


@pytest.mark.parametrize("form", ["rgb", "grey"])
def test_a_gymnasium_environment_is_shown_pixel_for_pixel(form, kestrel, tmp_path):
    kwargs = f"--set env_kwargs.form={form} --set env_kwargs.length=4"
    kestrel(f"train ppo test_play:Lamps-v0 --steps 8 {kwargs} --out run")
    assert "--env" in kestrel("play run --out video.gif", 2)
    kestrel("play run --out video.gif --env test_play:Lamps-v0")
    expected, video = np.zeros((4, 6, 3), np.uint8), frames(tmp_path / "video.gif")
    assert [duration for _, duration in video] == [200, 200, 200, 200, 800]
    for time, (frame, _) in enumerate(video):
        expected[1, time] = [200, 50 * time, 0] if form == "rgb" else 200
        assert np.array_equal(frame, expected)


@pytest.mark.parametrize(
    ("env", "form", "status", "cause"),
    [
        ("envs:Noise-v0", None, 2, 'list "rgb_array"'),
        ("test_play:Lamps-v0", "floats", 2, "gave float64 of the shape (4, 6, 3)"),
        ("test_play:Lamps-v0", "nothing", 2, "gave None"),
        ("test_play:Lamps-v0", "growing", 1, "make no GIF"),
    ],
)
def test_what_cannot_be_rendered_is_explained(env, form, status, cause, kestrel, tmp_path):
    kestrel(f"train ppo {env} --steps 8 --out run" + f" --set env_kwargs.form={form}" * bool(form))
    assert cause in kestrel(f"play run --out video.gif --env {env}", status)
    assert not (tmp_path / "video.gif").exists()


@pytest.mark.parametrize(
    ("algo", "env", "size"),
    [
        ("maddpg", "pz:mpe2.simple_spread_v4", (700, 700)),
        ("ppo", "gym:CartPole-v1", (400, 600)),
        ("ppo", "ALE/Pong-v5", (210, 160)),
    ],
)
def test_real_environments(algo, env, size, kestrel, tmp_path):
    brief = "--steps 8 --set n_envs=1 --set eval_episodes=1 --set eval_max_steps=5"
    kestrel(f"train {algo} {env} {brief} --out run")
    kestrel(f"play run --out video.gif --env {env} --max-steps 20")
    video = frames(tmp_path / "video.gif")
    assert len(video) > 1 and video[0][0].shape[:2] == size and video[0][0].std() > 5


def test_python_records_any_kind_of_environment(tmp_path):
    drawing, path = Lamps("rgb_array"), tmp_path / "video.gif"
    for env in ["Lamps-v0", lambda: Lamps("rgb_array"), drawing]:
        assert kr.PPO(env).play(path, episodes=2, fps=10).lengths.tolist() == [3, 3]
        assert sum(duration for _, duration in frames(path)) == 2 * (400 + 600)
    agent = kr.PPO(Lamps)
    with pytest.raises(kr.InputError, match='render_mode="rgb_array"'):
        agent.play(path)
    agent.save_policy(tmp_path / "policy")
    assert kr.Policy.load(tmp_path / "policy").play(path, drawing, max_steps=2).lengths == [2]


def decoded(path):
    import cv2

    video, each = cv2.VideoCapture(str(path)), []
    while (read := video.read())[0]:
        each.append(read[1][..., ::-1].astype(float))
    return np.array(each), video.get(cv2.CAP_PROP_FPS)


def test_an_mp4_shows_what_the_gif_does(tmp_path, monkeypatch):
    program("ffmpeg")
    agent = kr.PPO("CartPole-v1")
    [steps] = agent.play(tmp_path / "video.mp4", fps=10).lengths
    agent.play(tmp_path / "video.gif", fps=10)
    (video, rate), last = decoded(tmp_path / "video.mp4"), frames(tmp_path / "video.gif")[-1][0]
    assert (len(video), rate) == (steps + 1 + 6, 10)
    errors = np.abs(video[:, : len(last), : last.shape[1]] - last).mean((1, 2, 3))
    assert errors[-1] < 3 and errors[-1] < errors[0]

    monkeypatch.setenv("PATH", "")
    with pytest.raises(kr.InputError, match="needs the program ffmpeg"):
        agent.play(tmp_path / "other.mp4")


def test_mujoco_is_drawn_without_a_display(tmp_path):
    if not (ctypes.util.find_library("OSMesa") or os.environ.get("CI")):
        pytest.skip("it needs libosmesa6, which is not installed")
    code = "import kestrel_rl as kr; kr.PPO('Hopper-v5').play('video.gif', max_steps=4, fps=10)"
    bare = {key: value for key, value in os.environ.items() if not key.endswith(("DISPLAY", "_GL"))}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=bare, check=True)
    video = frames(tmp_path / "video.gif")
    assert len(video) > 1 and video[0][0].shape == (480, 480, 3) and video[0][0].std() > 10
