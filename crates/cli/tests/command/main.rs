//! The binary, as a user runs it.

#[path = "../common/mod.rs"]
mod common;
mod grid;
mod input;
mod play;
mod stopping;

use std::fs;
use std::path::Path;

use common::{json, kestrel, policy, stderr};
use serde_json::Value;
use tempfile::tempdir;

#[test]
fn ppo_solves_cartpole_and_eval_agrees() {
    let dir = tempdir().unwrap();
    let trained = &json(&dir, "train ppo CartPole-v1")[0];
    assert!(trained["return_mean"].as_f64() > Some(400.0), "{trained}");
    assert_eq!(
        trained["run_dir"],
        Path::new("runs").join("ppo-CartPole-v1-seed0").to_str().unwrap()
    );
    let scored = &json(&dir, "eval runs/ppo-CartPole-v1-seed0")[0];
    assert_eq!(
        (&scored["return_mean"], &scored["episodes"]),
        (&trained["return_mean"], &10.into())
    );
    let best = &json(&dir, "eval runs/ppo-CartPole-v1-seed0/best.safetensors")[0];
    assert!(best["return_mean"].as_f64() >= trained["return_mean"].as_f64());
}

#[test]
fn bad_input_exits_2_with_its_cause_and_writes_nothing() {
    let dir = tempdir().unwrap();
    for (line, said) in [
        ("train pop CartPole-v1", "the nearest is ppo"),
        ("train ppo Cartpol-v1", "the nearest is CartPole-v1"),
        ("train ppo Hopper-v5", "pip install"),
        ("train grac CartPole-v1", "use dqn, double-dqn"),
        ("train dqn Pendulum-v1 --seeds 1-2", "use vpg, a2c, ppo"),
        ("train ppo CartPole-v1 --set learning_rat=1", "the nearest is learning_rate"),
        ("train ppo CartPole-v1 --set gamma=1.5", "gamma is 1.5; use a number from 0 to 1"),
        ("train ppo CartPole-v1 --set gamma=nan", "gamma is nan"),
        ("train ppo CartPole-v1 --set gamma", "KEY=VALUE"),
        ("train ppo CartPole-v1 --set buffer_size=5", "it belongs to dqn, double-dqn"),
        ("train ppo CartPole-v1 --set log_std_init=1", "no action is continuous"),
        ("train ppo CartPole-v1 --set workers=1", "only Python environments"),
        ("train ppo CartPole-v1 --set net_arch=64,0", "net_arch"),
        ("train ppo CartPole-v1 --set net_arch=1e9,1e9", "lower net_arch"),
        ("train dqn CartPole-v1 --set net_arch=1e11", "lower net_arch"),
        ("train ppo CartPole-v1 --set n_steps=1e15", "lower n_steps"),
        ("train c51 CartPole-v1 --set v_min=10", "v_min is 10 and v_max is 10"),
        ("train dqn CartPole-v1 --set priority_alpha=1", "prioritized is false"),
        ("train dqn DeepSea-v0 --set env_kwargs.size=1", "from 2 to 100"),
        ("train dqn CartPole-v1 --set batch_size=1e12", "lower batch_size"),
        ("train curl CatchPixels-v0 --set batch_size=1M --set net_arch=4", "lower batch_size"),
        ("train ppo CartPole-v1 --set env_kwargs.g=1", "gym:CartPole-v1"),
        ("train ppo CartPole-v1 --set eval_every=0 --set stop_at_return=9", "eval_every is 0"),
        ("train ppo CartPole-v1 --preset refrence", "the nearest is reference"),
        ("train ppo CartPole-v1 --steps 0", "steps is 0"),
        ("train ppo CartPole-v1 --steps -5", "whole number"),
        ("train ppo CartPole-v1 --seeds 5-1", "rising range"),
        ("train ppo CartPole-v1 --config none.toml", "none.toml"),
        ("train ppo CartPole-v1 --init-from nowhere", "nowhere"),
        ("train dqn CartPole-v1 --prefill none.npz", "none.npz"),
        ("train ppo CartPole-v1 --sweep gamma=0.9,1.5", "gamma is 1.5"),
        ("train ppo CartPole-v1 --sweep gama=0.9", "the nearest is gamma"),
        ("train ppo CartPole-v1 --sweep gamma=0.9,.90", "names .90 twice"),
        ("train ppo CartPole-v1 --sweep gamma=0.9,", "a value is empty"),
        ("train ppo CartPole-v1 --sweep gamma=0.9,1 --set Gamma=1", "another flag"),
        ("train ppo CartPole-v1 --sweep eval_env=A,B --eval-env CartPole-v1", "another flag"),
        ("train ppo CartPole-v1 --sweep net_arch=64,32", "in brackets"),
        ("train ppo CartPole-v1 --sweep seed=1,2", "use --seeds"),
        ("train ppo CartPole-v1 --sweep gamma=0.9,1 --seeds 1-9999", "more than 10000 runs"),
        ("train dqn CartPole-v1 --sweep priority_alpha=0.6,1", "priority_alpha=1: "),
        ("tune ppo CartPole-v1 --trials 2", "pip install 'kestrel-rl[tune]'"),
        ("report .", "holds no run"),
        ("report . --out page.pdf", ".html, .svg or .csv"),
        ("report . --by-time", "is for an SVG"),
        ("play . --out video.avi", "end it in .gif or .mp4"),
        ("export . --out policy.onnx", "policy.safetensors"),
        ("config ppo CartPol-v1", "the nearest is CartPole-v1"),
        ("eval .", "policy.safetensors"),
        ("resume nowhere", "nowhere"),
    ] {
        let done = kestrel(&dir, line).code(2).stdout("");
        assert!(stderr(&done).contains(said), "{line}: {}", stderr(&done));
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0, "{line}");
    }
}

