"""Ray. Whatever would start it is in `cluster/`, which runs with loopback for its only network."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import pytest
from envs import UNIT

ROOT = Path(__file__).parent.parent
ISOLATED = ROOT / "scripts/isolated"


def test_on_a_cluster():
    if not os.environ.get("CI") and subprocess.run([ISOLATED, "true"]).returncode != 0:
        pytest.skip("Ray is tested in a network namespace, which needs Linux, unshare and ip")
    done = subprocess.run(
        [ISOLATED, sys.executable, "-m", "pytest", "tests/cluster"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        (gym.make("CartPole-v1"), {}, "pass a name, or a function"),
        (kr.Spaces(UNIT, UNIT), {}, "no environment to run"),
        ("CartPole-v1", {"policy_lag": 1}, "leave policy_lag out"),
        ("CartPole-v1", {"n_actors": 4}, "the setting workers"),
        ("CartPole-v1", {"workers": 9}, "raise n_envs"),
    ],
)
def test_what_cannot_work_is_refused_before_ray_is_imported(env, settings, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(kr.InputError, match=cause):
        kr.IMPALA(env, ray="local", **settings)


def test_without_ray_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(kr.InputError, match=r"kestrel-rl\[ray\]"):
        kr.PPO("CartPole-v1", ray="local")
