#![allow(dead_code, reason = "each suite uses some of it")]

use std::fs;
use std::path::{Path, PathBuf};

use kestrel_rl::extend::Actions;
use kestrel_rl::host::Entry;
use kestrel_rl::{
    Agent, Env, EnvResult, Envs, Observation, Outcome, Rng, Settings, Spaces, Team, TeamEnv,
};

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
    if entry.needs().contrasts_images {
        let mut obs = Observation::default();
        obs.extend_pixels((0..3 * 28 * 28).map(|i| i as u8));
        return ("PendulumPixels-v0", obs);
    } else if entry.needs().trains_teams {
        return ("Navigation-v0", Observation::team([0.1, -0.2, 0.3].map(|x| [x; 14].into())));
    }
    let (name, inputs) = match entry.actions {
        _ if entry.needs_cost => ("PointHazard-v0", 2),
        Actions::Continuous | Actions::DiscreteOrContinuous => ("Pendulum-v1", 3),
        _ => ("CartPole-v1", 4),
    };
    (name, Observation::from(&[0.1, -0.2, 0.1, 0.3][..inputs]))
}

/// An environment's one agent, as a team.
pub struct Alone(pub Box<dyn Env>);

impl TeamEnv for Alone {
    fn agents(&self) -> Vec<(String, Spaces)> {
        vec![("only".into(), self.0.spaces())]
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut [Observation]) -> EnvResult<()> {
        self.0.reset(rng, &mut obs[0])
    }

    fn step(
        &mut self,
        actions: &[Vec<f64>],
        rng: &mut Rng,
        obs: &mut [Observation],
        outcomes: &mut [Outcome],
    ) -> EnvResult<()> {
        self.0.step(&actions[0], rng, &mut obs[0]).map(|outcome| outcomes[0] = outcome)
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.0.snapshot()
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        self.0.restore(snapshot)
    }
}

/// What `make` gives, as a team of one if the algorithm takes only teams.
pub fn envs_for<E: Env + 'static>(entry: &Entry, make: impl Fn() -> E + Send + 'static) -> Envs {
    match entry.needs().trains_teams {
        true => Envs::new(move || Team::new(Alone(Box::new(make())))),
        false => Envs::new(make),
    }
}

fn inside(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

/// The run directories that were stored with every format version.
pub fn stored_runs() -> impl Iterator<Item = PathBuf> {
    inside(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored")).into_iter().flat_map(inside)
}

pub fn copied(run: &Path) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for file in inside(run) {
        fs::copy(&file, dir.path().join(file.file_name().unwrap())).unwrap();
    }
    dir
}
