//! Rainbow (Hessel et al., 2018, arXiv:1710.02298): C51, and five more ideas that each can be
//! switched off.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::C51;
use crate::algo::{presets, variant};

/// The settings of Rainbow, which are [`C51`]'s with other defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "Rainbow")]
pub struct Rainbow {
    #[serde(flatten)]
    base: C51,
}

impl Default for Rainbow {
    fn default() -> Self {
        let mut base = C51 { double: true, ..C51::default() };
        base.q.dueling = true;
        base.q.noisy = true;
        base.replay.n_steps = 3;
        (base.replay.prioritized, base.replay.priority_alpha) = (true, 0.5);
        Self { base }
    }
}

variant!(
    Rainbow,
    C51,
    "rainbow",
    "C51 with double targets, dueling and noisy layers, n-step returns and priorities",
    presets!("dqn", "c51", "rainbow")
);
