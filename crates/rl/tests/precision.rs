//! Training with `precision = "bf16"`, against the same in f32.

mod common;

use common::agent;
use kestrel_nn::Precision;
use kestrel_rl::{Agent, Observation, Parameter, Policy, Settings};

const WIDE: &str = "net_arch=128,128 batch_size=32 learning_starts=40";

fn has_bf16() -> bool {
    let has_it = Precision::bf16().is_some();
    if !has_it {
        eprintln!("skipped: this processor has no AVX-512 BF16");
    }
    has_it
}

fn learned(name: &str, env: &str, settings: &str) -> Vec<Parameter> {
    let mut agent = agent(name, env, settings);
    agent.learn(64).unwrap();
    agent.parameters()
}

fn distance(a: &[Parameter], b: &[Parameter]) -> f64 {
    let weights = a.iter().zip(b).filter(|(a, _)| a.name.ends_with("weight"));
    let pairs = weights.flat_map(|(a, b)| a.values.iter().zip(&b.values));
    pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

#[test]
fn weights_move_as_they_do_in_f32() {
    let rollout = "n_envs=1 n_steps=64 batch_size=32 n_epochs=2";
    for (name, env, settings) in [
        ("sac", "Pendulum-v1", WIDE),
        ("xqc", "Pendulum-v1", WIDE),
        ("rainbow", "CartPole-v1", WIDE),
        ("ppo", "CartPole-v1", &format!("{rollout} net_arch=128,128")),
        ("ppo", "CatchPixels-v0", rollout),
    ] {
        if !has_bf16() {
            return;
        }
        // With the usual epsilon, Adam takes a whole step on a gradient that is only rounding.
        let settings = format!("{settings} optimizer_eps=1e-3");
        let [exact, rounded] = ["f32", "bf16"]
            .map(|precision| learned(name, env, &format!("{settings} precision={precision}")));
        let moved = distance(&agent(name, env, &settings).parameters(), &exact);
        let off = distance(&exact, &rounded) / moved;
        assert!(off > 0.0 && off < 0.1, "{name} on {env} is {off} off");
    }
}

#[test]
fn auto_is_f32() {
    let [auto, exact] = ["auto", "f32"]
        .map(|own| learned("sac", "Pendulum-v1", &format!("{WIDE} precision={own}")));
    assert!(auto == exact);
}

#[test]
fn a_run_resumes_exactly_and_predicts_in_f32() {
    if !has_bf16() {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let [saved, policy] = ["agent", "policy"].map(|name| dir.path().join(name));
    let mut unbroken = agent("sac", "Pendulum-v1", &format!("{WIDE} precision=bf16 steps=80"));
    unbroken.learn(60).and_then(|_| unbroken.save(&saved)).unwrap();
    let mut resumed = Agent::load(&saved).unwrap();
    unbroken.learn(20).and_then(|_| resumed.learn(20)).unwrap();
    assert!(unbroken.parameters() == resumed.parameters());

    unbroken.save_policy(&policy).unwrap();
    let obs: Vec<_> = (0..64).map(|i| Observation::from([0.6, 0.8, f64::from(i) / 10.0])).collect();
    let deployed = Policy::load(&policy).unwrap().predict_batch(&obs, true).unwrap().to_vec();
    assert_eq!(unbroken.policy().predict_batch(&obs, true).unwrap(), deployed);
}

#[test]
fn bf16_that_cannot_be_used_is_not_taken_in_silence() {
    let mut settings = Settings::new("a2c").unwrap();
    settings.set("precision", "bf16").unwrap();
    match Agent::new(settings, "CartPole-v1") {
        Err(error) => assert!(!has_bf16() && error.to_string().ends_with("set precision to f32")),
        Ok(mut small) => {
            small.learn(1000).unwrap();
            assert!(small.take_warnings().iter().any(|own| own.contains("bf16 has no effect")));
            let mut wide = agent("td3", "Pendulum-v1", &format!("{WIDE} precision=bf16"));
            wide.learn(100).unwrap();
            assert!(wide.take_warnings().is_empty());
        }
    }
}
