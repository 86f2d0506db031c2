"""What the package's `kestrel` command adds to the binary, and how a process ends."""

import os
import signal
import subprocess
import sys
import time

import kestrel_rl as kr
import numpy as np
import pytest
from conftest import ENVIRONMENT, KESTREL
from envs import same_weights
from gymnasium.spaces import Box, Dict, Discrete
from safetensors.numpy import load_file


def test_a_module_in_the_current_directory_trains_and_its_prints_stay_out_of_results(
    installed, tmp_path
):
    (tmp_path / "mine.py").write_text("import envs\nprint('hello')")
    runs = installed("train ppo mine:Noise-v0 --steps 3k --seeds 1-2 --out run --json")
    assert "--env" in installed("eval run/seed-2", 2)
    (scored,) = installed("eval run/seed-2 --env mine:Noise-v0 --json")
    assert scored["return_mean"] == runs[1]["return_mean"]
    assert installed("resume run/seed-1 --env mine:Noise-v0 --steps 4k --json")[0]["steps"] == 4000


def test_the_command_and_the_package_train_alike(installed, tmp_path):
    installed("train dqn gym:CartPole-v1 --steps 2k --seed 3 --out run --json")
    assert same_weights(kr.load(tmp_path / "run"), kr.DQN("gym:CartPole-v1", seed=3).learn(2000))


def test_failures_have_their_status(installed, tmp_path):
    assert "no environment 'Hoper-v5'" in installed("train ppo Hoper-v5", 2)
    assert not list(tmp_path.iterdir())
    said = installed("train ppo envs:Noise-v0 --set env_kwargs.fault=raise --out run", 1)
    assert "envs.py" in said and "the valve is stuck" in said
    assert kr.load(tmp_path / "run").steps == 49


def test_a_file_of_data_holds_what_add_transitions_takes(kestrel, tmp_path):
    (tmp_path / "nested.py").write_text(
        "import envs, gymnasium as gym\nfrom gymnasium.spaces import *\n"
        "seen = Dict(grid=Box(0, 9, (2, 3)), day=Discrete(7))\n"
        "gym.register('Nested-v0', lambda: envs.Bandit(Discrete(2), observation_space=seen))"
    )
    rng = np.random.default_rng(0)
    obs = {"grid": np.asfortranarray(rng.random((50, 2, 3))), "day": rng.integers(7, size=50)}
    log = {"actions": rng.integers(2, size=50, dtype=np.int8), "rewards": rng.random(50)}
    log |= {"terminated": rng.random(50) < 0.2, "truncated": np.zeros(50)}
    parts = {f"{name}.{key}": part for name in ["obs", "next_obs"] for key, part in obs.items()}
    np.savez_compressed(tmp_path / "log.npz", **log, **parts)
    kestrel("train dqn nested:Nested-v0 --steps 1 --prefill log.npz --out run --json")

    agent = kr.DQN(kr.Spaces(Dict(grid=Box(0, 9, (2, 3)), day=Discrete(7)), Discrete(2)))
    agent.add_transitions(obs=obs, next_obs=obs, **log)
    agent.save(tmp_path / "agent")
    ours, theirs = load_file(tmp_path / "agent"), load_file(tmp_path / "run/checkpoint.safetensors")
    for name in ["store.vector", "store.action", "store.reward", "store.terminated"]:
        assert np.array_equal(ours[name], theirs[name][: len(ours[name])]) and len(ours[name]) >= 50

    for arrays, cause in [
        (log, "no column holds obs"),
        (
            log | parts | {"actions": np.zeros(49)},
            "rewards has the shape [50]; give 49 rows, as actions has",
        ),
        (log | parts | {"rewards": np.full(50, None)}, "rewards"),
    ]:
        np.savez(tmp_path / "bad.npz", **arrays)
        assert cause in kestrel("train dqn nested:Nested-v0 --data bad.npz", 2)


@pytest.mark.parametrize(
    ("arguments", "runs", "send"),
    [
        ("CartPole-v1", [""], os.killpg),
        ("envs:Noise-v0 --set n_envs=2 --set workers=2", [""], os.killpg),
        ("CartPole-v1 --seeds 1-3 --threads 2", ["seed-1", "seed-2"], os.killpg),
        ("CartPole-v1 --seeds 1-3 --threads 2", ["seed-1", "seed-2"], os.kill),
    ],
)
def test_ctrl_c_leaves_one_message_a_checkpoint_and_no_process(arguments, runs, send, tmp_path):
    command = [*KESTREL, "train", "ppo", *arguments.split(), "--steps", "1e12", "--out", tmp_path]
    process = subprocess.Popen(
        command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    metrics = [tmp_path / run / "metrics.jsonl" for run in runs]
    while process.poll() is None and not all(
        file.exists() and file.read_text() for file in metrics
    ):
        time.sleep(0.05)
    send(process.pid, signal.SIGINT)
    # The pipe closes only when every process that inherited it has gone.
    _, said = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in said
    assert said.count("interrupted") == 1
    assert all(kr.load(tmp_path / run).steps >= 1000 for run in runs)


def test_a_script_needs_no_main_guard_for_workers(tmp_path):
    script = (
        "import envs, gymnasium as gym, kestrel_rl as kr\n"
        "class Mine(envs.Noise): pass\n"
        "gym.register('Mine-v0', '__main__:Mine')\n"
        "agent = kr.PPO('Mine-v0', n_envs=2, n_steps=8, workers=2).learn(32)\n"
        "print(agent.steps)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "32\n", "")


def test_a_script_that_just_ends_loses_nothing_and_exits_cleanly(tmp_path):
    script = (
        "import envs, threading, kestrel_rl as kr\n"
        "own = kr.SAC(kr.Spaces(envs.UNIT, envs.UNIT), out='own')\n"
        "own.observe([0.0], [0.0], 0, [0.0], False, False)\n"
        "agent = kr.PPO(envs.Noise, out='thread', eval_every=0)\n"
        "threading.Thread(target=agent.learn, args=[1e12], daemon=True).start()\n"
        "while agent.steps < 3000: pass"
    )
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert kr.load(tmp_path / "own").steps == 1 and kr.load(tmp_path / "thread").steps >= 3000


def test_an_agent_that_outlives_every_module_ends_quietly():
    script = (
        "import codecs, envs, kestrel_rl as kr\n"
        "codecs.register(lambda name, kept=kr.PPO(envs.Noise): None)"
    )
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
