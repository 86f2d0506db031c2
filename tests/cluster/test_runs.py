"""Grids and searches, whose runs go to the nodes and come back."""

import json
import re
import signal

import kestrel_rl as kr
from envs import until

# A run must outlast the start of the others' processes.
LONG = "train dqn CartPole-v1 --steps 160k --set checkpoint_every=8000 --set eval_every=80k"
FILES = {".lock", "best.safetensors", "checkpoint.safetensors", "config.toml", "metrics.jsonl"}


def contents(run):
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return (run / "policy.safetensors").read_bytes(), [row | {"seconds": 0} for row in rows]


def test_a_grid_that_loses_a_node_and_its_driver_ends_as_on_one_machine(nodes, start, tmp_path):
    def checkpoints():
        return list(tmp_path.glob("away/*/checkpoint.safetensors"))

    grid = start(f"{LONG} --seeds 1-3 --out away --ray {nodes.address}")
    until(lambda: len(checkpoints()) == 3)
    assert "in use by another process" in start("resume away/seed-1").outcome(2)[1]
    grid.send_signal(signal.SIGINT)
    assert f"`kestrel resume away --ray {nodes.address}`" in grid.outcome(130)[1]
    paused = {path: path.stat().st_mtime_ns for path in checkpoints()}
    assert all(0 < kr.load(path).steps < 160_000 for path in paused)

    until(lambda: nodes.free_cpus() == 4)
    grid = start(f"resume away --ray {nodes.address}")
    # With three of the four CPUs taken, each node has a run.
    until(lambda: nodes.free_cpus() == 1)
    until(lambda: any(path.stat().st_mtime_ns != then for path, then in paused.items()))
    nodes.remove()
    results, errors = grid.outcome()
    assert "has gone; it continues from its last checkpoint" in errors
    assert [own["run_dir"] for own in results] == [f"away/seed-{seed}" for seed in [1, 2, 3]]

    start(f"{LONG} --seeds 1-3 --out here").outcome()
    for seed in ["seed-1", "seed-2", "seed-3"]:
        away = tmp_path / "away" / seed
        assert contents(away) == contents(tmp_path / "here" / seed)
        names = {path.name for path in away.iterdir() if "tfevents" not in path.name}
        assert names == FILES | {"policy.safetensors", "previous-checkpoint.safetensors"}
        assert list(away.glob("*tfevents*"))


def test_inputs_travel_and_a_failed_run_stops_no_other(nodes, start, tmp_path):
    kr.A2C("envs:Noise-v0", seed=7).save_policy(tmp_path / "first")
    before = set(nodes.scratch.glob("kestrel-*"))
    line = "train a2c envs:Noise-v0 --steps 800 --init-from first --set eval_every=0 --out grid"
    sweep = """--sweep 'env_kwargs.fault="raise","never"'"""
    [result], errors = start(f"{line} {sweep} --ray {nodes.address}").outcome(1)
    assert result["steps"] == 800 and "Boom: the valve is stuck" in errors
    assert len(list(tmp_path.glob("grid/*/*/checkpoint.safetensors"))) == 2
    assert set(nodes.scratch.glob("kestrel-*")) == before


def test_a_search_finds_what_it_finds_on_one_machine_though_a_node_is_lost(nodes, start):
    line = "tune a2c CartPole-v1 --trials 4 --steps 100k --seeds 1 --check-seeds 2 --no-prune"
    search = start(f"{line} --out away --ray {nodes.address}")
    until(lambda: nodes.free_cpus() == 0)
    nodes.remove()
    [away], errors = search.outcome()
    [here], _ = start(f"{line} --out here").outcome()
    assert "a trial starts again" in errors and "failed" not in errors
    assert away | {"config": ""} == here | {"config": ""}


def test_an_edit_of_a_run_that_is_away_is_not_overwritten(nodes, start, tmp_path):
    run, before = tmp_path / "away/seed-1", set(nodes.scratch.glob("kestrel-*/.lock"))
    kr.A2C("CartPole-v1", checkpoint_every=0, out=run).learn(400).close()
    grid = start(f"resume away --steps 1e9 --ray {nodes.address}")
    until(lambda: set(nodes.scratch.glob("kestrel-*/.lock")) - before)
    config = run / "config.toml"
    config.write_text(re.sub(r"(?m)^gamma = .*", "gamma = 0.5", config.read_text()))
    grid.send_signal(signal.SIGINT)
    grid.outcome(130)
    assert [kr.load(run).config[key] for key in ["gamma", "steps"]] == [0.5, 10**9]
