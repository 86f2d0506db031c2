#![allow(dead_code, reason = "each suite uses some of it")]

use kestrel_rl::extend::Actions;
use kestrel_rl::host::Entry;
use kestrel_rl::{Agent, Envs, Observation, Settings};

/// An agent with settings such as `"gamma=0.9 net_arch=8,8"`.
pub fn agent(algorithm: &str, envs: impl Into<Envs>, pairs: &str) -> Agent {
    let mut settings = Settings::new(algorithm).unwrap();
    for (key, value) in pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        settings.set(key, value).unwrap();
    }
    Agent::new(settings, envs).unwrap()
}

/// A built-in task that an algorithm fits, and an observation of it.
pub fn task(entry: &Entry) -> (&'static str, Observation) {
    if entry.contrasts_images {
        let mut obs = Observation::default();
        obs.extend_pixels((0..3 * 28 * 28).map(|i| i as u8));
        return ("PendulumPixels-v0", obs);
    }
    let (name, inputs) = match entry.actions {
        _ if entry.needs_cost => ("PointHazard-v0", 2),
        Actions::Continuous | Actions::DiscreteOrContinuous => ("Pendulum-v1", 3),
        _ => ("CartPole-v1", 4),
    };
    (name, Observation::from(&[0.1, -0.2, 0.1, 0.3][..inputs]))
}
