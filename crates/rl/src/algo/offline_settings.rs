//! The settings of learning from a log alone, and what is measured on the part of it that is held out.

use kestrel_env::ActionLayout;
use kestrel_nn::Var;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Log, LrSchedule, Optimization, Run};
use crate::data::SampleOptions;
use crate::model::{Activation, Network};

/// What is advised in place of an algorithm that is unsafe on a log alone.
pub(crate) const OFFLINE_ALGORITHMS: &str = "iql, td3-bc or bc";

/// The settings of every algorithm that learns from a log alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Offline {
    /// The number of transitions in each gradient step.
    #[schemars(range(min = 1))]
    pub batch_size: usize,
    /// The fraction of the log that is held out for validation, in whole episodes if there are
    /// enough. A log of under 200 steps has no validation set.
    #[schemars(range(min = 0, max = 0.5), extend("fixed" = true))]
    pub holdout_fraction: f64,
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
    /// The actor's, and those of any critics.
    #[serde(flatten)]
    pub network: Network,
    /// How they are stepped.
    #[serde(flatten)]
    pub optimization: Optimization,
}

impl Default for Offline {
    fn default() -> Self {
        let (learning_rate, lr_schedule) = (1e-3, LrSchedule::Cosine);
        Self {
            batch_size: 256,
            holdout_fraction: 0.05,
            augment: false,
            sequence_length: 16,
            burn_in: 16,
            network: Network::new(&[128, 128], Activation::Relu),
            optimization: Optimization { learning_rate, lr_schedule, ..Optimization::default() },
        }
    }
}

impl Offline {
    /// The metric for the loss of imitation on held-out steps.
    pub(crate) const HOLDOUT_LOSS: &str = "holdout/loss";

    /// The defaults of a run of so many `updates`.
    pub(super) fn run(updates: u64) -> Run {
        Run { steps: updates, ..Run::default() }
    }

    /// A log holds no memories, so each sequence starts from zeros.
    pub(crate) fn sample_options(&self, plain: SampleOptions) -> SampleOptions {
        let Self { sequence_length, burn_in, .. } = *self;
        SampleOptions {
            sequence_length,
            burn_in,
            stored_memory: false,
            shifts: self.augment,
            ..plain
        }
    }
}

/// Logs the `loss` of imitation on held-out steps, and how close the `chosen` actions are to the `logged` ones.
pub(super) fn describe_held_out(
    loss: Var,
    [chosen, logged]: [&[f32]; 2],
    layout: &ActionLayout,
    log: &mut Log,
) {
    let (size, discrete) = (layout.size(), layout.size() - layout.quantities());
    let (mut agreed, mut squares) = (0.0, 0.0);
    for (chosen, logged) in chosen.chunks(size).zip(logged.chunks(size)) {
        agreed += f64::from(chosen[..discrete] == logged[..discrete]);
        let errors = chosen.iter().zip(logged).skip(discrete).map(|(a, b)| (a - b).powi(2));
        squares += f64::from(errors.sum::<f32>());
    }
    let rows = (logged.len() / size) as f64;
    log.add(Offline::HOLDOUT_LOSS, loss.item());
    if discrete > 0 {
        log.add("holdout/accuracy", agreed / rows);
    }
    if discrete < size {
        log.add("holdout/action_error", (squares / rows / (size - discrete) as f64).sqrt());
    }
}
