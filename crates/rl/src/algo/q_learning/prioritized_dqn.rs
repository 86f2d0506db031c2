//! DQN with prioritized replay (Schaul et al., 2016, arXiv:1511.05952).
//!
//! A transition is drawn in proportion to p = (|TD error| + eps)^alpha, and its loss is weighted by
//! (p / min p)^-beta.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dqn;
use crate::algo::{presets, variant};

/// The settings of prioritized DQN, which are [`Dqn`]'s with other defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "PrioritizedDQN")]
pub struct PrioritizedDqn {
    #[serde(flatten)]
    base: Dqn,
}

impl Default for PrioritizedDqn {
    fn default() -> Self {
        let mut base = Dqn::default();
        base.replay.prioritized = true;
        Self { base }
    }
}

variant!(
    PrioritizedDqn,
    Dqn,
    "prioritized-dqn",
    "DQN that replays surprising steps more often",
    presets!("dqn", "prioritized-dqn")
);
