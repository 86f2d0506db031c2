//! What a policy's file says beside its tensors.

use kestrel_env::{Group, Layout, Spaces};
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
    /// Those of its networks, or in a `team` those of the first group.
    pub(crate) encoder: EncoderShape,
    pub(crate) architecture: Architecture,
    /// There if the agents of a team are the rows of a batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) team: Option<TeamShape>,
    pub(crate) normalize_obs: bool,
    pub(crate) normalize_reward: bool,
    #[serde(default)]
    pub(crate) normalize_cost: bool,
    /// The size that the normalizer keeps returns within, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) return_bound: Option<f64>,
    /// What rewards were multiplied by, before they were normalized.
    pub(crate) reward_scale: f64,
    /// The share of exploring actions that are uniformly random.
    pub(crate) epsilon: f64,
    /// How else it explores.
    pub(crate) exploration_mode: ExplorationMode,
    /// Whether the noise that it explores with is pink, and not drawn anew for each step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_pink_noise: bool,
    /// Whether it learned from relabeled goals, which its normalizers then allow for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_hindsight: bool,
    /// Whether training met an action that was not allowed.
    pub(crate) masked: bool,
    /// Whether the players of a game have always been paid alike, once any has been paid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) is_cooperative: Option<bool>,
    /// The score that made it a run's best.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) eval_return: Option<f64>,
    pub(crate) settings: Map<String, Value>,
}

/// Which agents of a team share weights.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TeamShape {
    /// The agents of each group, by their places in the team.
    pub(crate) groups: Vec<Vec<usize>>,
    /// Whether critics see the state of the whole team.
    pub(crate) has_state: bool,
    /// The networks of each group after the first.
    pub(crate) later: Vec<(EncoderShape, Architecture)>,
}

impl TeamShape {
    /// Its groups, if they hold each agent of the `team` once. A file may hold anything.
    pub(crate) fn groups_of(&self, team: &Layout) -> Option<Vec<Group>> {
        let mut all = self.groups.concat();
        all.sort_unstable();
        let is_whole = all.into_iter().eq(0..team.members().len())
            && self.groups.len() == 1 + self.later.len()
            && !self.groups.iter().any(Vec::is_empty);
        let groups = is_whole.then_some(&self.groups)?.iter();
        groups.map(|agents| Group::new(team, agents.clone(), self.has_state).ok()).collect()
    }
}

impl About {
    /// The networks of each group, or its only ones.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = (&EncoderShape, &Architecture)> {
        let later =
            self.team.iter().flat_map(|team| &team.later).map(|(encoder, model)| (encoder, model));
        [(&self.encoder, &self.architecture)].into_iter().chain(later)
    }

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

    /// Whether it describes the same networks and normalizers as `other`.
    pub(crate) fn has_networks_of(&self, other: &Self) -> bool {
        (&self.encoder, &self.architecture, &self.team)
            == (&other.encoder, &other.architecture, &other.team)
            && (self.return_bound, self.has_pink_noise, self.has_hindsight)
                == (other.return_bound, other.has_pink_noise, other.has_hindsight)
            && (self.normalize_obs, self.normalize_reward, self.normalize_cost)
                == (other.normalize_obs, other.normalize_reward, other.normalize_cost)
    }

    /// Scores compare only while this stays the same.
    pub(crate) fn eval_settings(&self) -> Value {
        let own =
            serde_json::json!([self.env, Self::EVAL_SETTINGS.map(|key| self.settings.get(key))]);
        let others =
            ["opponent", "eval_env", "wrappers"].iter().filter_map(|key| self.settings.get(*key));
        let given = others.filter(|value| !value.is_null() && **value != Value::Array(Vec::new()));
        given.fold(own, |all, value| serde_json::json!([all, value]))
    }
}
