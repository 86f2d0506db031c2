//! GRAC's settings, and the schedules that follow from them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Clock, OffPolicy, Run, SampleNoise, Unused, unused_if};
use crate::maths::linear;
use crate::model::{Activation, ActorCriticShape, Network};

/// The settings of GRAC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "GRAC")]
#[non_exhaustive]
pub struct Grac {
    /// The form of GRAC: the paper's, one that bounds values by what the rewards allow, or a
    /// bounded one with a single critic.
    #[schemars(extend("fixed" = "by the weights"))]
    pub variant: GracVariant,
    /// The most gradient steps that the critics take on a batch after their first two. Auto is 4
    /// for the paper's variant, and otherwise 51.
    #[schemars(range(max = 100_000), extend("null" = "auto"))]
    pub extra_critic_steps: Option<u32>,
    /// The critics stop stepping on a batch once their loss has fallen to this fraction of its
    /// value in the first two steps. Auto is 0.7 for the paper's variant, and otherwise 0.95.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub stop_ratio: Option<f64>,
    /// In the paper's variant, the value that `stop_ratio` reaches by the last planned update.
    #[schemars(range(min = 0, max = 1))]
    pub stop_ratio_final: f64,
    /// The lowest reward of a step, in the environment's units, from which the bounded variants
    /// derive the lowest value. Auto is the lowest seen recently, which also overrides a higher
    /// setting.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto"))]
    pub reward_min: Option<f64>,
    /// The highest reward of a step, in the environment's units, from which the bounded variants
    /// derive the highest value. Set it for a sparse reward, so that values are not capped before
    /// it has been seen. Auto is the highest seen, which also overrides a lower setting.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto"))]
    pub reward_max: Option<f64>,
    /// The weight of the loss that pulls the actor towards the actions that the cross-entropy
    /// search finds.
    #[schemars(range(min = 0))]
    pub search_coef: f64,
    /// The weight of a penalty on the squares of the actor's outputs before tanh or softmax. It
    /// keeps them from saturating.
    #[schemars(range(min = 0))]
    pub saturation_penalty: f64,
    /// The noise in its sampled actions: independent Gaussian, or temporally correlated pink noise.
    #[schemars(extend("fixed" = true))]
    pub action_noise: SampleNoise,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

/// The forms of GRAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GracVariant {
    /// As published.
    Paper,
    /// Targets stay within the returns that the rewards allow, and the search narrows over time.
    Bounded,
    /// The same with one critic, and a search only in the actor's step.
    SingleCritic,
}

impl Default for Grac {
    fn default() -> Self {
        Self {
            variant: GracVariant::Paper,
            extra_critic_steps: None,
            stop_ratio: None,
            stop_ratio_final: 0.9,
            reward_min: None,
            reward_max: None,
            search_coef: 1.0,
            saturation_penalty: 1e-3,
            action_noise: SampleNoise::Gaussian,
            off_policy: OffPolicy {
                network: Network::new(&[64, 64], Activation::Relu),
                ..OffPolicy::default()
            },
            run: Run::default(),
        }
    }
}

impl Grac {
    pub(super) fn shape(&self) -> ActorCriticShape {
        self.off_policy.shape(if self.variant == GracVariant::SingleCritic { 1 } else { 2 })
    }

    /// u / U: the next update's number, as a share of those that `schedule_steps` plan.
    pub(super) fn progress(&self, clock: &Clock) -> f64 {
        let replay = &self.off_policy.replay;
        let steps = clock.schedule_steps.saturating_sub(replay.learning_starts) as f64;
        let rounds = steps / (replay.train_freq as f64 * self.run.n_envs as f64);
        (clock.updates + 1) as f64
            / (rounds * replay.updates_of_round(self.run.n_envs) as f64).max(1.0)
    }

    /// What is left of the search's first radius, and of the cap on its gain.
    pub(super) fn reach(&self, clock: &Clock) -> f32 {
        if self.variant == GracVariant::Paper {
            1.0
        } else {
            (1.0 - self.progress(clock)).max(0.1) as f32
        }
    }

    pub(super) fn radius(&self, clock: &Clock) -> f32 {
        0.5 * self.reach(clock)
    }

    pub(super) fn extra_steps(&self) -> u32 {
        self.extra_critic_steps.unwrap_or(if self.variant == GracVariant::Paper { 4 } else { 51 })
    }

    pub(super) fn stop_ratio(&self, clock: &Clock) -> f32 {
        match self.variant {
            GracVariant::Paper => linear(
                self.stop_ratio.unwrap_or(0.7),
                self.stop_ratio_final,
                self.progress(clock),
                1.0,
            ) as f32,
            _ => self.stop_ratio.unwrap_or(0.95) as f32,
        }
    }

    pub(super) fn unused_keys(&self) -> Unused {
        let ratios = ["stop_ratio_final", "stop_ratio"];
        [
            unused_if(self.variant != GracVariant::Paper, &ratios[..1], "the variant is not paper"),
            unused_if(
                self.extra_steps() < 2,
                &ratios,
                "extra_critic_steps leaves no step to spare",
            ),
            unused_if(
                self.variant == GracVariant::Paper,
                &["reward_min", "reward_max"],
                "the variant is paper, and only bounded and single-critic keep values within bounds",
            ),
            unused_if(
                self.variant == GracVariant::SingleCritic,
                &["n_critics"],
                "the variant is single-critic",
            ),
            self.off_policy.unused(false),
        ]
        .concat()
    }
}
