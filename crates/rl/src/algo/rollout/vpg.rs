//! The vanilla policy gradient (Williams, 1992, doi:10.1007/BF00992696), with a learned baseline.
//!
//! It is A2C's update on long rollouts, where the advantage is the discounted return less V(s).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::A2c;
use crate::algo::{presets, variant};

/// The settings of VPG, which are [`A2c`]'s with other defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "VPG")]
pub struct Vpg {
    #[serde(flatten)]
    base: A2c,
}

impl Default for Vpg {
    fn default() -> Self {
        let mut base =
            A2c { n_steps: 1000, gae_lambda: 1.0, normalize_advantage: true, ..A2c::default() };
        (base.run.n_envs, base.gradient.optimization.learning_rate) = (1, 3e-3);
        Self { base }
    }
}

variant!(
    Vpg,
    A2c,
    "vpg",
    "Vanilla policy gradient: the simplest, from whole returns",
    presets!("vpg")
);
