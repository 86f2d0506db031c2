//! Training with `device = "gpu"`, against the same on the CPU.

mod common;

use common::{agent, task};
use kestrel_rl::host::REGISTRY;
use kestrel_rl::{Agent, Checkpoint, Error, Parameter, Policy, Settings};

const DQN: &str = "net_arch=32 features_dim=32 batch_size=32 learning_starts=40 train_freq=4";

fn has_gpu() -> bool {
    let mut settings = Settings::new("a2c").unwrap();
    settings.set("device", "gpu").unwrap();
    match Agent::new(settings, "CartPole-v1") {
        Err(error) if std::env::var_os("CI").is_none() => {
            eprintln!("skipped: {error}");
            false
        }
        made => made.unwrap().gpu_name().is_some(),
    }
}

/// How far apart two agents have come, as a share of how far the second has moved.
fn disagreement(before: &[Parameter], [ours, theirs]: [&Parameter; 2]) -> f64 {
    let before = &before.iter().find(|before| before.name == ours.name).unwrap().values;
    let distance = |from: &[f64]| {
        from.iter().zip(&theirs.values).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    };
    distance(&ours.values) / distance(before).max(1e-6)
}

/// The GPU takes part in `updates` or more, and the weights move as they do on the CPU.
#[track_caller]
fn assert_agrees(name: &str, env: &str, settings: &str, updates: u64) {
    // With the usual epsilon, Adam takes a whole step on a gradient that is only rounding.
    let make = |device| agent(name, env, &format!("{settings} optimizer_eps=1e-4 device={device}"));
    let (mut gpu, mut cpu) = (make("gpu"), make("cpu"));
    let before = cpu.parameters();
    while cpu.updates() < updates {
        gpu.learn(4).and_then(|_| cpu.learn(4)).unwrap();
    }
    let (ours, theirs) = (gpu.parameters(), cpu.parameters());
    assert!(ours != theirs, "{name} has not used the GPU, whose rounding differs");
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let off = disagreement(&before, [ours, theirs]);
        assert!(off < 0.02, "{name} with {settings}: {} is {off} off", ours.name);
    }
}

#[test]
fn whole_updates_from_pixels_agree_with_the_cpu() {
    if !has_gpu() {
        return;
    }
    assert_agrees("dqn", "CatchPixels-v0", &format!("{DQN} tau=0.1 target_update_interval=1"), 10);
    assert_agrees(
        "ppo",
        "CatchPixels-v0",
        "features_dim=32 n_envs=1 n_steps=64 batch_size=32 n_epochs=5",
        10,
    );
    assert_agrees("curl", "PendulumPixels-v0", "net_arch=32 batch_size=8 learning_starts=40", 10);
    let extras = "recurrent=gru memory_size=8 curiosity=true layer_norm=true batch_size=4";
    assert_agrees("dqn", "CatchPixels-v0", &format!("{DQN} {extras}"), 3);
}

#[test]
fn every_algorithm_agrees_with_the_cpu_on_wide_networks() {
    let online = REGISTRY.iter().filter(|entry| !entry.is_offline());
    for entry in online.filter(|entry| !entry.needs().contrasts_images && has_gpu()) {
        let has = |key| Settings::new(entry.name).unwrap().get(key).is_some();
        let own = [
            ("buffer_size", "learning_starts=40 batch_size=8"),
            ("n_epochs", "n_epochs=1 batch_size=8"),
            ("policy_lag", "policy_lag=1"),
            ("noisy", "noisy=false"),
            ("extra_critic_steps", "extra_critic_steps=1"),
            ("n_heads", "n_heads=2"),
        ];
        let own: Vec<_> = own.iter().filter(|(key, _)| has(key)).map(|(_, pairs)| *pairs).collect();
        let rollout = if has("buffer_size") { "" } else { "n_steps=8 n_envs=1" };
        let settings = format!("net_arch=368,368 {rollout} {}", own.join(" "));
        assert_agrees(entry.name, task(entry).0, &settings, 2);
    }
}

#[test]
fn dqn_learns_to_catch_from_pixels() {
    if !has_gpu() {
        return;
    }
    let own = "learning_rate=1e-3 learning_starts=500 train_freq=2 n_steps=3 gamma=0.9";
    let settings = format!("{DQN} {own} target_update_interval=100 device=gpu");
    let mut agent = agent("dqn", "CatchPixels-v0", &settings);
    agent.learn(8000).unwrap();
    let score = agent.evaluate(200, None).unwrap().mean();
    assert!(score > 0.4, "it scores {score}; a blind paddle scores -0.6");
}

