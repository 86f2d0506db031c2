"""Weights & Biases and MLflow get every row, in their own offline or local stores."""

import json

import kestrel_rl as kr
import pytest


def train(callback):
    agent = kr.PPO("CartPole-v1", eval_every=2000)
    agent.learn(4096, [callback, lambda event: event.agent.log("mine (%)", 2)])
    return {row["step"]: row["episode/return"] for row in agent.history if "episode/return" in row}


def test_wandb(tmp_path, monkeypatch):
    for name, value in {"ERROR_REPORTING": "false", "SILENT": "true", "MODE": "offline"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ["DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"]:
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    returns = train(kr.WandB(project="test"))
    wandb.teardown()
    [path] = tmp_path.glob("wandb/offline-run-*/*.wandb")
    records = [Record.FromString(own) for own in records_of(path.read_bytes())]
    rows = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in own.history.item}
        for own in records
    ]
    assert {
        row["_step"]: row["episode/return"] for row in rows if "episode/return" in row
    } == returns
    assert any(own.HasField("exit") for own in records) and b"gae_lambda" in path.read_bytes()


def records_of(file):
    """It is a log of LevelDB's: blocks of 32 KiB, with records in one or more pieces."""
    place, record = 7, b""
    while place + 7 <= len(file):
        if -place % 32768 in range(1, 7):
            place += -place % 32768
            continue
        length, kind = int.from_bytes(file[place + 4 : place + 6], "little"), file[place + 6]
        record += file[place + 7 : (place := place + 7 + length)]
        if kind in (1, 4):
            yield record
            record = b""


def test_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    returns, client = train(kr.MLflow("test", tracking_uri=uri)), mlflow.MlflowClient(uri)
    [run] = client.search_runs([client.get_experiment_by_name("test").experiment_id])
    history = client.get_metric_history(run.info.run_id, "episode/return")
    assert {own.step: own.value for own in history} == pytest.approx(returns)
    assert (run.info.status, run.data.params["algo"]) == ("FINISHED", "ppo")
