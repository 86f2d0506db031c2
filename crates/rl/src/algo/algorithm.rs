//! The trait that every algorithm implements.

use kestrel_env::{ActionLayout, Layout, Rng, Step};
use kestrel_nn::{NonFinite, Tape};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Actions, Clock, Data, Log, Needs};
use crate::data::Experience;
use crate::model::{Architecture, ExplorationMode, Interface, Model};
use crate::state::State;

/// An algorithm, implemented by its config.
///
/// The config is a flat set of settings: it includes a [`crate::config::Run`] and any other shared part with
/// `#[serde(flatten)]`. Doc comments and `schemars` ranges become its help and its checks, and a
/// setting marked `#[schemars(extend("fixed" = true))]` cannot change during a run. With
/// `"by the weights"` in place of `true` it also holds for an agent that starts from the run's weights,
/// and with `"while running"` it can change when a checkpoint is loaded. `false` is the same as no mark,
/// and any other value is refused.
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

    /// What learning needs beside the model: optimizers, target copies and the like.
    type Learner: State + Send;

    /// What it learns from, and so when updates are due.
    fn data(&self) -> Data<'_>;

    /// What else it needs of the run.
    #[doc(hidden)]
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// The model that it would build, so that its size is known first, or what keeps that from fitting
    /// these spaces. Without one, the size is estimated from the config's `Network`.
    #[doc(hidden)]
    fn architecture(&self, _layout: &Layout) -> Result<Option<Architecture>, String> {
        Ok(None)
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
    fn exploration_mode(&self, _clock: &Clock) -> ExplorationMode {
        ExplorationMode::Sampling
    }

    /// Sees each step as it is stored, with the rewards to learn from before they are normalized.
    #[doc(hidden)]
    fn observe(_learner: &mut Self::Learner, _step: &Step, _rewards: &[f64], _first_env: usize) {}

    /// Whether a learner that was read from a file holds what the first update of a rollout of `count`
    /// steps leaves for the later ones. If not, the file is refused as damaged.
    fn has_begun(_learner: &Self::Learner, _count: usize) -> bool {
        true
    }

    /// Responds to weights that were set from outside, as by making target networks equal to them.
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
