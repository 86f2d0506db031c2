"""Runs that are cut off, that meet bad numbers, or that ask for too much."""

import json
import signal
import subprocess
import sys

import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, RAW, UNIT, Bandit, Noise, action_space, same_weights, small
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def timeless(run):
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [row | {"seconds": 0} for row in rows]


def events(run):
    """Every point in the files, whichever of them a reader of TensorBoard's would drop."""
    files = sorted(run.glob("*tfevents*"))
    all_events = (event for file in files for event in LegacyEventFileLoader(str(file)).Load())
    return [(e.step, v.tag, v.simple_value) for e in all_events for v in e.summary.value]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_script_that_is_cut_off_goes_on_to_the_same_files(number, tmp_path):
    settings = {"steps": 60_000, "log_every": 700, "checkpoint_every": 5000, "net_arch": [16]}
    kr.DQN("CartPole-v1", preset=None, out=tmp_path / "whole", **settings).learn(60_000)
    script = (
        "import time, kestrel_rl as kr\n"
        f"agent = kr.DQN('CartPole-v1', preset=None, out='run', **{settings})\n"
        "def wait(event):\n"
        "    if event.steps > 13_000: print(flush=True); time.sleep(60)\n"
        "agent.learn(60_000, wait)"
    )
    process = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait() == (143 if number == signal.SIGTERM else -number)

    run = tmp_path / "run"
    agent = kr.load(run, out=run)
    assert agent.steps == 10_000 if number == signal.SIGKILL else agent.steps > 13_000
    assert timeless(run)[-1]["step"] <= agent.steps
    agent.learn(60_000 - agent.steps)
    assert timeless(run) == timeless(tmp_path / "whole") and events(run) == events(
        tmp_path / "whole"
    )
    assert same_weights(agent, kr.load(tmp_path / "whole"))
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_pieces_of_a_planned_run_show_their_last_steps_and_leave_no_row_behind(tmp_path):
    def new(name):
        return small("dqn", "CartPole-v1", steps=3000, log_every=1000, out=tmp_path / name)

    new("whole").learn(3000)
    agent = new("pieces")
    for steps in [1234, 777, 989]:
        agent.learn(steps)
        last = timeless(tmp_path / "pieces")[-1]
        assert last == agent.history[-1] | {"seconds": 0}
        assert last["step"] == agent.steps and "eval/return_mean" in last
    assert timeless(tmp_path / "pieces") == timeless(tmp_path / "whole")


def test_a_stopping_rules_decision_outlasts_a_stop_at_its_own_evaluation(tmp_path):
    agent = small("dqn", "CartPole-v1", steps=5000, stop_at_return=0, eval_every=300)
    agent.learn(5000, lambda event: event.kind != "evaluation").save(tmp_path / "agent")
    agent = kr.load(tmp_path / "agent").learn(4700)
    assert (agent.steps, agent.stopped_by) == (300, "stop_at_return")
    assert agent.learn(100).steps == 400


def test_what_is_logged_after_training_joins_the_last_row(tmp_path):
    settings = {"preset": None, "log_every": 100, "learning_starts": 50}
    with small("dqn", "CartPole-v1", out=tmp_path, **settings) as agent:
        agent.learn(200).log("test/score", 5)
    assert [(row["step"], row.get("test/score")) for row in timeless(tmp_path)] == [
        (100, None),
        (200, 5),
    ]
    kr.load(tmp_path, out=tmp_path).learn(100)
    assert [row["step"] for row in timeless(tmp_path)] == [100, 200, 300]
    with pytest.raises(kr.InputError, match="save to another file"):
        agent.save_policy(tmp_path / "checkpoint.safetensors")


def test_a_bad_number_in_the_callers_loop_leaves_the_checkpoint_too(tmp_path):
    agent = small("sac", kr.Spaces(UNIT, UNIT), checkpoint_every=10, out=tmp_path)
    with pytest.raises(kr.InputError, match="at step 15: the reward is NaN"), agent:
        for step in range(20):
            agent.observe([0], [0], np.nan if step == 15 else 0, [0], False, False)
    assert kr.load(tmp_path).steps == 10


def test_events_that_a_loss_of_power_took_are_written_again(tmp_path):
    small("ppo", "CartPole-v1", preset=None, log_every=100, out=tmp_path).learn(1000).close()
    before, [file] = events(tmp_path), tmp_path.glob("*tfevents*")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    kr.load(tmp_path, out=tmp_path).close()
    assert events(tmp_path) == before


@pytest.mark.parametrize("source", ["observation", "reward"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_bad_number_is_named_with_its_step_and_the_checkpoint_stays(source, bad, tmp_path):
    class Exploding(Noise):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            spoiled = (obs + bad, reward) if source == "observation" else (obs, bad)
            return *(spoiled if self.steps == 350 else (obs, reward)), *rest

    agent = small("dqn", Exploding, checkpoint_every=300, eval_every=0, out=tmp_path)
    with pytest.raises(kr.InputError, match=f"at step 349: (the )?{source} (holds|is) (NaN|-inf)"):
        agent.learn(1000)
    agent.close()
    assert kr.load(tmp_path).steps == kr.Policy.load(tmp_path).steps == 300


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_loss_that_overflows_stops_every_algorithm_before_it_is_stepped_on(algorithm):
    agent = small(algorithm, Bandit(action_space(algorithm)), **RAW)
    huge = {
        name: np.full_like(x, 1e19) for name, x in agent.parameters().items() if "weight" in name
    }
    agent.set_parameters(huge)
    whose = "critic's " if "critic_learning_rate" in agent.config else ".*"
    with pytest.raises(kr.DivergedError, match=f"at step \\d+: the {whose}loss is"):
        agent.learn(1000)
    assert all(np.array_equal(x, agent.parameters()[name]) for name, x in huge.items())


def test_an_endless_episode_is_cut_in_evaluation_and_adds_nothing_to_the_state(tmp_path):
    endless = {"env_kwargs": {"max_episode_steps": -1}, "buffer_size": 300, "log_every": 1e9}
    agent, sizes = small("sac", "Pendulum-v1", train_freq=100, **endless), []
    for steps in [1000, 20_000]:
        agent.learn(steps).save(tmp_path / "agent")
        sizes.append((tmp_path / "agent").stat().st_size)
    assert sizes[1] < sizes[0] + 1000
    with pytest.warns(kr.KestrelWarning, match="cut short at eval_max_steps"):
        assert agent.evaluate(1).lengths == [100_000]


def test_environments_that_cannot_all_fit_are_refused_after_a_few():
    made = []

    def make():
        made.append(env := Noise())
        env.world = np.ones(10_000_000)
        return env

    with pytest.raises(kr.InputError, match=r"about \d+\.\d GiB.*lower n_envs"):
        kr.PPO(make, n_envs=65536)
    assert len(made) <= 5


def test_a_name_in_another_case_is_the_same_environment():
    assert repr(kr.make("PPO", "cartpole-v1")) == repr(kr.PPO("CartPole-v1"))
    assert repr(kr.DQN("gym:acrobot-V1")) == repr(kr.DQN("gym:Acrobot-v1"))
    assert "on Noise-v0" in repr(kr.PPO("noise-v0"))


def test_a_callback_that_is_an_empty_list_is_still_called():
    class Seen(list):
        def __call__(self, event):
            self.append(event.kind)
            return False

    seen = Seen()
    with pytest.warns(kr.KestrelWarning, match="nothing is learned yet"):
        assert kr.PPO("CartPole-v1").learn(1000, seen).stopped_by == "callback"
    assert seen == ["episode"]
