"""`kestrel tune`."""

import os
import shlex
import signal
import subprocess

import gymnasium as gym
import kestrel_rl as kr
import optuna
import pytest
from conftest import ENVIRONMENT, KESTREL
from envs import REGISTRY, Noise, task
from kestrel_rl._tuning import space
from kestrel_rl._tuning.training import Recipe
from optuna.trial import TrialState


class Dial(Noise):
    """Pays most when it is made with `x` at 0.3, whatever the agent does."""

    def __init__(self, x=0.0, **arguments):
        super().__init__(**arguments)
        self.x = x

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, -abs(self.x - 0.3), *rest


gym.register("Dial-v0", Dial)
DIAL = "tune a2c test_tune:Dial-v0 --steps 120 --set n_envs=1 --set eval_episodes=1 --space s.toml"
DIAL += " --seeds 1 --check-seeds 2 --out study"


def trials(folder):
    storage = f"sqlite:///{folder}/study/study.db"
    return optuna.load_study(study_name="kestrel", storage=storage).trials


def test_the_winner_is_checked_on_fresh_seeds_and_train_repeats_it(kestrel, tmp_path):
    (tmp_path / "s.toml").write_text("Learning-Rate = [1e-7, 0.003]\nnet_arch = [[16], [16, 8]]")
    line = "tune ppo CartPole-v1 --preset none --set n_steps=256 --steps 6k --space s.toml"
    line += " --seeds 1-2 --check-seeds 3-4 --trials 8 --out 'my é?%20'"
    [result] = kestrel(f"{line} --json")
    assert result["settings"]["learning_rate"] == 0.003 and result["score"] > 100

    # Trained in one piece from the file, a fresh seed gives just the score of the check.
    kestrel(f"train ppo CartPole-v1 --config {shlex.quote(result['config'])} --seed 4 --out run")
    [scored] = kestrel("eval run --seed 1 --json")
    assert scored["return_mean"] == result["tuned"][1]
    untuned = kr.PPO("CartPole-v1", preset=None, n_steps=256, seed=3).learn(6000)
    assert untuned.evaluate(10, seed=1).mean == result["untuned"][0]
    assert f"--config {shlex.quote(result['config'])}" in kestrel(line)


def test_a_study_of_format_1_goes_on_with_the_preset_that_it_had(kestrel, tmp_path):
    (tmp_path / "s.toml").write_text("gamma = [0.9, 0.99]")
    line = "tune ppo CartPole-v1 --steps 2100 --space s.toml --seeds 1 --check-seeds 2 --out study"
    kestrel(f"{line} --trials 1 --preset CartPole-v1@1")
    storage = f"sqlite:///{tmp_path}/study/study.db"
    study = optuna.load_study(study_name="kestrel", storage=storage)
    study.set_user_attr("format_version", 1)
    study.set_user_attr("terms", study.user_attrs["terms"] | {"preset": "CartPole-v1"})

    assert 'preset is "CartPole-v1@1"; repeat that' in kestrel(f"{line} --trials 2", 2)
    kestrel(f"{line} --trials 2 --preset CartPole-v1@1")
    assert len(trials(tmp_path)) == 2
    assert "\nn_envs = 8\n" in (tmp_path / "study" / "best.toml").read_text()


