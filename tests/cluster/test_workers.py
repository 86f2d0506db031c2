"""One learner and its workers."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import pytest
from envs import Boom, Noise, small, stored, until
from test_games import Nim
from test_teams import Recall


def test_impala_goes_on_without_a_node_and_takes_a_new_one(nodes):
    def meddle(event):
        if event.steps > 20_000 and not moves:
            moves.append(nodes.remove())
        if event.steps > 60_000 and len(moves) == 1 and "is lost" in told():
            moves.append(nodes.add())
        return event.steps < 150_000 or told().count("is replaced") < 2

    def told():
        return "\n".join(str(warning.message) for warning in caught)

    moves, settings = [], {"n_envs": 8, "preset": None, "max_seconds": 150, "ray": nodes.address}
    with pytest.warns(kr.KestrelWarning) as caught, kr.IMPALA("CartPole-v1", **settings) as agent:
        agent.learn(10_000_000, meddle)
    assert told().count("is lost") == 2 and "with 2 of 4" in told()
    assert agent.stopped_by == "callback" and "with 4 of 4" in told()
    counts = [row["ray/workers"] for row in agent.history if "ray/workers" in row]
    assert counts[0] == 4 and min(counts) == 2
    assert max(row.get("episode/return", 0) for row in agent.history) > 200


def test_a_process_that_dies_is_replaced_and_no_step_counts_twice(nodes, tmp_path):
    settings = {"n_envs": 2, "learning_starts": 1000, "ray": "auto"}
    with (
        pytest.warns(kr.KestrelWarning) as caught,
        kr.DQN(lambda: Noise("exit"), **settings) as agent,
    ):
        agent.learn(160)
    assert any("is lost (its process or" in str(warning.message) for warning in caught)
    seen = [obs for obs, *_ in stored(agent, tmp_path)]
    assert len(set(seen)) == len(seen) == agent.steps == 160


def test_a_worker_that_hangs_is_replaced_and_a_slow_one_is_not(nodes, tmp_path, monkeypatch):
    class Stalling(Noise):
        def step(self, action):
            if self.steps == 40 and not (tmp_path / "hung").exists():
                (tmp_path / "hung").touch()
                # As a simulator would, it keeps the interpreter's lock.
                ctypes.PyDLL(None).sleep(1000)
            return super().step(action)

    class Slow(Noise):
        """Its first step outlasts the deadline, and so do its later ones together."""

        def step(self, action):
            time.sleep(3 if self.steps == 0 else 0.1)
            return super().step(action)

    # A worker takes the deadline as it starts, and a busy machine starts one slowly.
    monkeypatch.setattr("kestrel_rl._ray.workers._step_timeout", lambda slot: 2.0)
    settings = {"n_envs": 1, "n_steps": 32, "ray": "auto"}
    with pytest.warns(kr.KestrelWarning) as caught, kr.A2C(Stalling, **settings) as agent:
        assert agent.learn(96).steps == 96
    told = "\n".join(str(warning.message) for warning in caught)
    assert told.count("a step hung for over 2 s") == told.count("is replaced") == 1
    with kr.A2C(Slow, **settings) as agent:
        assert agent.learn(32).steps == 32


def test_a_replacement_that_dies_as_it_starts_is_no_second_loss(nodes, tmp_path):
    def make(driver=os.getpid()):  # noqa: B008
        (tmp_path / str(os.getpid())).touch()
        turn = sum(path.name != str(driver) for path in tmp_path.iterdir())
        if turn == 2 and os.getpid() != driver:
            os._exit(7)
        return Noise("exit" if turn == 1 else None)

    with pytest.warns(kr.KestrelWarning) as caught, kr.DQN(make, n_envs=1, ray="auto") as agent:
        agent.learn(160)
    told = "\n".join(str(warning.message) for warning in caught)
    assert told.count("is lost") == told.count("is replaced") == 1
    assert len(list(tmp_path.iterdir())) == 4


def test_an_environments_own_exception_arrives_and_the_agent_goes_on(nodes):
    with kr.PPO(lambda: Noise("raise"), n_envs=1, n_steps=40, ray="auto") as agent:
        with pytest.raises(Boom, match="the valve is stuck") as caught:
            agent.learn(100)
        assert "in worker 0" in str(caught.value.__cause__) and "envs.py" in str(
            caught.value.__cause__
        )
        assert agent.steps == 40 and agent.learn(40).steps == 80


def test_what_cannot_start_fails_in_time_with_the_numbers_or_the_traceback(nodes, monkeypatch):
    def only_here(driver=os.getpid()):  # noqa: B008
        return Noise() if os.getpid() == driver else open("/no/licence")

    def stuck(driver=os.getpid()):  # noqa: B008
        time.sleep(0 if os.getpid() == driver else 1000)
        return Noise()

    with pytest.raises(kr.InputError, match="5 workers need a CPU each, and the cluster has 4"):
        kr.A2C("CartPole-v1", workers=5, ray="auto")
    with pytest.raises(FileNotFoundError) as caught:
        kr.A2C(only_here, workers=1, ray="auto")
    assert "in only_here" in str(caught.value.__cause__)
    with pytest.raises(kr.InputError, match="has joined the cluster"):
        kr.A2C("CartPole-v1", ray="local")

    with kr.A2C("CartPole-v1", workers=3, ray="auto"):
        monkeypatch.setenv("KESTREL_RAY_TIMEOUT", "4")
        with pytest.raises(kr.InputError, match="of 2 workers found no CPU in 4 s, and 0 of the"):
            kr.A2C(stuck, workers=2, ray="auto")


def test_a_run_that_loses_every_node_keeps_a_checkpoint(nodes, tmp_path, monkeypatch):
    def remove_all(event):
        if event.steps > 2000:
            nodes.remove(len(nodes.others))

    agent = kr.A2C(lambda: gym.make("CartPole-v1"), workers=2, ray="auto", out=tmp_path)
    monkeypatch.setenv("KESTREL_RAY_TIMEOUT", "1")
    with pytest.warns(kr.KestrelWarning), pytest.raises(kr.WorkerError, match="every worker is"):
        agent.learn(1_000_000, remove_all)
    assert kr.load(tmp_path).steps == agent.steps > 2000


def rows(run):
    path = run / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_a_killed_driver_frees_its_workers_and_resumes(nodes, start, tmp_path):
    line = f"train a2c envs:Noise-v0 --steps 1M --out run --ray {nodes.address}"
    first = start(f"{line} --set workers=2 --set checkpoint_every=2000 --set eval_every=0")
    until(lambda: len(rows(tmp_path / "run")) > 4)
    first.kill()
    until(lambda: nodes.free_cpus() == 4)
    saved = kr.load(tmp_path / "run").steps
    assert saved >= 4000

    line = f"resume run --env envs:Noise-v0 --steps {saved + 2000} --ray {nodes.address}"
    [result], errors = start(line).outcome()
    assert result["steps"] == saved + 2000 and "new episodes begin" in errors
    steps = [row["step"] for row in rows(tmp_path / "run")]
    assert steps == list(range(1000, saved + 3000, 1000))


def test_a_cluster_refuses_a_wrong_token_and_a_wrong_address_fails_at_once(nodes, start, tmp_path):
    stranger = start(f"train a2c CartPole-v1 --ray {nodes.address}", RAY_AUTH_TOKEN="0" * 64)
    for address, cause in [("127.0.0.1:1", "no Ray cluster answers"), ("head", "HOST:PORT")]:
        assert cause in start(f"train a2c CartPole-v1 --seeds 1-2 --ray {address}").outcome(2)[1]
    assert "RAY_AUTH_TOKEN" in stranger.outcome(2)[1] and not list(tmp_path.iterdir())


def listeners():
    lines = [line for name in ["tcp", "tcp6"] for line in Path(f"/proc/net/{name}").open()]  # noqa: SIM115
    return {words[1] for words in map(str.split, lines) if words[3] == "0A"}


def rays_processes():
    def variables(process):
        try:
            if any(name in (process / "comm").read_text() for name in ["raylet", "gcs_server"]):
                return (process / "environ").read_text().split("\0")
        except OSError:
            return None

    found = {process.name: variables(process) for process in Path("/proc").glob("[0-9]*")}
    return {number: own for number, own in found.items() if own}


def test_a_private_cluster_is_closed_to_others_and_ends_with_its_run(start, tmp_path):
    sockets, processes = listeners(), rays_processes()
    unset = dict.fromkeys(["RAY_AUTH_TOKEN", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"])
    lax = {"RAY_AUTH_MODE": "disabled", "RAY_USAGE_STATS_ENABLED": "1"}
    run = start("train impala CartPole-v1 --steps 1e9 --out run --ray local", **unset, **lax)
    until(lambda: rows(tmp_path / "run") or run.poll() is not None)

    opened = listeners() - sockets
    assert opened and all(own.split(":")[0].endswith("0100007F") for own in opened), opened
    assert not any(own.endswith(f":{8265:04X}") for own in opened)
    new = [own for number, own in rays_processes().items() if number not in processes]
    wanted = {"RAY_AUTH_MODE=token", "RAY_USAGE_STATS_ENABLED=0"}
    assert len(new) == 2 and all(wanted <= set(own) for own in new)

    run.send_signal(signal.SIGTERM)
    assert "`kestrel resume run --ray local` continues" in run.outcome(130)[1]
    assert kr.load(tmp_path / "run").steps == rows(tmp_path / "run")[-1]["step"]
    until(lambda: rays_processes().keys() <= processes.keys())


IMPORTS_RAY_FIRST = """
import ray, kestrel_rl as kr
from ray._private import services
from ray._private.authentication.authentication_utils import is_token_auth_enabled

