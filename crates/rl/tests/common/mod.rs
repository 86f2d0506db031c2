#![allow(dead_code, reason = "each suite uses some of it")]

use std::fs;
use std::path::{Path, PathBuf};

use kestrel_rl::extend::Actions;
use kestrel_rl::host::Entry;
use kestrel_rl::{
    Agent, Env, EnvResult, Envs, Observation, Outcome, Rng, Settings, Space, Spaces, Team, TeamEnv,
    Transition,
};

/// From pairs such as `"gamma=0.9 net_arch=8,8"`. An offline algorithm passes over `n_envs`.
pub fn settings(algorithm: &str, pairs: &str) -> Settings {
    let mut settings = Settings::new(algorithm).unwrap();
    for (key, value) in pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        if key != "n_envs" || !settings.is_offline() {
            settings.set(key, value).unwrap();
        }
    }
    settings
}

/// An agent with such settings. An offline one gets a log of noise.
pub fn agent(algorithm: &str, envs: impl Into<Envs>, pairs: &str) -> Agent {
    let mut agent = Agent::new(settings(algorithm, pairs), envs).unwrap();
    if agent.settings().is_offline() {
        add_noise(&mut agent, 400);
    }
    agent
}

/// Logs random steps, in episodes of 20.
pub fn add_noise(agent: &mut Agent, steps: usize) {
    let (spaces, rng) = (agent.policy().spaces().clone(), &mut Rng::new(7));
    let mut draw = |space: &Space| {
        let mut drawn = Observation::default();
        for (_, leaf) in space.leaves("").unwrap() {
            for (low, high) in leaf.bounds() {
                let x = rng.uniform(low.max(-3.0), high.min(low.max(-3.0) + 200.0));
                match leaf.is_image() {
                    true => drawn.extend_pixels([x as u8]),
                    false => drawn.extend([if leaf.dtype().is_float() { x } else { x.round() }]),
                }
            }
        }
        drawn
    };
    let rows: Vec<_> =
        (0..=steps).map(|_| [&spaces.observation, &spaces.action].map(&mut draw)).collect();
    let step = |t: usize| {
        let outcome = Outcome::new(rng.normal(), t % 20 == 19).with_cost(0.5);
        Transition::new(&rows[t][0], rows[t][1].values(), outcome, &rows[t + 1][0])
    };
    agent.add_transitions(&(0..steps).map(step).collect::<Vec<_>>()).unwrap();
}

/// A built-in task that an algorithm fits, and an observation of it.
pub fn task(entry: &Entry) -> (&'static str, Observation) {
    if entry.needs().contrasts_images {
        let mut obs = Observation::default();
        obs.extend_pixels((0..3 * 28 * 28).map(|i| i as u8));
        return ("PendulumPixels-v0", obs);
    } else if entry.needs_team() {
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
    match entry.needs_team() {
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