def test_a_study_homes_in_prunes_and_goes_on(kestrel, tmp_path):
    (tmp_path / "s.toml").write_text("[env_kwargs]\nx = { low = -1.0, high = 1.0 }")
    kestrel(f"{DIAL} --trials 7 --threads 1 --no-prune")
    before = trials(tmp_path)
    assert [trial.state for trial in before] == [TrialState.COMPLETE] * 7
    [result] = kestrel(f"{DIAL} --trials 40 --threads 1 --json")
    after = trials(tmp_path)
    assert after[:7] == before and len({trial.params["env_kwargs.x"] for trial in after}) == 40
    pruned = [trial for trial in after if trial.state == TrialState.PRUNED]
    assert len(pruned) > 5 and all(trial.last_step < 120 for trial in pruned)
    assert result["settings"]["env_kwargs.x"] == pytest.approx(0.3, abs=0.1)
    assert result["tuned"][0] > result["untuned"][0] == pytest.approx(-3)
    assert "gamma is not set" in kestrel(f"{DIAL} --trials 41 --set gamma=0.5", 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_study_that_is_cut_off_repeats_only_the_trials_under_way(number, kestrel, tmp_path):
    (tmp_path / "s.toml").write_text("gamma = { low = 0.5, high = 1 }")
    line = f"{DIAL} --set env_kwargs.seconds=0.002 --threads 2 --no-prune"
    process = subprocess.Popen(
        [*KESTREL, *line.split(), "--trials", "1000"],
        **{"cwd": tmp_path, "env": ENVIRONMENT, "stderr": subprocess.PIPE, "text": True},
        start_new_session=True,
    )
    while not process.stderr.readline().startswith("[2/"):
        assert process.poll() is None
    assert "another process" in kestrel(f"{line} --trials 1", 2)
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    # The pipe closes only when every worker has gone.
    _, said = process.communicate(timeout=60)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert "Traceback" not in said

    before = trials(tmp_path)
    kestrel(f"{line} --trials {len(before) + 1}")
    complete = [trial.params for trial in trials(tmp_path) if trial.state == TrialState.COMPLETE]
    assert len(complete) == len(before) + 1
    assert all(trial.params in complete for trial in before if trial.params)


def test_a_trial_that_fails_or_dies_stops_no_other(kestrel, tmp_path):
    (tmp_path / "s.toml").write_text('env_kwargs.fault = ["raise", "exit", "no"]')
    [result] = kestrel(f"{DIAL} --trials 10 --threads 1 --json")
    failures = " ".join(trial.user_attrs.get("failure", "") for trial in trials(tmp_path))
    assert result["settings"] == {"env_kwargs.fault": "no"}
    assert "the valve is stuck" in failures and "status 7" in failures

    (tmp_path / "s.toml").write_text('env_kwargs.fault = ["raise"]')
    for tried in [0, 5]:
        told = kestrel(f"{DIAL}2 --trials 100 --threads 1", 1)
        assert f"[5/100] trial {tried + 4} " in told and "[6/100]" not in told
        assert "no trial has finished" in told


def test_a_space_refines_a_whole_config(kestrel, tmp_path):
    (tmp_path / "whole.toml").write_text(kestrel("config a2c CartPole-v1"))
    (tmp_path / "s.toml").write_text("gamma = [0.5]")
    line = "tune a2c CartPole-v1 --steps 600 --trials 1 --seeds 1 --check-seeds 2 --out study"
    kestrel(f"{line} --config whole.toml --space s.toml")
    assert "\ngamma = 0.5\n" in (tmp_path / "study/best.toml").read_text()


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("gama = [0.9]", "", "the nearest is gamma"),
        ("gamma = { low = 0.9, high = 1.5 }", "", "gamma is 1.5"),
        ("gamma = { low = 0, high = 1, log = true }", "", "above 0"),
        ("gamma = 0.9", "", "give a list of values"),
        ("gamma = [0.9", "", "line 1"),
        ("n_steps = { low = 1.5, high = 9 }", "", "whole numbers"),
        ("n_envs = [1, 2]", "", "set elsewhere"),
        ("seed = [1, 2]", "", "same for every trial"),
        ("", "", "is empty"),
        ("gamma = [0.9]", "--set tau=1", "has no setting"),
    ],
)
def test_bad_input_writes_nothing(text, flags, cause, kestrel, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    assert cause in kestrel(f"{DIAL} --trials 1 {flags}", 2)
    assert not (tmp_path / "study").exists()


def test_the_default_space_prints_as_a_file_that_is_read_back(kestrel, tmp_path):
    line = "tune td3 CartPole-v1 --set gamma=0.9"
    printed = kestrel(f"{line} --print-space")
    assert "learning_rate" in printed and "gamma" not in printed and "noise_std" not in printed
    (tmp_path / "s.toml").write_text(printed)
    brief = "--steps 1100 --seeds 1 --check-seeds 2 --trials 2 --json"
    [result] = kestrel(f"{line} --space s.toml {brief}")
    assert list(result["settings"]) == [own.split()[0] for own in printed.splitlines()]


@pytest.mark.parametrize("algorithm", [entry["name"] for entry in REGISTRY])
def test_each_algorithm_takes_all_of_its_default_space(algorithm):
    env = "PendulumPixels-v0" if algorithm == "curl" else task(algorithm)
    taken = space.default(Recipe(algorithm, env, None, {}))
    whole = space._ALL | space._OWN[algorithm]
    if algorithm == "bc":
        del whole["gamma"]
    assert taken == whole and len(taken) > (2 if algorithm == "bc" else 4)


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        ("ppo CartPole-v1 --preset none --steps 2000", "gamma = [0.9]", "at step 2,048"),
        ("a2c CartPole-v1 --steps 100", "n_steps = { low = 200, high = 300 }", "lower n_steps"),
        ("dqn CartPole-v1 --steps 100", "learning_starts = [100, 500]", "lower learning_starts"),
    ],
)
def test_a_search_that_would_make_no_update_is_refused(line, text, cause, kestrel, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    assert cause in kestrel(f"tune {line} --trials 2 --space s.toml --out study", 2)
    assert not (tmp_path / "study").exists()


def test_a_trial_without_an_update_never_wins_and_warnings_are_passed_on_once(tmp_path):
    (tmp_path / "s.toml").write_text("n_steps = [5, 500]")
    line = f"{DIAL} --set log_info=absent --trials 6 --threads 1 --json".split()
    done = subprocess.run(
        [*KESTREL, *line], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
    )
    states = {trial.params["n_steps"]: trial.state for trial in trials(tmp_path)}
    assert states == {5: TrialState.COMPLETE, 500: TrialState.PRUNED}
    assert done.stderr.count("warning:") == done.stderr.count("log_info names") == 1


def test_no_study_is_written_through_a_link(kestrel, tmp_path):
    (tmp_path / "s.toml").write_text("gamma = [0.9]")
    (tmp_path / "study").mkdir()
    (tmp_path / "study/study.db").symlink_to("../elsewhere")
    assert "is a link" in kestrel(f"{DIAL} --trials 1", 2)
    assert not (tmp_path / "elsewhere").exists()
