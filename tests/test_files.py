"""Saving, loading, fine-tuning, and what a run directory holds."""

import json
import sys

import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, DISCRETE, Bandit, Noise, action_space, same_weights, small
from gymnasium.spaces import Box, Discrete
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_normalizers_travel_with_the_policy(algorithm, launcher, tmp_path):
    def reward(obs, action):
        return float((obs[0] - 1000) * np.sum(action))

    agent = small(algorithm, Bandit(action_space(algorithm), reward, Box(999, 1001, (1,)))).learn(
        2000
    )
    before = agent.parameters()
    agent.evaluate()
    assert all(np.array_equal(before[name], now) for name, now in agent.parameters().items())

    agent.save_policy(tmp_path / "policy")
    assert load_file(tmp_path / "policy")["obs_normalizer.mean"] == pytest.approx(1000, abs=0.1)
    code = (
        "import kestrel_rl as kr; print(kr.Policy.load('policy').predict([[999.2], [1000.8]])[0])"
    )
    done = launcher.run(code, [], tmp_path)
    assert done.returncode == 0, done.stderr
    low, high = actions = agent.predict([[999.2], [1000.8]])[0]
    assert done.stdout == f"{actions}\n" and high > low


def test_nothing_is_written_without_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small("ppo", Noise, eval_every=100).learn(300).close()
    assert not list(tmp_path.iterdir())


def test_metrics_agree_in_history_jsonl_and_tensorboard_after_a_crash(tmp_path):
    with small("ppo", "CartPole-v1", preset=None, log_every=200, out=tmp_path) as agent:
        older = agent.learn(600) and (tmp_path / "checkpoint.safetensors").read_bytes()
        agent.learn(1000)
    (tmp_path / "checkpoint.safetensors").write_bytes(older)

    agent = kr.load(tmp_path, out=tmp_path, learning_rate=0)
    agent.log('odd "name"\n', 1)
    rows = agent.learn(400).history
    assert [row["step"] for row in rows] == [200, 400, 600, 800, 1000]
    assert list(map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())) == rows
    events = EventAccumulator(str(tmp_path)).Reload()
    for name in {name for row in rows for name in row} - {"step", "seconds"}:
        expected = [(row["step"], pytest.approx(row[name])) for row in rows if name in row]
        assert [(event.step, event.value) for event in events.Scalars(name)] == expected


def test_a_python_environment_restarts_with_a_warning_and_all_else_goes_on(tmp_path):
    agent = small("dqn", "Noise-v0").learn(505)
    agent.save(tmp_path / "deep" / "agent")
    loaded = kr.load(tmp_path / "deep" / "agent", n_envs=2)
    assert isinstance(loaded, kr.DQN) and same_weights(loaded, agent)
    with pytest.warns(kr.KestrelWarning, match="new episodes"):
        loaded.learn(100)
    assert (loaded.steps, loaded.updates) == (605, agent.updates + 25)


