//! What a policy's file says beside its tensors.

use kestrel_env::Spaces;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{Architecture, EncoderShape, ExplorationMode};

/// Nothing in it depends on the time or the machine.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) algo: String,
    pub(crate) env: Option<String>,
    pub(crate) steps: u64,
    pub(crate) spaces: Spaces,
    pub(crate) encoder: EncoderShape,
    pub(crate) architecture: Architecture,
    pub(crate) normalize_obs: bool,
    pub(crate) normalize_reward: bool,
    #[serde(default)]
    pub(crate) normalize_cost: bool,
    /// The size that the normaliser keeps returns within, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) return_bound: Option<f64>,
    /// What rewards were multiplied by, before they were normalised.
    pub(crate) reward_scale: f64,
    /// The share of exploring actions that are uniformly random.
    pub(crate) epsilon: f64,
    /// How else it explores.
    pub(crate) exploration_mode: ExplorationMode,
    /// Whether the noise that it explores with is pink, and not drawn anew for each step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_pink_noise: bool,
    /// Whether it learned from relabeled goals, which its normalisers then allow for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_hindsight: bool,
    /// Whether training met an action that was not allowed.
    pub(crate) masked: bool,
    /// The score that made it a run's best.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) eval_return: Option<f64>,
    pub(crate) settings: Map<String, Value>,
}

impl About {
    /// The settings that decide what an evaluation measures.
    pub(crate) const EVAL_SETTINGS: [&str; 7] = [
        "env_kwargs",
        "atari_preprocessing",
        "fire_on_reset",
        "info_action_mask",
        "eval_episodes",
        "eval_max_steps",
        "eval_epsilon",
    ];

    /// Whether it describes the same networks and normalisers as `other`.
    pub(crate) fn has_networks_of(&self, other: &Self) -> bool {
        (&self.encoder, &self.architecture) == (&other.encoder, &other.architecture)
            && (self.return_bound, self.has_pink_noise, self.has_hindsight)
                == (other.return_bound, other.has_pink_noise, other.has_hindsight)
            && (self.normalize_obs, self.normalize_reward, self.normalize_cost)
                == (other.normalize_obs, other.normalize_reward, other.normalize_cost)
    }

    /// Scores compare only while this stays the same.
    pub(crate) fn eval_settings(&self) -> Value {
        serde_json::json!([self.env, Self::EVAL_SETTINGS.map(|key| self.settings.get(key))])
    }
}
