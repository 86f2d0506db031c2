//! The algorithms: a file for each paper, in a folder for each family.
//!
//! An algorithm says what its networks are and how to take one gradient step. It never steps an
//! environment, writes a file or reads a clock.

mod actor_critic;
mod curiosity;
mod encoding;
mod log;
mod optimization;
mod q_learning;
mod registry;
mod replay;
mod rollout;
mod run_settings;
mod temperature;
mod variant;

pub use actor_critic::{
    ActionNoise, Curl, Ddpg, GoalReward, Grac, GracVariant, Hiro, Maddpg, NoiseKind, OffPolicy,
    PdDdpg, Sac, Td3,
};
pub use curiosity::Curiosity;
pub(crate) use curiosity::Icm;
pub use encoding::{Cnn, Encoding, ImageScale};
use kestrel_env::{ActionLayout, Layout, Rng, Step};
use kestrel_nn::{NonFinite, Tape};
pub use log::Log;
pub use optimization::{LrSchedule, Optimization, OptimizerKind};
pub use q_learning::{
    AveragedDqn, BootstrappedDqn, C51, DoubleDqn, Dqn, DuelingDqn, Exploration, Iqn, MaxSqn,
    NStepDqn, PrioritizedDqn, QSettings, QrDqn, QuantileLoss, Rainbow, SoftQ, TdLoss,
};
pub(crate) use registry::Trainer;
pub use registry::{Entry, REGISTRY};
pub use replay::Replay;
pub use rollout::{A2c, Actors, Impala, OptionCritic, PolicyGradient, Ppo, ValueTarget, Vpg};
pub use run_settings::{Device, RewardTransform, Run};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use temperature::Temperature;

use crate::data::Experience;
use crate::model::{Interface, Manner, Model, QNetwork};
use crate::state::State;

/// An algorithm, implemented by its config.
///
/// The config is a flat set of settings: it includes a [`Run`] and any other shared part with
/// `#[serde(flatten)]`. Doc comments and `schemars` ranges become its help and its checks, and a
/// setting marked `#[schemars(extend("fixed" = true))]` cannot change during a run. With
/// `"by the weights"` in place of `true` it also holds for an agent that starts from the run's weights,
/// and with `"while running"` it can change when a checkpoint is loaded.
pub trait Algorithm: Default + Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// Its name in commands and files.
    const NAME: &'static str;
    /// What it is, in a line.
    const ABOUT: &'static str;
    /// The action spaces that it can learn.
    const ACTIONS: Actions;
    /// TOML with a table of settings for each preset. Later texts win, key by key.
    const PRESETS: &'static [&'static str] = &[];
    /// Whether every step must have a cost, which [`crate::extend::Batch::cost`] then gives.
    const NEEDS_COST: bool = false;
    /// Whether it compares crops of images, and so needs some and has no form with memory.
    #[doc(hidden)]
    const CONTRASTS_IMAGES: bool = false;
    /// Whether it takes a team of agents, and nothing else.
    #[doc(hidden)]
    const TRAINS_TEAMS: bool = false;
    /// Whether its model's state holds a goal, which replay then notes for each step.
    #[doc(hidden)]
    const SETS_GOALS: bool = false;

    /// What learning needs beside the model: optimisers, target copies and the like.
    type Learner: State + Send;

    /// What it learns from, and so when updates are due.
    fn data(&self) -> Data<'_>;

    /// The actors that collect its rollouts on stale weights, and note ln mu of each action.
    #[doc(hidden)]
    fn actors(&self) -> Option<&Actors> {
        None
    }

    /// How much of an image's side its encoder looks at.
    #[doc(hidden)]
    fn crop(&self, side: usize) -> usize {
        side
    }

    /// A new model, and a learner that holds a clone of it.
    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Self::Learner);

    /// Takes one gradient step.
    fn update(&self, learner: &mut Self::Learner, update: Update) -> Result<(), NonFinite>;

    /// The share of training actions that are uniformly random, once warm-up is over.
    fn epsilon(&self, _clock: &Clock) -> Option<f64> {
        None
    }

    /// How its model explores, beside epsilon.
    #[doc(hidden)]
    fn manner(&self, _clock: &Clock) -> Manner {
        Manner::Sampling
    }

    /// Sees each step as it is stored, with the rewards to learn from before they are normalised.
    #[doc(hidden)]
    fn observe(_learner: &mut Self::Learner, _step: &Step, _rewards: &[f64], _first_env: usize) {}

    /// Whether a learner that was read from a file holds what the first update of a rollout of `count`
    /// steps leaves for the later ones. If not, the file is refused as damaged.
    fn has_begun(_learner: &Self::Learner, _count: usize) -> bool {
        true
    }

    /// Follows weights that were set from outside, as by making target copies equal to them.
    fn weights_replaced(_learner: &mut Self::Learner) {}

    /// The settings that would have no effect beside the others, or with these actions, each with
    /// the reason. One that is not at its default is refused.
    fn unused(&self, _action: &ActionLayout) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// Refuses settings that contradict each other or these actions, with the cause and the remedy.
    fn check(&self, _action: &ActionLayout) -> Result<(), String> {
        Ok(())
    }

    /// The same for the observation.
    #[doc(hidden)]
    fn check_observation(&self, _layout: &Layout) -> Result<(), String> {
        Ok(())
    }
}