#[test]
fn a_run_goes_on_exactly_on_the_gpu_and_closely_on_the_other_device() {
    if !has_gpu() {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let [saved, policy] = ["agent", "policy"].map(|name| dir.path().join(name));
    for (first, other) in [("gpu", "cpu"), ("cpu", "gpu")] {
        let settings =
            format!("{DQN} tau=0.1 target_update_interval=1 optimizer_eps=1e-4 steps=80");
        let make = || agent("dqn", "CatchPixels-v0", &format!("{settings} device={first}"));
        let (mut unbroken, mut stopped) = (make(), make());
        unbroken.learn(80).unwrap();
        stopped.learn(60).unwrap();
        stopped.save(&saved).unwrap();
        let [mut same, mut moved] = [first, other].map(|device| {
            let mut checkpoint = Checkpoint::open(&saved).unwrap();
            checkpoint.settings().set("device", device).unwrap();
            checkpoint.load(Some("CatchPixels-v0".into())).unwrap()
        });
        let files = [&mut same, &mut moved].map(|agent| {
            agent.save_policy(&policy).unwrap();
            agent.learn(20).unwrap();
            std::fs::read(&policy).unwrap()
        });
        assert!(files[0] == files[1] && Policy::load(&policy).is_ok());

        let (before, expected) = (stopped.parameters(), unbroken.parameters());
        assert!(same.parameters() == expected, "a pause on the {first} left a trace");
        assert!(moved.parameters() != expected, "it has not moved to the {other}");
        for pair in moved.parameters().iter().zip(&expected) {
            assert!(disagreement(&before, pair.into()) < 0.02, "{}", pair.0.name);
        }
    }
}

#[test]
fn a_run_that_leaves_the_gpu_idle_says_so() {
    for (net_arch, is_idle) in [("8,8", true), ("368,368", false)].into_iter().filter(|_| has_gpu())
    {
        let settings = format!("net_arch={net_arch} n_steps=8 n_envs=1 device=gpu");
        let mut agent = agent("a2c", "CartPole-v1", &settings);
        agent.learn(8).unwrap();
        assert_eq!(agent.take_warnings().iter().any(|text| text.contains("is idle")), is_idle);
    }
}

#[test]
fn too_little_memory_is_an_error_that_spares_the_checkpoint_and_other_agents() {
    // A layer's outputs take 268 MB, which is over the limit of this adapter alone.
    let settings = "net_arch=4096,40 batch_size=8 learning_starts=5 train_freq=1 device=gpu";
    let made = has_gpu().then(|| agent("dqn", "CartPole-v1", settings));
    let Some(mut greedy) = made.filter(|agent| agent.gpu_name().unwrap().contains("llvmpipe"))
    else {
        return eprintln!("skipped: it needs the small limits of Mesa's software adapter");
    };
    let dir = tempfile::tempdir().unwrap();
    greedy.record_to(&dir).unwrap();
    greedy.learn(10).unwrap();
    // With no directory, this one's newest weights are on the GPU alone.
    let mut unsaved = Checkpoint::open(&dir).unwrap().load(None).unwrap();
    greedy.learn(3).and_then(|_| unsaved.learn(3)).unwrap();
    let before = greedy.parameters();
    for agent in [&mut greedy, &mut unsaved] {
        agent.set([("batch_size", 16384)]).unwrap();
        let Err(Error::Device(text)) = agent.learn(100) else { panic!("the GPU did not fail") };
        assert!(text.contains("too little memory") && text.contains("lower batch_size"), "{text}");
        assert!(matches!(agent.save(dir.path().join("whole")), Err(Error::Device(_))));
        agent.save_policy(dir.path().join("rescued")).unwrap();
        let mut pairs = before.iter().zip(agent.parameters());
        assert!(pairs.all(|(before, after)| before.is_statistic() || *before == after));
    }
    drop(greedy);

    let checkpoint = Checkpoint::open(&dir).unwrap();
    assert_eq!(checkpoint.steps(), 13);
    let mut modest = checkpoint.load(Some("CartPole-v1".into())).unwrap();
    modest.learn(20).unwrap();
    assert!(modest.updates() > unsaved.updates());
}
