//! Multi-agent PPO (Yu et al., 2022, arXiv:2103.01955).
//!
//! Agent i acts by pi(a_i | o_i, i), and its advantages come from V(o_i, i, s), where s is the state of the whole team.
//! All else is PPO, on a batch with a row for each agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ppo;
use crate::algo::{LrSchedule, TEAM_STATE, presets, variant};

/// The settings of MAPPO, which are [`Ppo`]'s with other defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "MAPPO")]
pub struct Mappo {
    #[serde(flatten)]
    base: Ppo,
}

/// The other agents' exploration is noise in each one's return, so advantages look less far ahead than PPO's.
impl Default for Mappo {
    fn default() -> Self {
        let mut base =
            Ppo { n_steps: 128, batch_size: 512, n_epochs: 5, gae_lambda: 0.7, ..Ppo::default() };
        base.run.encoding.critic_only = vec![TEAM_STATE.into()];
        (base.run.n_envs, base.run.steps) = (8, 1_000_000);
        (base.gradient.ent_coef, base.gradient.optimization.learning_rate) = (0.01, 2e-3);
        base.gradient.optimization.lr_schedule = LrSchedule::Linear;
        Self { base }
    }
}

variant!(
    Mappo,
    Ppo,
    "mappo",
    "PPO for a team, whose critic sees the whole state",
    presets!("mappo")
);
