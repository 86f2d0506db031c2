"""Run directories that are edited, linked, nested, or written to in many pieces."""

import gc
import os
import re
import subprocess
import sys
from pathlib import Path

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, small
from gymnasium.spaces import Discrete
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = "train a2c CartPole-v1 --steps 400 --set eval_episodes=1"


def new_run(out, steps=400):
    return kr.A2C("CartPole-v1", preset="reference", eval_episodes=1, out=out).learn(steps)


def edit(run, pattern, text):
    path = run / "config.toml"
    edited, count = re.subn(f"(?m){pattern}", text, path.read_text())
    assert count == 1
    path.write_text(edited)


def test_an_edit_applies_on_resuming_with_its_comment_and_a_flag_wins(kestrel, tmp_path):
    for run in [tmp_path / "all/a", tmp_path / "all/b"]:
        new_run(run).close()
        edit(run, "^learning_rate = .*", "Learning-Rate = .00001 # it diverged")
        edit(run, "^gamma = .*", "gamma = 0.5")
        edit(run, "^steps = .*", "steps = 0.8k")
        edit(run, "^vf_coef = .*", "")
    assert kestrel("resume all/a --set gamma=0.7 --json")[0]["steps"] == 800
    assert [own["steps"] for own in kestrel("resume all --json")] == [800, 800]
    for name, gamma in [("a", 0.7), ("b", 0.5)]:
        config = kr.load(tmp_path / "all" / name / "checkpoint.safetensors").config
        assert (config["learning_rate"], config["gamma"]) == (1e-5, gamma)
        text = (tmp_path / "all" / name / "config.toml").read_text()
        assert "# it diverged\nlearning_rate = " in text and 'preset = "reference"' in text


def test_an_edit_while_the_run_goes_on_waits_in_the_file(tmp_path):
    with new_run(tmp_path) as agent:
        edit(tmp_path, "^gamma = .*", "gamma = 0.5")
        edit(tmp_path, '(?<=env = )"CartPole-v1"', '"gym:CartPole-v1"')
        agent.set(vf_coef=0.125)
        with pytest.warns(kr.KestrelWarning, match="the edit of gamma, env in"):
            assert agent.learn(400).config["gamma"] != 0.5
    loaded = kr.load(tmp_path)
    assert [loaded.config[key] for key in ["gamma", "vf_coef", "steps"]] == [0.5, 0.125, 800]
    assert "gym:CartPole-v1" in repr(loaded)


@pytest.mark.parametrize(
    ("pattern", "text", "cause"),
    [
        ("^net_arch = .*", "net_arch = [3]", "cannot change during a run"),
        ("^gamma = .*", "gama = 0.5", "the nearest is gamma"),
        ("^gamma = .*", "gamma: 0.5", "expected `=`"),
        ('preset = "reference"', 'preset = "atari"', "only to a new run"),
        ("^memory_size = .*", "memory_size = 3", "memory_size"),
    ],
)
def test_an_edit_that_cannot_apply_is_refused_and_stays(pattern, text, cause, tmp_path):
    new_run(tmp_path).close()
    edit(tmp_path, pattern, text)
    with pytest.raises(kr.InputError, match=cause) as caught:
        kr.load(tmp_path, out=tmp_path)
    assert "config.toml" in str(caught.value) and text in (tmp_path / "config.toml").read_text()
    (tmp_path / "config.toml").unlink()
    assert kr.load(tmp_path, out=tmp_path).steps == 400


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_nothing_is_written_through_a_link_to_a_file(link, tmp_path):
    run, elsewhere = tmp_path / "run", tmp_path / "elsewhere"
    with new_run(run) as agent:
        agent.save(tmp_path / "older")
        agent.learn(1200)
    (tmp_path / "older").replace(run / "checkpoint.safetensors")
    drafts = [f"{path.name}.partial" for path in run.iterdir() if path.name != ".lock"]
    for name in [".lock", "events.out.tfevents.1.kestrel", *drafts]:
        (run / name).write_text("mine")
    run.rename(elsewhere)
    run.mkdir()
    for path in elsewhere.iterdir():
        link(path, run / path.name)
    before = {path: path.read_bytes() for path in elsewhere.iterdir()}
    kr.load(run, out=run).learn(400).close()
    assert {path: path.read_bytes() for path in elsewhere.iterdir()} == before
    assert kr.load(run).steps == 800


def test_nothing_is_written_through_a_link_to_a_directory(kestrel, tmp_path):
    for name in ["all/seed-1", "other"]:
        new_run(tmp_path / name).close()
    (tmp_path / "empty").mkdir()
    (tmp_path / "all/seed-2").symlink_to("../other")
    (tmp_path / "all/gamma=0.5").symlink_to("../empty")
    assert "is a link" in kestrel(f"{TRAIN} --sweep gamma=0.5,0.6 --out all", 2)
    assert [own["run_dir"] for own in kestrel("resume all --steps 800 --json")] == ["all/seed-1"]
    assert kr.load(tmp_path / "other").steps == 400 and not list((tmp_path / "empty").iterdir())


