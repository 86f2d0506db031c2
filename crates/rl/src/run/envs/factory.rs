//! What makes batches of an environment.

use kestrel_env::VecEnv;

use super::cluster::Cluster;
use crate::Result;
use crate::algo::Run;
use crate::data::GoalRule;
use crate::settings::is_atari;

/// What a batch of environments is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// `n_envs` of them.
    Training,
    /// As many as is convenient.
    Evaluation,
    /// One, which renders frames.
    Video,
}

/// Makes batches of one environment.
pub trait Factory: Send {
    /// The name by which it can be made again.
    fn name(&self) -> Option<&str>;

    /// What tells it from other environments: its id or class, and any arguments and wrappers that are known.
    fn label(&self) -> Option<String> {
        None
    }

    /// A batch.
    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>>;

    /// The number of environments in a batch, if that is not free to choose.
    fn count(&mut self, _run: &Run) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Whether it has but one batch, which evaluation then shares with training.
    fn is_shared(&self) -> bool {
        false
    }

    /// Finds out, before a new agent's settings are fitted to it, how many can run side by side.
    fn probe(&mut self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Whether an evaluation interferes with the training episodes under way, or `None` if that is unknown. It
    /// does where a simulator opens only once, or has one world for all its instances.
    fn evaluation_interferes(&self) -> Option<bool> {
        Some(false)
    }

    /// The most steps of an episode, if the environment declares that.
    fn time_limit(&self, _run: &Run) -> Option<u64> {
        None
    }

    /// What it makes of other goals than its own, or why it cannot say.
    fn goal_rule(&mut self, run: &Run) -> Result<Box<dyn GoalRule>>;

    /// Whether it is an Atari game that is given by its id.
    fn is_atari(&self) -> bool {
        self.name().is_some_and(is_atari)
    }

    /// Where training's environments are, if not in this process.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// The settings that would have no effect on it, each with the reason.
    fn unused(&self) -> Vec<(&'static str, &'static str)>;
}
