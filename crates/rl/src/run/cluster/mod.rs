//! Actors in other processes, on other machines.
//!
//! A host carries bytes between the learner and its workers, and replaces those that it loses. What
//! the bytes say, and who is asked for what and when, is decided here.

mod remote;
mod wire;
mod worker;

use std::time::Duration;

use kestrel_env::VecEnv;
pub(super) use remote::Remote;
pub use worker::Worker;

use super::envs::Source;
use super::{Envs, Factory, Purpose};
use crate::algo::Run;
use crate::{Result, error::invalid};

/// Somewhere to start workers.
pub trait Cluster: Send {
    /// How many workers it has room for.
    fn cpus(&self) -> Result<usize>;

    /// Makes a [`Worker`] of each brief and of the environment of `run`, and waits until all are ready.
    fn hire(&self, run: &Run, briefs: Vec<String>) -> Result<Box<dyn Workers>>;
}

/// The workers of one learner. Dropping it ends them.
pub trait Workers: Send {
    /// The weights that go with every order from now on.
    fn publish(&mut self, weights: &[u8]) -> Result<()>;

    /// Calls [`Worker::work`], and does not wait. A worker answers its orders in turn, each at most once.
    fn ask(&mut self, worker: usize, order: &str) -> Result<()>;

    /// What has become of any workers. It waits up to `patience` for something, and fails if a worker's
    /// environment has, or if all are lost for good.
    fn hear(&mut self, patience: Duration) -> Result<Vec<(usize, News)>>;
}

/// What is heard of a worker.
pub enum News {
    /// Its answer to the oldest order that it had yet to answer.
    Answer(Vec<u8>),
    /// It is gone, with its orders, for this cause.
    Lost(String),
    /// A new one is ready in its place.
    Back,
}

impl Envs {
    /// The same environments, which workers on `cluster` step.
    #[doc(hidden)]
    pub fn on(self, cluster: Box<dyn Cluster>) -> Result<Self> {
        match self.0 {
            Source::Spaces(_) => Err(invalid!("Ray has no environment to run; leave ray out")),
            _ => Ok(Self::from_factory(Spread { local: self.into_factory()?, cluster })),
        }
    }
}

struct Spread {
    local: Box<dyn Factory>,
    cluster: Box<dyn Cluster>,
}

impl Factory for Spread {
    fn name(&self) -> Option<&str> {
        self.local.name()
    }

    fn label(&self) -> Option<String> {
        self.local.label()
    }

    /// The learner itself needs only one, to see its spaces.
    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        self.local.make(purpose, &Run { n_envs: 1, workers: 0, ..run.clone() })
    }

    fn time_limit(&self, run: &Run) -> Option<u64> {
        self.local.time_limit(run)
    }

    fn is_atari(&self) -> bool {
        self.local.is_atari()
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(&*self.cluster)
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        let local = self.local.unused().into_iter().filter(|&(key, _)| key != "workers");
        local.chain([("n_actors", "on Ray the setting workers says how many actors")]).collect()
    }
}