def said(line, cwd):
    words = [sys.executable, "-m", "kestrel_rl", *line.split()]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=True).stderr


def test_no_run_hides_another_and_one_that_is_left_out_is_named(kestrel, tmp_path):
    for name in ["all/outer", "all/outer/inner", "all/no-checkpoint", "all/no-metrics"]:
        new_run(tmp_path / name).close()
    (tmp_path / "all/config.toml").write_text("gamma = 0.9")
    (tmp_path / "all/no-checkpoint/checkpoint.safetensors").unlink()
    (tmp_path / "all/no-metrics/metrics.jsonl").unlink()
    (tmp_path / "all/linked").symlink_to("outer")
    assert "no-metrics is left out" in said("report all", tmp_path)
    told = said("resume all", tmp_path)
    assert all(text in told for text in ["3 runs in", "no-checkpoint is left", "linked is left"])
    assert len(kestrel("resume all/outer --json")) == 2
    assert len(kestrel("resume all/outer/checkpoint.safetensors --json")) == 1
    assert "also holds the run all/outer/inner" in said("eval all/outer", tmp_path)


def test_a_new_run_takes_the_place_of_no_folder_of_runs_and_of_no_plan(kestrel, tmp_path):
    planned = tmp_path / "all/seed-1"
    planned.mkdir(parents=True)
    (planned / "plan.json").write_text("{}")
    assert "holds the run all/seed-1" in kestrel(f"{TRAIN} --out all", 2)
    with pytest.raises(kr.InputError, match="has yet to start"):
        new_run(planned)


def written():
    return int(re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())[1])


def in_pieces(out, **settings):
    settings |= {"net_arch": [8], "train_freq": 500, "eval_episodes": 1}
    agent = kr.SAC("Pendulum-v1", preset=None, out=out, **settings)
    for _ in range(60):
        agent.learn(2000)
    return agent


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("settings", [{"steps": 1_000_000}, {}])
def test_pieces_write_little_and_lose_nothing(settings, tmp_path):
    before, agent = written(), in_pieces(tmp_path, **settings)
    assert written() - before < 10 * (tmp_path / "checkpoint.safetensors").stat().st_size
    assert kr.Policy.load(tmp_path).steps == kr.load(tmp_path).steps == 120_000
    agent.learn(10)
    del agent
    gc.collect()
    assert kr.load(tmp_path).steps == 120_010


def test_a_checkpoint_that_is_put_off_is_written_at_exit(tmp_path):
    code = f"import test_run_directory as t; agent = t.in_pieces({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
    assert kr.load(tmp_path).steps == 120_000


@pytest.mark.filterwarnings("ignore:on a log alone")
def test_offline_updates_are_the_axis_of_tensorboard_and_of_the_report(kestrel, tmp_path):
    def update(agent, count):
        with agent:
            assert sum(agent.update() for _ in range(count)) == count

    run, obs = tmp_path / "run", np.zeros((300, 1))
    agent = small("dqn", kr.Spaces(UNIT, Discrete(2)), log_every=100, train_freq=1, out=run)
    agent.add_transitions(obs, [0] * 300, [1] * 300, obs, True, False)
    update(agent, 250)
    update(kr.load(run, out=run), 200)
    places = [100, 200, 300, 400, 450]
    events = EventAccumulator(str(run)).Reload().Scalars("train/loss")
    assert [event.step for event in events] == places

    kestrel("report run --metric train/loss --out points.csv --out curves.svg")
    lines = [line.split(",") for line in (tmp_path / "points.csv").read_text().splitlines()]
    assert [int(line[5]) for line in lines if line[4] == "train/loss"] == places
    assert ">offline updates<" in (tmp_path / "curves.svg").read_text()


def test_a_report_goes_by_the_settings_that_a_run_was_trained_with(kestrel, tmp_path):
    for name in "ab":
        new_run(tmp_path / name).close()
    edit(tmp_path / "b", "^gamma = .*", "gamma = 0.5")
    assert [own["runs"] for own in kestrel("report a b --json")] == [["a", "b"]]


def test_a_setting_that_made_a_run_fail_is_no_edit_of_its_config(tmp_path):
    agent = small("dqn", "CartPole-v1", normalize_reward=False, out=tmp_path).learn(300)
    agent.set(batch_size=7)
    huge = {name: 1e30 + weights for name, weights in agent.parameters().items() if "q." in name}
    agent.set_parameters(huge)
    with pytest.raises(kr.DivergedError):
        agent.learn(100)
    assert kr.load(tmp_path).config["batch_size"] == 64
