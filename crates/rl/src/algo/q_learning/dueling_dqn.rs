//! Dueling double DQN (Wang et al., 2016, arXiv:1511.06581).
//!
//! Q(s, a) = V(s) + U(s, a) - mean_b U(s, b), with double DQN's target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dqn;
use crate::algo::{presets, variant};

/// The settings of dueling DQN, which are [`Dqn`]'s with other defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "DuelingDQN")]
pub struct DuelingDqn {
    #[serde(flatten)]
    base: Dqn,
}

impl Default for DuelingDqn {
    fn default() -> Self {
        let mut base = Dqn::default();
        base.td.double = true;
        base.q.dueling = true;
        Self { base }
    }
}

variant!(
    DuelingDqn,
    Dqn,
    "dueling-dqn",
    "Double DQN that learns a state's value apart from each action's advantage",
    presets!("dqn", "dueling-dqn")
);
