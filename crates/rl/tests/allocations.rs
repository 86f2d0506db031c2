//! Once its buffers have grown, training and acting allocate nothing.
#![allow(unsafe_code)]

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use common::{agent, task};
use kestrel_rl::Policy;
use kestrel_rl::host::{REGISTRY, Turn};

thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(work: impl FnOnce()) -> u64 {
    let before = COUNT.get();
    work();
    COUNT.get() - before
}

#[test]
fn steps_and_updates() {
    let replay = "learning_starts=10 buffer_size=500 train_freq=4";
    for (algorithm, env, settings) in [
        ("ppo", "Pendulum-v1", "n_steps=128 n_envs=2 n_epochs=2".to_owned()),
        ("ppo", "MountainCar-v0", "n_steps=128 n_epochs=2 ent_coef=0.01".to_owned()),
        ("dqn", "MountainCar-v0", replay.to_owned()),
        ("rainbow", "MountainCar-v0", format!("{replay} batch_size=16")),
        ("iqn", "MountainCar-v0", format!("{replay} batch_size=4")),
        ("bootstrapped-dqn", "MountainCar-v0", format!("{replay} batch_size=16 prior_scale=1")),
        ("maxsqn", "MountainCar-v0", format!("{replay} batch_size=16")),
        (
            "a2c",
            "CatchPixels-v0",
            "n_envs=2 recurrent=lstm memory_size=8 curiosity=true features_dim=8".to_owned(),
        ),
        (
            "dqn",
            "MountainCar-v0",
            format!("{replay} batch_size=16 recurrent=gru memory_size=8 prioritized=true"),
        ),
        (
            "curl",
            "PendulumPixels-v0",
            format!("{replay} batch_size=4 net_arch=8 features_dim=8 train_freq=16"),
        ),
        (
            "dqn",
            "CatchPixels-v0",
            format!("{replay} batch_size=2 train_freq=32 cnn=impala augment=true"),
        ),
        ("a2c", "Pendulum-v1", "n_envs=2".to_owned()),
        ("option-critic", "MountainCar-v0", "n_envs=2".to_owned()),
        ("n-step-dqn", "MountainCar-v0", String::new()),
        ("sac", "Pendulum-v1", format!("{replay} net_arch=32,32")),
        (
            "sac",
            "Pendulum-v1",
            format!(
                "{replay} net_arch=8 batch_size=8 n_critics=5 norm=batch residual_blocks=1 dropout=0.1 weight_decay=0.1"
            ),
        ),
        ("sac", "MountainCar-v0", format!("{replay} net_arch=16 batch_size=16")),
        ("xqc", "Pendulum-v1", format!("{replay} net_arch=8 batch_size=8 sale_dim=4 sale_arch=8")),
        ("td3", "MountainCar-v0", format!("{replay} net_arch=16 batch_size=16")),
        ("pd-ddpg", "PointHazard-v0", format!("{replay} net_arch=16 action_noise=ou n_steps=3")),
        ("hiro", "Pendulum-v1", format!("{replay} net_arch=16 batch_size=16")),
        ("maddpg", "Navigation-v0", format!("{replay} net_arch=16 batch_size=16")),
        ("grac", "Pendulum-v1", format!("{replay} net_arch=16 batch_size=16 steps=10k")),
        ("sac", "Pendulum-v1", format!("{replay} net_arch=256,256 train_freq=64 threads=2")),
    ] {
        let mut agent = agent(algorithm, env, &format!("{settings} log_every=1M"));
        agent.learn(5000).unwrap();
        let (mut learning, before) = (agent.begin(1000).unwrap(), agent.updates());
        let count = allocations(|| {
            while !matches!(agent.advance(&mut learning, &mut || Ok(())), Ok(Turn::Done(_))) {}
        });
        assert!(agent.updates() > before + 10);
        assert_eq!(count, 0, "{algorithm} with {settings}");
    }
}

#[test]
fn a_loaded_policy_from_its_first_action() {
    let dir = tempfile::tempdir().unwrap();
    for entry in REGISTRY {
        let (algorithm, (env, obs)) = (entry.name, task(entry));
        let path = dir.path().join(algorithm);
        agent(algorithm, env, "").policy().save(&path).unwrap();
        let mut policy = Policy::load(path).unwrap();
        assert_eq!(allocations(|| _ = policy.predict(&obs).unwrap()), 0, "{algorithm}");
    }
}
