//! The settings of HIRO.

use kestrel_env::{ActionLayout, Layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Td3, Unused, extends, unused_if};
use crate::model::{ActorCriticShape, Goals, Noise};

/// The settings of HIRO, which include [`Td3`]'s for both levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "HIRO")]
pub struct Hiro {
    /// The number of steps between new goals from the high level.
    #[schemars(range(min = 1, max = 10_000), extend("fixed" = "by the weights"))]
    pub goal_period: usize,
    /// The indices of the goal's coordinates, from 0, among the observation's continuous values.
    /// Auto is all of them.
    #[schemars(extend("null" = "auto", "fixed" = "by the weights"))]
    pub goal_dims: Option<Vec<usize>>,
    /// How far away a goal can be, in the observation's units: one number, or one for each
    /// coordinate. Auto is three running standard deviations of each, or 1 without `normalize_obs`.
    #[schemars(inner(range(min = 1e-12, max = 1e12)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub goal_scale: Option<Vec<f64>>,
    /// The standard deviation of the exploration noise on a goal, where goals range from -1 to 1.
    #[schemars(range(min = 0, max = 1000))]
    pub goal_noise_std: f64,
    /// The intrinsic reward of the low level.
    pub goal_reward: GoalReward,
    /// The weight of the environment's reward in the low level's reward. Auto is 1 with
    /// `goal_reward=progress`, and otherwise 0.
    #[schemars(range(min = 0, max = 1e12), extend("null" = "auto"))]
    pub task_reward_weight: Option<f64>,
    /// The number of low-level updates per high-level update.
    #[schemars(range(min = 1))]
    pub high_update_interval: u64,
    /// The learning rate of the high level's actor. Auto is the low level's.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub high_actor_learning_rate: Option<f64>,
    /// The learning rate of the high level's critics. Auto is the low level's.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub high_critic_learning_rate: Option<f64>,
    /// The widths of the hidden layers of the high level's actor. Auto is those of the low level's.
    #[schemars(inner(range(min = 1)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub high_actor_arch: Option<Vec<usize>>,
    /// The widths of the hidden layers of the high level's critics. Auto is those of the low level's.
    #[schemars(inner(range(min = 1)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub high_critic_arch: Option<Vec<usize>>,
    /// The factor on the high level's summed rewards.
    #[schemars(range(min = 1e-12, max = 1e12), extend("fixed" = "by the weights"))]
    pub high_reward_scale: f64,
    /// HIRO's off-policy correction: learn from each stored segment under the goal that best
    /// explains its actions to the current low level.
    pub relabel: bool,
    /// The number of candidate goals for `relabel`.
    #[schemars(range(min = 2, max = 1000))]
    pub n_candidates: usize,
    #[serde(flatten)]
    pub(super) base: Td3,
}

extends!(Hiro, Td3);

/// The low level's reward, in units of the goal's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GoalReward {
    /// Minus the distance that is left to the goal.
    Distance,
    /// The cosine between the step and the goal.
    Cosine,
    /// How much nearer the step has come to the goal.
    Progress,
}

impl Default for Hiro {
    fn default() -> Self {
        let mut base = Td3::default();
        base.off_policy.replay.batch_size = 128;
        Self {
            goal_period: 10,
            goal_dims: None,
            goal_scale: None,
            goal_noise_std: 0.2,
            goal_reward: GoalReward::Progress,
            task_reward_weight: None,
            high_update_interval: 2,
            high_actor_learning_rate: None,
            high_critic_learning_rate: None,
            high_actor_arch: None,
            high_critic_arch: None,
            high_reward_scale: 0.1,
            relabel: true,
            n_candidates: 10,
            base,
        }
    }
}

impl Hiro {
    /// Its goals in `layout`, or what keeps them from fitting it.
    pub(super) fn goals(&self, layout: &Layout) -> Result<Goals, String> {
        let (all, space): (Vec<_>, _) = (
            layout
                .continuous_columns(self.base.run.encoding.reads_float_images())
                .flatten()
                .collect(),
            &layout.spaces().observation,
        );
        if all.is_empty() {
            return Err(format!(
                "hiro's goals are about continuous observations, and {space} has none; add a Box that is no \
                 image, such as a position, or use td3"
            ));
        }
        let dims = self.goal_dims.clone().unwrap_or_else(|| (0..all.len()).collect());
        let is_repeated =
            |(i, dim): (usize, &usize)| self.goal_dims.is_some() && dims[..i].contains(dim);
        if dims.is_empty()
            || dims.iter().any(|&dim| dim >= all.len())
            || dims.iter().enumerate().any(is_repeated)
        {
            return Err(format!(
                "goal_dims is {dims:?}; name some of the observation's continuous values, from 0 to {}, each once",
                all.len() - 1
            ));
        }
        if let Some(scale) =
            self.goal_scale.as_ref().filter(|s| ![1, dims.len()].contains(&s.len()))
        {
            return Err(format!(
                "goal_scale has {} numbers; give one, or one for each of the goal's {} coordinates",
                scale.len(),
                dims.len()
            ));
        }
        Ok(Goals {
            period: self.goal_period,
            features: dims.iter().map(|&dim| all[dim]).collect(),
            scale: self.goal_scale.iter().flatten().map(|&scale| scale as f32).collect(),
            reward_scale: self.high_reward_scale as f32,
        })
    }

    pub(super) fn task_weight(&self) -> f32 {
        self.task_reward_weight.unwrap_or((self.goal_reward == GoalReward::Progress).into()) as f32
    }

    pub(super) fn goal_noise(&self) -> Noise {
        Noise::Gaussian { std: self.goal_noise_std, clip: None }
    }

    /// The networks of the high level.
    pub(super) fn high_shape(&self) -> ActorCriticShape {
        let low = self.base.shape().networks;
        ActorCriticShape {
            actor: low.actor.with_arch(self.high_actor_arch.as_ref()),
            critic: low.critic.with_arch(self.high_critic_arch.as_ref()),
            ..low
        }
    }

    /// A goal is continuous whatever the action is, so targets are always smoothed.
    pub(super) fn unused_keys(&self, action: &ActionLayout) -> Unused {
        let candidates = unused_if(!self.relabel, &["n_candidates"], "relabel is false");
        [self.base.unused_with_smoothing(action), candidates].concat()
    }
}
