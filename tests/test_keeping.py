"""Policies from along the way, the checkpoint before the last, and a cell that is run again."""

import gc
import re
import shutil

import kestrel_rl as kr
import pytest

TRAIN = "train ppo CartPole-v1 --steps 4096 --set checkpoint_every=1024"


def test_policies_are_kept_at_their_steps_also_across_a_pause(tmp_path):
    own = {"n_steps": 32, "steps": 3072, "keep_policy_every": 1024}
    kr.PPO("CartPole-v1", out=tmp_path / "whole", **own).learn(3072).close()
    kr.PPO("CartPole-v1", out=tmp_path / "paused", **own).learn(1024).close()
    kr.load(tmp_path / "paused", out=tmp_path / "paused").learn(2048).close()
    whole, paused = (sorted((tmp_path / name).glob("policy-*")) for name in ["whole", "paused"])
    assert [kr.Policy.load(path).steps for path in whole] == [1024, 2048, 3072]
    assert [path.read_bytes() for path in whole] == [path.read_bytes() for path in paused]


def test_a_damaged_checkpoint_costs_only_the_steps_since_the_one_before(kestrel, tmp_path):
    kestrel(f"{TRAIN} --out run")
    run = tmp_path / "run"
    policy, rows = (run / "policy.safetensors").read_bytes(), (run / "metrics.jsonl").read_text()
    (run / "checkpoint.safetensors").write_bytes(b"damaged")
    previous = re.search(r"before it is (\S+);", kestrel("resume run", 2))[1]
    assert kr.load(tmp_path / previous).steps == 3072
    kestrel(f"resume {previous}")
    assert (run / "policy.safetensors").read_bytes() == policy
    assert (run / "metrics.jsonl").read_text().count("\n") == rows.count("\n")
    assert (run / "abandoned-checkpoint-1.safetensors").read_bytes() == b"damaged"


def test_a_run_goes_back_a_checkpoint_with_other_settings_and_forth_again(tmp_path):
    agent = kr.PPO("CartPole-v1", n_steps=32, out=tmp_path).learn(1024)
    agent.set(ent_coef=0.5)
    with pytest.raises(kr.InputError, match="ent_cof"):
        kr.load(tmp_path, out=tmp_path, ent_cof=0.1)
    agent.learn(1024)
    for _ in range(2):
        back = kr.load(tmp_path / "previous-checkpoint.safetensors", out=tmp_path, ent_coef=0.1)
        assert (back.steps, kr.load(tmp_path).config["ent_coef"]) == (1024, 0.1)
    kr.load(tmp_path / "abandoned-checkpoint-1.safetensors", out=tmp_path).close()
    assert (kr.load(tmp_path).steps, kr.load(tmp_path).config["ent_coef"]) == (2048, 0.5)


def test_a_cell_that_is_run_again_loses_nothing_and_its_remedies_work(tmp_path):
    out = tmp_path / "run"
    first = kr.PPO("CartPole-v1", n_steps=32, out=out).learn(512)
    files = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(kr.InputError, match="holds a run already") as refusal:
        kr.PPO("CartPole-v1", n_steps=32, out=out)
    assert files == {path: path.read_bytes() for path in out.iterdir()}

    for steps in [1024, 1536]:
        later = eval(re.search(r"kr\.load\(.*\)", str(refusal.value))[0]).learn(512)
        assert kr.Policy.load(out).steps == steps
    with pytest.warns(kr.KestrelWarning, match="replaced"):
        first.learn(256)

    shutil.rmtree(out)
    later.log("unsaved", 1)
    new = kr.PPO("CartPole-v1", n_steps=32, out=out).learn(256)
    del first, later
    gc.collect()
    assert kr.load(out).steps == new.steps == 256