#[test]
fn later_layers_win_and_a_runs_config_repeats_it() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("own.toml"), "gamma = 0.5\nbatch_size = 9\n").unwrap();
    let line =
        "train dqn CartPole-v1 --steps 2k --preset reference --config own.toml --set gamma=0.7";
    assert!(
        stderr(&kestrel(&dir, &format!("{line} --out a")).success()).contains("preset reference")
    );
    let config = fs::read_to_string(dir.path().join("a/config.toml")).unwrap();
    for line in
        ["\ngamma = 0.7\n", "\nbatch_size = 9\n", "\nnet_arch = [32, 32]\n", "\nsteps = 2000\n"]
    {
        assert!(config.contains(line), "{line}");
    }
    kestrel(&dir, "train dqn CartPole-v1 --config a/config.toml --out b").success();
    assert!(policy(&dir, "a") == policy(&dir, "b"));
    assert!(stderr(&kestrel(&dir, &format!("{line} --out a")).code(2)).contains("holds a run"));

    fs::write(dir.path().join("own.toml"), "# mine\nlearning_rat = 0.1\n").unwrap();
    let refused = kestrel(&dir, "config dqn --config own.toml").code(2);
    assert!(stderr(&refused).contains("own.toml: line 2: dqn has no setting \"learning_rat\""));
}

#[test]
fn a_resumed_run_equals_one_that_never_stopped() {
    let dir = tempdir().unwrap();
    kestrel(&dir, "train dqn CartPole-v1 --steps 4k --set schedule_steps=3k --out whole").success();
    kestrel(&dir, "train dqn CartPole-v1 --steps 3k --set schedule_steps=3k --out parts").success();
    kestrel(&dir, "resume parts --steps 1k").code(2);
    kestrel(&dir, "resume parts --set net_arch=8").code(2);
    assert_eq!(json(&dir, "resume parts --steps 4k")[0]["steps"], 4000);
    assert!(policy(&dir, "whole") == policy(&dir, "parts"));

    let metrics = fs::read_to_string(dir.path().join("parts/metrics.jsonl")).unwrap();
    let step = |line| serde_json::from_str::<Value>(line).unwrap()["step"].as_u64().unwrap();
    assert_eq!(metrics.lines().map(step).collect::<Vec<_>>(), [1000, 2000, 3000, 4000]);
}

#[test]
fn fine_tuning_starts_from_the_weights() {
    let dir = tempdir().unwrap();
    let first = json(&dir, "train ppo CartPole-v1 --steps 20k --set net_arch=24 --out a");
    let second = json(&dir, "train ppo CartPole-v1 --steps 1 --init-from a");
    let [first, second] = [first, second].map(|runs| runs[0]["return_mean"].as_f64().unwrap());
    assert!(second > 0.8 * first && second > 50.0, "{first}, then {second}");
    assert!(stderr(&kestrel(&dir, "train ppo Acrobot-v1 --init-from a").code(2)).contains("space"));
    assert!(
        stderr(&kestrel(&dir, "train dqn CartPole-v1 --init-from a").code(2)).contains("use ppo")
    );
}

#[test]
fn lists_are_lines_of_json() {
    let dir = tempdir().unwrap();
    assert!(
        json(&dir, "list algos")
            .iter()
            .any(|algo| algo["name"] == "dqn" && algo["actions"] == "Discrete")
    );
    assert!(json(&dir, "list envs").iter().any(|env| env["name"] == "Acrobot-v1"));
}
