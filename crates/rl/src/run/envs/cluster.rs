//! What a host implements to run environments in other processes, on other machines.
//!
//! It only carries bytes between the learner and its workers, and replaces those that it loses.

use std::time::Duration;

use crate::Result;
use crate::algo::Run;

/// Somewhere to start workers.
pub trait Cluster: Send {
    /// How many workers it has room for.
    fn cpus(&self) -> Result<usize>;

    /// Makes a [`crate::host::Worker`] of each config and of the environment of `run`, and waits until all
    /// are ready.
    fn start_workers(&self, run: &Run, configs: Vec<String>) -> Result<Box<dyn Workers>>;
}

/// The workers of one learner. Dropping it ends them.
pub trait Workers: Send {
    /// The weights that go with every request from now on.
    fn publish(&mut self, weights: &[u8]) -> Result<()>;

    /// Calls [`crate::host::Worker::work`], and does not wait. A worker replies to its requests in turn,
    /// to each at most once.
    fn send(&mut self, worker: usize, request: &str) -> Result<()>;

    /// What has become of any workers. It waits up to `timeout` for something, and fails if a worker's
    /// environment has, or if all are lost for good.
    fn receive(&mut self, timeout: Duration) -> Result<Vec<(usize, WorkerEvent)>>;
}

/// What has become of a worker.
pub enum WorkerEvent {
    /// Its reply to its oldest pending request.
    Reply(Vec<u8>),
    /// It is gone, with its requests, for this cause.
    Lost(String),
    /// A new one is ready in its place.
    Replaced,
}
