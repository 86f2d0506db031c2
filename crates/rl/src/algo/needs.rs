//! What an algorithm declares to the run around it.

use kestrel_env::ActionLayout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Offline, Replay};
use crate::model::is_one_discrete;

/// All that a built-in algorithm needs beyond [`Actions`] and [`Data`]. By default that is nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// It compares crops of images, and so needs some and cannot be recurrent.
    pub contrasts_images: bool,
    /// It takes a whole team as one row, and nothing else. Any other has a row for each agent.
    pub trains_teams: bool,
    /// Its model's state holds a goal, which replay then notes for each step.
    pub sets_goals: bool,
    /// It learns from no reward.
    pub(crate) ignores_rewards: bool,
    /// How much of each image its encoder looks at, unless that is all of it.
    pub(crate) crop: Option<CropSize>,
    /// The actors that collect its rollouts on stale weights, and note ln mu of each action.
    pub(crate) actors: Option<Actors>,
    /// Its costs get a normalizer.
    pub(crate) normalizes_cost: bool,
    /// The size that its normalized returns must stay within.
    pub(crate) return_bound: Option<f64>,
    /// It explores with pink noise.
    pub(crate) has_pink_noise: bool,
    /// It fits its critics or Q-networks in training mode, so they may have dropout.
    pub(crate) takes_dropout: bool,
    /// It fits all its networks in training mode on batches from replay, so they may have batch norm. The
    /// statistics of a rollout's consecutive steps would give away their futures.
    pub(crate) takes_batch_norm: bool,
    /// The rows that go through its networks for each transition, if more than one.
    pub(crate) rows_per_transition: usize,
    /// Further rows for each transition, whose hidden layers are not kept, and the settings behind them.
    pub(crate) scored_rows: Option<(usize, &'static str)>,
}

impl Needs {
    /// For an algorithm that fits each of its networks in training mode.
    pub(super) fn with_training_mode() -> Self {
        Self { takes_dropout: true, takes_batch_norm: true, ..Self::default() }
    }
}

/// The side of a crop.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CropSize {
    Pixels(usize),
    /// Of the image's side.
    Share(f64),
}

impl CropSize {
    pub(crate) fn of(self, side: usize) -> usize {
        match self {
            Self::Pixels(pixels) => pixels,
            Self::Share(share) => (share * side as f64).round() as usize,
        }
    }
}

/// The actors that collect experience beside the learner.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Actors {
    /// The number of actor threads. Each has its share of the environments and its own copy of the
    /// weights.
    #[schemars(range(min = 1, max = 1024), extend("fixed" = "while running"))]
    pub n_actors: usize,
    /// The number of unrolls, of `n_steps` from one actor each, that may wait for the learner. On
    /// Ray, the number that each worker may be ahead.
    #[schemars(range(min = 1, max = 1024), extend("fixed" = "while running"))]
    pub queue_size: usize,
    /// Make the actors take turns with the learner, on weights this many updates old, so that a run
    /// is reproducible. With auto, they run asynchronously.
    #[schemars(range(max = 10_000), extend("null" = "auto", "fixed" = true))]
    pub policy_lag: Option<usize>,
}

/// The action spaces that an algorithm can learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Actions {
    /// Every space.
    Any,
    /// One discrete action.
    Discrete,
    /// Continuous actions between finite bounds.
    Continuous,
    /// Either of those two.
    DiscreteOrContinuous,
}

impl Actions {
    /// Whether these actions are among them.
    pub(crate) fn fit(self, action: &ActionLayout) -> bool {
        match self {
            Self::Any => true,
            Self::Discrete => is_one_discrete(action),
            Self::Continuous => action.is_continuous(),
            Self::DiscreteOrContinuous => is_one_discrete(action) || action.is_continuous(),
        }
    }
}

impl std::fmt::Display for Actions {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Any => "any",
            Self::Discrete => "Discrete",
            Self::Continuous => "Box with finite bounds (within 1e9)",
            Self::DiscreteOrContinuous => "Discrete or Box with finite bounds (within 1e9)",
        })
    }
}

/// What an algorithm learns from.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Data<'a> {
    /// A buffer of past transitions.
    Replay(&'a Replay),
    /// A log, and no steps of its own. Each of its steps is one update.
    Offline(&'a Offline),
    /// The latest steps, which are dropped after their updates. [`Data::whole_rollout`] and
    /// [`Data::minibatches`] make one.
    #[non_exhaustive]
    Rollout {
        /// The steps of each environment.
        n_steps: usize,
        /// The most transitions in a minibatch.
        batch_size: usize,
        /// The passes over the rollout.
        n_epochs: usize,
        /// With a memory, the most steps of an episode that stay together in a minibatch.
        sequence_length: usize,
    },
}

impl Data<'_> {
    /// One update for each rollout, on [`crate::extend::Experience::all`] of it.
    pub fn whole_rollout(n_steps: usize) -> Self {
        Self::minibatches(n_steps, usize::MAX, 1)
    }

    /// An update for each [`crate::extend::Experience::minibatch`] of each of `n_epochs` passes over a rollout.
    /// With a memory, up to 16 steps of an episode stay together.
    pub fn minibatches(n_steps: usize, batch_size: usize, n_epochs: usize) -> Self {
        Self::Rollout { n_steps, batch_size, n_epochs, sequence_length: 16 }
    }

    pub(crate) fn sequence_length_and_batch_size(self) -> (usize, usize) {
        match self {
            Self::Replay(replay) => (replay.sequence_length, replay.batch_size),
            Self::Offline(offline) => (offline.sequence_length, offline.batch_size),
            Self::Rollout { sequence_length, batch_size, .. } => (sequence_length, batch_size),
        }
    }

    #[inline]
    pub(crate) fn is_offline(self) -> bool {
        matches!(self, Self::Offline(_))
    }

    /// Whether it relabels goals.
    #[inline]
    pub(crate) fn has_hindsight(self) -> bool {
        matches!(self, Self::Replay(Replay { her: true, .. }))
    }
}
