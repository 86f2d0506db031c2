//! A step that was taken away from the learner.

use kestrel_env::Step;
use serde::{Deserialize, Serialize};

/// One step of an actor's environments.
#[derive(Serialize, Deserialize)]
pub(crate) struct ActorStep {
    pub(crate) step: Step,
    /// The index of its first row among all of the run's environments.
    pub(crate) first_env: usize,
    /// What the algorithm notes of each row.
    pub(crate) notes: Vec<f32>,
    /// The recurrent state of each row before it.
    pub(crate) memories: Vec<f32>,
    /// The updates that the weights which acted had had.
    pub(crate) version: u64,
}
