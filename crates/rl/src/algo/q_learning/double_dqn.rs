//! Double DQN (van Hasselt et al., 2016, arXiv:1509.06461).
//!
//! y = r + discount * Q_target(s', argmax_b Q(s', b))
//!
//! One network chooses and the other scores, so an action that wins through noise is less likely to
//! be overvalued too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dqn;
use crate::algo::{presets, variant};

/// The settings of double DQN, which are [`Dqn`]'s with other defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "DoubleDQN")]
pub struct DoubleDqn {
    #[serde(flatten)]
    base: Dqn,
}

impl Default for DoubleDqn {
    fn default() -> Self {
        let mut base = Dqn::default();
        base.td.double = true;
        Self { base }
    }
}

variant!(DoubleDqn, Dqn, "double-dqn", "DQN that overestimates less", presets!("dqn"));
