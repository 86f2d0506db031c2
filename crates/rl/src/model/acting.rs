//! What every model does: act on features, and show what it makes of them.

use kestrel_env::{ObsNormalizer, Rng};
use kestrel_nn::Var;

use super::{Architecture, ExplorationMode, Goals, Inspection};
use crate::state::State;

/// The networks that a policy file holds. A clone shares their weights, which is how the actor
/// follows the learner.
///
/// Only this crate's models implement it, so that any policy file opens without its algorithm.
pub trait Model: State + Send + 'static {
    #[doc(hidden)]
    fn architecture(&self) -> Architecture;

    /// The numbers that it carries from step to step of an episode. They start as zeros.
    #[doc(hidden)]
    fn state_size(&self) -> usize {
        0
    }

    /// Whether they matter to the best action too, and not only to exploring.
    #[doc(hidden)]
    fn remembers(&self) -> bool {
        false
    }

    /// Whether it has a use of its own for epsilon, in place of uniformly random actions.
    #[doc(hidden)]
    fn takes_epsilon(&self) -> bool {
        false
    }

    /// Writes an action for each row.
    #[doc(hidden)]
    fn act(&self, acting: Acting, actions: &mut [f32]);

    /// In the agent's units: scaled actions and normalized rewards.
    #[doc(hidden)]
    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection;

    /// What its critics make of a continuous action in each row, if they take one.
    #[doc(hidden)]
    fn inspect_action(&self, _features: Var, _action: Var) -> Option<Inspection> {
        None
    }

    /// The Lagrange multiplier, if it keeps a cost within a limit.
    #[doc(hidden)]
    fn multiplier(&self) -> Option<f32> {
        None
    }

    /// What its goals are about, if it sets any.
    #[doc(hidden)]
    fn goals(&self) -> Option<&Goals> {
        None
    }
}

/// What a model acts on, with a row for each environment.
pub struct Acting<'t, 'a> {
    pub(crate) features: Var<'t>,
    /// The vector part of the observations, which `normalizer` has only narrowed.
    pub(crate) raw: &'a [f32],
    pub(crate) normalizer: Option<&'a ObsNormalizer>,
    pub(crate) mask: &'a [bool],
    /// With one it explores, and without it takes the best action.
    pub(crate) rng: Option<&'a mut Rng>,
    /// As the step before left it, to be updated.
    pub(crate) state: &'a mut [f32],
    /// Standard normal noise for each continuous action, to explore with. If it is empty, that is drawn anew.
    pub(crate) pink: &'a [f32],
    pub(crate) epsilon: f64,
    pub(crate) exploration_mode: ExplorationMode,
    /// For ln pi of each action that is drawn. Empty unless that is wanted.
    pub(crate) log_probs: &'a mut [f32],
}
