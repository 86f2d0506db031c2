//! A step that was taken away from the learner.

use kestrel_env::Step;
use serde::{Deserialize, Serialize};

use super::opponents::GameResult;
use super::policy_state::Noted;

/// One step of an actor's environments.
#[derive(Serialize, Deserialize)]
pub(crate) struct ActorStep {
    pub(crate) step: Step,
    /// The index of its first row among all of the run's environments.
    pub(crate) first_env: usize,
    pub(crate) noted: Noted,
    /// The games against the pool that it has ended.
    pub(crate) games: Vec<GameResult>,
    /// The updates that the weights which acted had had.
    pub(crate) version: u64,
}
