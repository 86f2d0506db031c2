"""The classes and their types, the generated files, and the examples."""

import inspect
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, task

ROOT = Path(__file__).parent.parent


def test_generated_files_are_current():
    for path, write in runpy.run_path(str(ROOT / "scripts/generate.py"))["FILES"].items():
        assert (ROOT / path).read_text() == write(), "run scripts/generate.py"


def test_a_type_checker_knows_each_setting(pytestconfig, tmp_path):
    (tmp_path / "use.py").write_text(
        "import kestrel_rl as kr\n"
        "agent: kr.SAC = kr.SAC('Pendulum-v1', ent_coef='auto', net_arch=(8,)).learn(1e3)\n"
        "kr.PPO('CartPole-v1', learning_rat=0.1)\n"
        "kr.DQN('CartPole-v1', activation='swish')\n"
    )
    # With a cache that outlives the test, NumPy and Gymnasium are checked once.
    cache = pytestconfig.cache.mkdir("mypy")
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, "use.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"use.py:(\d+): error", said) == ["3", "4"], said


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "hiro", "maddpg", "mappo"])
def test_signature_docstring_and_config_hold_every_setting(algorithm):
    env = task(algorithm)
    agent = kr.make(algorithm.upper(), env, preset=None)
    parameters = inspect.signature(type(agent)).parameters
    name = type(agent).__name__
    assert type(agent) is getattr(kr, name) and name.lower() == algorithm.replace("-", "")
    assert agent.algorithm == algorithm
    assert {name: parameters[name].default for name in agent.config} == agent.config
    assert all(f"    {name}: " in agent.__doc__ for name in parameters)
    assert kr.make(algorithm, env, **agent.config).config == agent.config


def test_layers_of_settings(tmp_path):
    (tmp_path / "own.toml").write_text("n_steps = 5\ngamma = 0.5")
    env = "CartPoleNoVel-v1"
    agent = kr.PPO(env, config=tmp_path / "own.toml", gamma=np.float32(0.25), steps=1e3)
    assert [agent.config[key] for key in ["n_envs", "n_steps", "gamma", "steps"]] == [
        8,
        5,
        0.25,
        1000,
    ]
    assert (agent.preset, kr.PPO(env, preset=None).config["n_envs"]) == (env, 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learning_rat": 1}, "the nearest is learning_rate"),
        ({"learning_rate": "fast"}, "use a number"),
        ({"max_grad_norm": float("nan")}, "is nan"),
        ({"n_steps": 1.5}, "whole number"),
        ({"seed": -1}, "whole number"),
        ({"n_envs": True}, "whole number"),
        ({"normalize_obs": 1}, "true or false"),
    ],
)
def test_bad_settings_are_value_errors(settings, cause):
    with pytest.raises(ValueError, match=cause):
        kr.PPO("CartPole-v1", **settings)


def test_importing_needs_neither_gymnasium_nor_a_framework():
    code = "import sys, kestrel_rl; print({'gymnasium', 'torch', 'jax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_inventory_example_beats_its_rule_and_its_export_needs_only_numpy(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(ROOT / "examples/inventory.py"))
    costs = example["main"](100_000)
    assert costs["ppo"] < 0.95 * costs["rule"]

    for part in Path(np.__file__).parent.parent.glob("numpy*"):
        (tmp_path / part.name).symlink_to(part)
    script = (
        "import importlib.util, json, sys, shop_policy\n"
        "assert not importlib.util.find_spec('gymnasium')\n"
        "for line in sys.stdin:\n"
        "    obs, masks = json.loads(line)\n"
        "    print(shop_policy.predict(obs, action_masks=masks)[0].tolist(), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-E", "-S", "-c", script], **pipes) as bare:

        def order(obs, action_masks):
            line = json.dumps([obs, action_masks], default=lambda array: array.tolist())
            print(line, file=bare.stdin, flush=True)
            return json.loads(bare.stdout.readline())

        cost = -kr.evaluate(order, example["Shop"], episodes=100).mean
    assert cost == pytest.approx(costs["ppo"], rel=1e-3)


def test_the_plant_example_beats_its_controller(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    pd, clone, after = runpy.run_path(str(ROOT / "examples/plant.py"))["main"](3000).values()
    assert after < clone < 0.7 * pd


def test_no_seed_draws_one_and_records_it():
    assert len({kr.PPO("CartPole-v1", seed=None).config["seed"] for _ in range(3)}) > 1


WITHOUT_POSIX = """
import importlib, multiprocessing.connection, os, signal, subprocess, sys, tempfile
import gymnasium, numpy
for module, names in {
    os: "fork register_at_fork memfd_create getuid killpg setsid sched_getaffinity",
    signal: "SIGHUP SIGKILL SIGURG SIGALRM pthread_kill",
}.items():
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "termios"]))

import kestrel_rl as kr
agent = kr.PPO("gym:CartPole-v1", out="run").learn(512, progress=True)
agent.export("policy.py")
agent.close()
from kestrel_rl.__main__ import main
sys.argv[1:] = ["resume", "run", "--steps", "1024"]
main()
"""


def test_it_trains_without_what_only_posix_has(tmp_path):
    strict = ["-X", "warn_default_encoding", "-W", "error::EncodingWarning:kestrel_rl"]
    subprocess.run([sys.executable, *strict, "-c", WITHOUT_POSIX], cwd=tmp_path, check=True)
    assert kr.Policy.load(tmp_path / "run").steps == 1024
