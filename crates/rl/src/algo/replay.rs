//! The settings of replay.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clock, Unused, unused_if};
use crate::data::SampleOptions;
use crate::maths::linear;

/// A buffer of past transitions, and how often it is learned from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Replay {
    /// The capacity of the replay buffer, in transitions.
    #[schemars(range(min = 1, max = 2_000_000_000), extend("fixed" = true))]
    pub buffer_size: usize,
    /// The number of transitions in each gradient step.
    #[schemars(range(min = 1))]
    pub batch_size: usize,
    /// The number of warm-up transitions, with uniformly random actions, before the first update.
    pub learning_starts: u64,
    /// The number of steps of each environment between rounds of `gradient_steps` updates.
    #[schemars(range(min = 1))]
    pub train_freq: u64,
    /// The number of gradient steps after every `train_freq` steps. With -1, it is as many as there
    /// were steps, summed over environments.
    #[serde(with = "minus_one")]
    #[schemars(with = "u64", range(min = 1, max = 1_000_000_000), extend("takes -1" = true))]
    pub gradient_steps: u64,
    /// Run each round of updates on another thread while the environments take their next step, and
    /// so without that step's transitions. With a slow simulator it saves up to half of the time.
    /// The environments get one of the `threads`, and no automatic `workers`.
    #[schemars(extend("fixed" = "while running"))]
    pub overlap: bool,
    /// N-step returns: the number of rewards that a target sums before it bootstraps.
    #[schemars(range(min = 1, max = 100_000))]
    pub n_steps: usize,
    /// Prioritized experience replay: sample transitions more often the larger their last error was
    /// (Schaul et al., 2016).
    #[schemars(extend("fixed" = true))]
    pub prioritized: bool,
    /// The exponent that turns an error into a priority. 0 samples uniformly.
    #[schemars(range(min = 0, max = 1))]
    pub priority_alpha: f64,
    /// The initial exponent of prioritized replay's importance weights. It rises to 1 at
    /// `schedule_steps`.
    #[schemars(range(min = 0, max = 1))]
    pub priority_beta: f64,
    /// A constant that is added to each error, so that every transition can be sampled again.
    #[schemars(range(min = 1e-12))]
    pub priority_eps: f64,
    /// The fraction of each batch that comes from logged data, which is then never overwritten.
    /// With 0, logged transitions are sampled and overwritten like any others.
    #[schemars(range(min = 0, max = 0.99), extend("fixed" = true))]
    pub data_fraction: f64,
    /// Hindsight experience replay: also learn from each step as if its goal had been one that was
    /// achieved later in its episode.
    #[schemars(extend("fixed" = "by the weights"))]
    pub her: bool,
    /// With `her`, the number of relabeled transitions in a batch for each one that keeps its goal.
    #[schemars(range(min = 1, max = 1000))]
    pub n_sampled_goal: usize,
    /// With `her`, relabeled transitions whose goal was met before their step are sampled again,
    /// so that up to this fraction have one that was not. That helps where the achieved goal
    /// seldom moves, and makes values more optimistic where it moves by chance.
    #[schemars(range(min = 0, max = 0.9))]
    pub unmet_goal_fraction: f64,
    /// Data augmentation: shift each image of a batch at random, by up to 4 pixels in 84 (Kostrikov
    /// et al., 2021).
    #[serde(default)]
    pub augment: bool,
    /// With `recurrent`, the length of the sequences for backpropagation through time.
    #[schemars(range(min = 1))]
    pub sequence_length: usize,
    /// With `recurrent`, the number of steps before each training sequence that only warm up the
    /// hidden state.
    pub burn_in: usize,
    /// With `recurrent`, start replayed sequences from the hidden state that the policy had when it
    /// acted, instead of zeros.
    pub stored_memory: bool,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            buffer_size: 1_000_000,
            batch_size: 256,
            learning_starts: 1000,
            train_freq: 1,
            gradient_steps: 1,
            overlap: false,
            n_steps: 1,
            prioritized: false,
            priority_alpha: 0.6,
            priority_beta: 0.4,
            priority_eps: 0.01,
            data_fraction: 0.0,
            her: false,
            n_sampled_goal: 4,
            unmet_goal_fraction: 0.0,
            augment: false,
            sequence_length: 8,
            burn_in: 4,
            stored_memory: true,
        }
    }
}

/// Writes [`Replay::ONE_FOR_EACH_STEP`] as -1.
mod minus_one {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(count: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_i64(count.cast_signed())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        i64::deserialize(from).map(i64::cast_unsigned)
    }
}

impl Replay {
    /// The `gradient_steps` that settings write as -1.
    pub const ONE_FOR_EACH_STEP: u64 = u64::MAX;

    #[inline]
    pub(crate) fn updates_of_round(&self, n_envs: usize) -> u64 {
        match self.gradient_steps {
            Self::ONE_FOR_EACH_STEP => self.train_freq.saturating_mul(n_envs as u64),
            count => count,
        }
    }

    pub(crate) fn sample_options(&self, plain: SampleOptions, clock: &Clock) -> SampleOptions {
        let beta =
            linear(self.priority_beta, 1.0, clock.time() as f64, clock.schedule_steps as f64);
        let (epsilon, alpha) = (self.priority_eps, self.priority_alpha);
        let Self { n_steps: horizon, sequence_length, burn_in, stored_memory, .. } = *self;
        SampleOptions {
            horizon,
            epsilon,
            alpha,
            beta,
            sequence_length,
            burn_in,
            stored_memory,
            shifts: self.augment,
            data_fraction: self.data_fraction,
            relabeled_fraction: 1.0 - 1.0 / (1.0 + self.n_sampled_goal as f64),
            unmet_goal_fraction: if self.prioritized { 0.0 } else { self.unmet_goal_fraction },
            ..plain
        }
    }

    pub(super) fn unused(&self) -> Unused {
        let keys = ["priority_alpha", "priority_beta", "priority_eps"];
        [
            unused_if(!self.prioritized, &keys, "prioritized is false"),
            unused_if(!self.her, &["n_sampled_goal", "unmet_goal_fraction"], "her is false"),
            unused_if(
                self.her && self.prioritized,
                &["unmet_goal_fraction"],
                "prioritized is true",
            ),
        ]
        .concat()
    }
}