/// Keys that would have no effect, each with the reason.
pub(crate) type Unused = Vec<(&'static str, &'static str)>;

pub(crate) fn unused_if(condition: bool, keys: &[&'static str], reason: &'static str) -> Unused {
    keys.iter().filter(|_| condition).map(|&key| (key, reason)).collect()
}

/// The files of `presets/` with these names.
macro_rules! presets {
    ($($name:literal),*) => {
        &[$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/presets/", $name, ".toml"))),*]
    };
}
use presets;

/// The action spaces that an algorithm can learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Actions {
    /// Every space.
    Any,
    /// One choice among a few.
    Discrete,
    /// Quantities between finite bounds.
    Continuous,
    /// Either of those two.
    DiscreteOrContinuous,
}

impl Actions {
    /// Whether these actions are among them.
    pub(crate) fn fit(self, action: &ActionLayout) -> bool {
        match self {
            Self::Any => true,
            Self::Discrete => QNetwork::fits(action),
            Self::Continuous => action.is_continuous(),
            Self::DiscreteOrContinuous => QNetwork::fits(action) || action.is_continuous(),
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
    /// One update for each rollout, on [`Experience::all`] of it.
    pub fn whole_rollout(n_steps: usize) -> Self {
        Self::minibatches(n_steps, usize::MAX, 1)
    }

    /// An update for each [`Experience::minibatch`] of each of `n_epochs` passes over a rollout.
    /// With a memory, up to 16 steps of an episode stay together.
    pub fn minibatches(n_steps: usize, batch_size: usize, n_epochs: usize) -> Self {
        Self::Rollout { n_steps, batch_size, n_epochs, sequence_length: 16 }
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clock {
    /// Environment steps, summed over environments.
    pub steps: u64,
    /// The steps that would have led to the updates which the caller ran with no new experience.
    pub offline_steps: u64,
    /// Gradient steps.
    pub updates: u64,
    /// The environment steps over which schedules run.
    pub schedule_steps: u64,
    /// The times between which learning rates fall, once a run has gone on past its first plan.
    #[serde(default)]
    pub(crate) restart: Option<[u64; 2]>,
}

impl Clock {
    /// The steps, and those that offline updates stand for.
    pub fn time(&self) -> u64 {
        self.steps + self.offline_steps
    }

    /// The times between which learning rates fall.
    pub(crate) fn fall(&self) -> [u64; 2] {
        self.restart.unwrap_or([0, self.schedule_steps])
    }

    /// Follows a plan for schedules of `length`. If that is only the run's own length, a longer one gets
    /// rates that start afresh, since they may have fallen all the way.
    pub(crate) fn plan(&mut self, length: u64, is_given: bool) {
        let (before, [from, _]) =
            (std::mem::replace(&mut self.schedule_steps, length), self.fall());
        if length != before {
            let from = if length > before || self.steps == 0 { self.time() } else { from };
            self.restart =
                (!is_given && self.time() > 0).then_some([from, length + self.offline_steps]);
        }
    }

    /// Starts the rates afresh if they have fallen all the way, and a run of `steps` goes on. They then fall
    /// until its end, or if that has passed, for as long again. They are read at the start of a `rollout`, and
    /// the last step of `n_envs` environments may pass the end.
    pub(crate) fn keep_learning(&mut self, steps: u64, rollout: u64, n_envs: u64) {
        let (time, end) =
            (self.time().saturating_sub(rollout), steps.saturating_add(self.offline_steps));
        let slack = if rollout > 0 { 0 } else { n_envs };
        if time >= self.fall()[1].saturating_add(slack) {
            self.restart = Some([time, if end > time { end } else { 2 * time }]);
        }
    }
}

/// All that one gradient step works with.
#[non_exhaustive]
pub struct Update<'a> {
    /// What to learn from.
    pub experience: Experience<'a>,
    /// Clear it before use.
    pub tape: &'a mut Tape,
    /// For batches and noise.
    pub rng: &'a mut Rng,
    /// Where metrics go.
    pub log: &'a mut Log,
    /// The time, for schedules.
    pub clock: Clock,
    /// How many updates the rollout has had already.
    pub index: usize,
}