# There is only loopback here, so another of its addresses stands in for the machine's own.
services.node_ip_address_from_perspective = lambda address=None: "127.0.0.2"
assert not is_token_auth_enabled()
with kr.A2C("CartPole-v1", workers=1, ray="local") as agent:
    agent.learn(40)
    print(ray.get_runtime_context().gcs_address, is_token_auth_enabled(), flush=True)
    input()
"""


def test_a_private_cluster_is_closed_although_ray_was_imported_before():
    sockets = listeners()
    lax = {"RAY_AUTH_MODE": "disabled", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    env = {key: own for key, own in (os.environ | lax).items() if key != "RAY_AUTH_TOKEN"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", IMPORTS_RAY_FIRST], env=env, **pipes) as script:
        told, opened = script.stdout.readline(), listeners() - sockets
        script.communicate("\n")
    assert told.startswith("127.0.0.1:") and told.endswith(" True\n")
    assert opened and all(own.split(":")[0].endswith("0100007F") for own in opened), opened


def test_a_team_with_memories_and_a_game_with_its_pool_learn_on_workers(nodes):
    with small("mappo", Recall, recurrent="gru", n_envs=2, ray="auto") as team:
        assert team.learn(10_000).evaluate(40).mean > 0.8
    with small("ppo", Nim, n_envs=2, ray="auto") as game:
        assert game.learn(15_000).evaluate(200).win_rate > 0.9
    assert max(row.get("episode/elo", 0) for row in game.history) > 30
