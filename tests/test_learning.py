"""`learn`: callbacks, metrics, rules for stopping, progress and threads."""

import io
import os
import signal
import sys
import threading

import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, RAW, UNIT, Bandit, Boom, Counter, Noise, same_weights, small, task
from gymnasium.spaces import Box, Discrete


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_callback_may_save_evaluate_and_log_without_changing_the_run(algorithm, tmp_path):
    env, kinds = task(algorithm), {}

    def callback(event):
        if event.kind not in kinds:
            event.agent.save(tmp_path / event.kind)
            event.agent.predict(np.zeros(event.agent.observation_space.shape), deterministic=False)
            event.agent.log("mine", event.agent.evaluate(1).mean)
        assert event.steps == event.agent.steps
        kinds[event.kind] = event

    watched = small(algorithm, env, preset=None, n_envs=1, eval_every=300).learn(600, callback)
    assert same_weights(watched, small(algorithm, env, preset=None, n_envs=1).learn(600))
    assert "episode/return" in kinds["episode"].metrics and kinds["episode"].env_index == 0
    assert any(name.endswith("loss") for name in kinds["update"].metrics)
    assert kinds["evaluation"].metrics["eval/return_mean"] == pytest.approx(
        watched.evaluate(10).mean
    )
    assert any("mine" in row for row in watched.history)
    resumed = kr.load(tmp_path / "update")
    assert same_weights(resumed.learn(600 - resumed.steps), watched)


def test_a_callback_stops_the_run_by_false_or_by_raising():
    agent = small("ppo", Noise)
    assert agent.learn(1000, lambda event: np.int64(event.steps) < 200).steps == 200
    assert agent.stopped_by == "callback"
    assert agent.learn(20, lambda event: 0).stopped_by == "steps"

    def fail(event):
        raise Boom

    with pytest.raises(Boom):
        agent.learn(100, fail)
    with pytest.raises(RuntimeError, match="learning already"):
        agent.learn(100, lambda event: agent.learn(1))
    assert agent.learn(10).steps == 250


def test_an_environment_that_uses_its_agent_gets_an_error_and_no_deadlock():
    agent = kr.PPO(Bandit(UNIT, lambda obs, action: agent.predict(obs)))
    with pytest.raises(RuntimeError, match="middle of a step"):
        agent.learn(1)


def test_info_values_and_costs_are_logged():
    class Costly(Counter):
        def show(self):
            return super().show()[0], {"cost": 2.0, "time": self.time, "note": "text"}

    with pytest.warns(kr.KestrelWarning, match="typo"):
        row = small("ppo", Costly, log_info=["time", "typo"]).learn(300).history[-1]
    assert (row["step"], row["info/time"], row["episode/cost"]) == (300, 2, 6)
    with pytest.raises(kr.InputError, match=r"info\[\"note\"\] is 'text'"):
        small("ppo", Costly, log_info=["note"]).learn(1)


def test_rules_for_stopping():
    solved = kr.PPO("CartPole-v1", stop_at_return=200).learn(200_000)
    assert solved.stopped_by == "stop_at_return" and solved.evaluate(10).mean >= 200
    flat = small("ppo", lambda: Bandit(UNIT), stop_patience=3, eval_every=32).learn(10_000)
    assert (flat.stopped_by, flat.steps) == ("stop_patience", 3 * 128), "three that follow updates"
    assert small("dqn", "CartPole-v1", max_seconds=0.5).learn(1e12).stopped_by == "max_seconds"


def test_runs_that_cannot_learn_say_so():
    with pytest.warns(kr.KestrelWarning, match="nothing is learned yet"):
        kr.PPO("CartPole-v1").learn(100)


def test_divergence_names_the_step_and_leaves_finite_weights():
    agent = small("dqn", Bandit(Discrete(2), lambda *_: 1e30), **RAW)
    with pytest.raises(kr.DivergedError, match="at step 202"):
        agent.learn(1000)
    assert all(np.isfinite(weights).all() for weights in agent.parameters().values())


def test_settings_change_together_or_not_at_all():
    agent = small("ppo", Noise).learn(128)
    for changes, cause in [({"net_arch": [8]}, "cannot change"), ({"gama": 1}, "nearest is gamma")]:
        with pytest.raises(kr.InputError, match=cause):
            agent.set(learning_rate=0, **changes)
    assert agent.config["learning_rate"] == 2e-3
    agent.set(learning_rate=0)
    before = agent.parameters()["actor.0.weight"]
    assert np.array_equal(agent.learn(256).parameters()["actor.0.weight"], before)


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_inspect_is_in_the_environments_units(algorithm):
    env = Bandit(Box(100, 200, (1, 1)), lambda obs, action: 5000 - 10 * abs(action.item() - 130))
    agent = small(algorithm, env).learn(5000)
    seen = agent.inspect([0.0])
    assert seen["value"] == pytest.approx(4900, abs=200)
    assert seen["mean"] == pytest.approx(agent.predict([0.0])[0]) and seen["std"].shape == (1, 1)
    assert agent.inspect(np.zeros((3, 1)))["value"].shape == (3,)


@pytest.mark.parametrize("env", ["Pendulum-v1", "gym:Pendulum-v1"])
def test_a_rule_meets_the_agents_episodes(env):
    agent = kr.SAC(env)
    assert kr.evaluate(lambda obs: agent.predict(obs)[0], env, 3, 5) == agent.evaluate(3, seed=5)
    assert agent.evaluate(3, seed=5) != agent.evaluate(3) == agent.evaluate(3, env)


def test_an_endless_episode_is_cut_with_a_warning():
    with pytest.warns(kr.KestrelWarning, match="cut short"):
        assert kr.PPO(Counter(length=10**9), eval_max_steps=40).evaluate(1).lengths == [40]


@pytest.mark.parametrize("module", ["ipykernel.iostream", "io"])
def test_progress_is_redrawn_in_a_notebook_and_plain_in_a_log(module, monkeypatch):
    monkeypatch.setattr(sys, "stderr", type("Stream", (io.StringIO,), {"__module__": module})())
    kr.DQN("CartPole-v1").learn(4096, progress=True)
    text = sys.stderr.getvalue()
    assert "preset CartPole-v1" in text and "4,096/4,096 steps" in text and text.endswith("\n")
    assert ("\r" in text) == (module != "io")


@pytest.mark.parametrize("env", ["CartPole-v1", "gym:CartPole-v1"])
def test_another_thread_runs_uses_the_agent_and_interrupts_it(env, tmp_path):
    # A job that a shell started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    agent = kr.PPO(env, out=tmp_path, eval_every=0, max_seconds=60)

    def watch():
        while agent.steps < 5000:
            agent.predict(np.zeros(4))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        agent.learn(1e12)
    assert kr.load(tmp_path).steps == agent.steps >= 5000


def test_the_last_rollout_of_a_falling_rate_is_learned():
    agent = small("ppo", Noise, lr_schedule="linear", log_every=128).learn(256)
    assert [row["train/learning_rate"] for row in agent.history] == pytest.approx([2e-3, 1e-3])