def test_a_stored_name_imports_no_module(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text("import envs")
    monkeypatch.syspath_prepend(tmp_path)
    kr.PPO("plugin:Noise-v0").save(tmp_path / "agent")
    del sys.modules["plugin"]
    agent = kr.load(tmp_path / "agent")
    for evaluate in [agent.evaluate, kr.Policy.load(tmp_path / "agent").evaluate]:
        with pytest.raises(kr.InputError, match="environment"):
            evaluate()
    assert "plugin" not in sys.modules and agent.predict([0.0])[0] in [0, 1]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fine_tuning_keeps_weights_and_normalizers_alone(algorithm, tmp_path):
    def env():
        return Bandit(action_space(algorithm), lambda obs, action: float(np.sum(action)))

    trained = small(algorithm, env).learn(3000)
    trained.save_policy(tmp_path / "policy")
    tuned = kr.load(tmp_path / "policy", env, keep="weights", seed=5, gamma=0.5)
    assert same_weights(tuned, trained) and (tuned.steps, tuned.history) == (0, [])
    default = kr.make(algorithm, env).config["learning_rate"]
    assert (tuned.config["gamma"], tuned.config["learning_rate"]) == (0.5, default)
    explored = np.mean([tuned.act([0.0]) for _ in range(400)])
    assert explored > (0.6 if algorithm in DISCRETE else 0.4), "no random warm-up"
    for arguments, cause in [
        ({}, "this is a policy"),
        ({"keep": "weight"}, "keep is"),
        ({"keep": "weights", "net_arch": [5]}, "for these weights"),
        (
            {"keep": "weights", "env": kr.Spaces(Discrete(3), action_space(algorithm))},
            "observation space",
        ),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            kr.load(tmp_path / "policy", **arguments)


def test_parameters_are_set_together_or_not_at_all():
    one, two = kr.DQN("CartPole-v1", seed=1), kr.DQN("CartPole-v1", seed=2)
    for bad, cause in [
        ({"q.9.bias": [0]}, "no parameter"),
        ({"q.2.bias": [0]}, "shape"),
        ({"q.2.bias": [0, np.nan]}, "finite"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            two.set_parameters(one.parameters() | bad)
    assert same_weights(two, kr.DQN("CartPole-v1", seed=2))
    two.set_parameters(one.parameters())
    assert same_weights(one, two)


def test_a_buffer_that_cannot_fit_is_refused_with_its_size_unless_it_is_the_default():
    frames = kr.Spaces(Box(0, 255, (4, 840, 840), np.uint8), Discrete(2))
    with pytest.raises(kr.InputError, match=r"about \d+\.\d GiB.*lower buffer_size"):
        kr.DQN(frames, buffer_size=2_000_000, net_arch=[], batch_size=1)
    with pytest.warns(kr.KestrelWarning, match="buffer_size is cut"):
        kr.DQN(frames, net_arch=[], batch_size=1)


def test_the_best_policy_survives_a_crash_but_not_a_change_of_task(tmp_path):
    kr.PPO("CartPole-v1").save(tmp_path / "start")
    run = tmp_path / "run"
    kr.PPO("CartPole-v1", out=run).learn(30_000).close()
    best = kr.Policy.load(run / "best.safetensors").steps
    (tmp_path / "start").replace(run / "checkpoint.safetensors")

    kr.load(run, out=run, steps=30_000).learn(2048).close()
    assert kr.Policy.load(run / "best.safetensors").steps == best > 2048
    kr.load(run, out=run, env_kwargs={"max_episode_steps": 5}).close()
    kr.load(run, out=run).learn(16).close()
    assert kr.Policy.load(run / "best.safetensors").steps == 2064


def test_the_checkpoint_before_a_divergence_stays(tmp_path):
    env = Bandit(Discrete(2), lambda *_: 1e30 * (len(env.actions) > 320))
    settings = {"normalize_reward": False, "checkpoint_every": 100, "eval_every": 0}
    with pytest.raises(kr.DivergedError), small("dqn", env, out=tmp_path, **settings) as agent:
        agent.learn(399)
    assert kr.load(tmp_path).steps == 300


def test_a_config_of_format_1_takes_no_newer_setting_from_a_preset(tmp_path):
    (tmp_path / "old.toml").write_text('about = { format_version = 1, algo = "a2c" }')
    assert kr.A2C("Pendulum-v1").config["squash_mean"]
    assert not kr.A2C("Pendulum-v1", config=tmp_path / "old.toml").config["squash_mean"]


def test_a_runs_config_is_accepted_when_its_preset_had_settings_without_effect(tmp_path):
    kr.SAC("Pendulum-v1", preset="reference", ent_coef=0.2, out=tmp_path)
    assert kr.SAC("Pendulum-v1", config=tmp_path / "config.toml").config["ent_coef"] == 0.2


def test_a_planned_length_is_saved_before_the_first_step(tmp_path):
    small("dqn", Noise, steps=50_000).save(tmp_path / "agent")
    assert kr.load(tmp_path / "agent", Noise).learn(300).config["steps"] == 50_000
