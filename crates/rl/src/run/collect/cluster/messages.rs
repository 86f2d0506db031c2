//! What the learner and a worker say to each other. Both run the same version, and nothing is stored.

use std::collections::VecDeque;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::algo::Run;
use crate::model::ExplorationMode;
use crate::policy::About;
use crate::run::collect::actor::{ActorConfig, Unroll};
use crate::run::evaluate::EvalPlan;
use crate::run::train::ActorStep;
use crate::{Error, Result};

/// All that a worker is made from, but for its environment. It goes as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkerConfig {
    pub(super) policy: About,
    /// With the worker's share of the environments.
    pub(super) run: Run,
    pub(super) actor: ActorConfig,
}

/// What a worker is asked for. It goes as JSON.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with an unroll.
    Unroll {
        steps: usize,
        /// Start new episodes and a new random stream, from this.
        seed: Option<u64>,
        version: u64,
        epsilon: f64,
        exploration_mode: ExplorationMode,
    },
    /// Answered with an evaluation.
    Evaluate { plan: EvalPlan, epsilon: f64, exploration_mode: ExplorationMode },
}

pub(super) fn json(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("it holds only names and numbers")
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(garbled)
}

pub(super) fn bytes(reply: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(reply).expect("every length is known")
}

pub(super) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(garbled)
}

fn garbled(error: impl std::fmt::Display) -> Error {
    Error::Env(format!("a message is garbled ({error}); install one Kestrel on every node").into())
}

/// Leaves out what the learner does not read, and each `obs` that is the `next_obs` before it.
pub(super) fn pack(mut unroll: Unroll) -> Vec<u8> {
    for t in (0..unroll.len()).rev() {
        if t > 0 && unroll[t].step.obs == unroll[t - 1].step.next_obs {
            unroll[t].step.obs.resize(0);
        }
        unroll[t].step.upcoming.resize(0);
        unroll[t].step.info_keys.clear();
    }
    bytes(&unroll)
}

pub(super) fn unpack(bytes: &[u8], info_keys: &[String]) -> Result<Unroll> {
    let mut unroll: VecDeque<ActorStep> = from_bytes(bytes)?;
    for t in 0..unroll.len() {
        if t > 0 && unroll[t].step.obs.rows() == 0 {
            unroll[t].step.obs = unroll[t - 1].step.next_obs.clone();
        }
        unroll[t].step.info_keys = info_keys.to_vec();
    }
    Ok(unroll)
}
