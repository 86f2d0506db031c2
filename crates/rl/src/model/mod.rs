//! Networks, and how their outputs become actions. Nothing here learns.

mod actor_critic;
mod architecture;
mod critics;
mod deterministic;
mod distribution;
mod encoder;
mod encoder_network;
mod encoder_shape;
mod guided;
mod gumbel;
mod hierarchy;
mod inspection;
mod interface;
mod layer_norm;
mod manner;
mod network;
mod options;
mod picture;
mod pixel_range;
mod q_ensemble;
mod q_head;
mod q_network;
mod search;
mod soft_actor_critic;
mod soft_q;
mod team;
mod vector;

pub use actor_critic::ActorCritic;
pub(crate) use architecture::{Architecture, COLDEST, log_ent_coef};
pub use critics::{Critics, Values};
pub(crate) use deterministic::{Actor, Constraint, Deterministic, DeterministicShape, Sizes};
pub use distribution::{Distribution, masked};
pub(crate) use distribution::{FORBIDDEN, entropy, one_hot};
pub(crate) use encoder::{Encoder, Place, Rows, View, gather, narrow};
pub use encoder_network::EncoderNetwork;
pub use encoder_shape::Recurrent;
pub(crate) use encoder_shape::{CameraShape, EncoderShape};
pub(crate) use guided::Guided;
pub(crate) use hierarchy::{Goals, Hierarchy};
pub use inspection::Inspection;
use inspection::widened;
pub use interface::Interface;
use kestrel_env::{ObsNormalizer, Rng};
use kestrel_nn::{Block, Var};
use layer_norm::LayerNorm;
pub(crate) use manner::{Manner, Noise};
pub use network::{Activation, Network};
pub(crate) use options::OptionNetwork;
pub use picture::ChannelOrder;
pub(crate) use picture::{Crop, Picture};
pub(crate) use q_ensemble::{Accord, QEnsemble, mean_of};
pub(crate) use q_head::{Head, Outputs};
pub use q_network::QNetwork;
pub(crate) use q_network::QShape;
pub use soft_actor_critic::{DiscreteForm, SoftActorCritic};
pub use soft_q::SoftValue;
pub(crate) use soft_q::{SoftQNetwork, most_entropy, soft_policy};
pub(crate) use team::Players;
pub(crate) use vector::{Piece, VectorFeatures};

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

    /// In the agent's units: scaled actions and normalised rewards.
    #[doc(hidden)]
    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection;

    /// What its critics make of a continuous action in each row, if they take one.
    #[doc(hidden)]
    fn inspect_action(&self, _features: Var, _action: Var) -> Option<Inspection> {
        None
    }

    /// The price of cost, if it keeps one within a limit.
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
    pub(crate) epsilon: f64,
    pub(crate) manner: Manner,
    /// For ln pi of each action that is drawn. Empty unless that is wanted.
    pub(crate) log_probs: &'a mut [f32],
}

/// The one of `count` things that a state names. It counts them from 1, so that 0 is none yet.
fn chosen(state: f32, count: usize) -> Option<usize> {
    (state as usize).checked_sub(1).filter(|&index| index < count)
}

/// Moves each of a copy's blocks the share `tau` of the way to its original.
pub(crate) fn move_blocks<'a>(
    copy: impl Iterator<Item = &'a Block>,
    online: impl Iterator<Item = &'a Block>,
    tau: f32,
) {
    copy.zip(online).for_each(|(copy, online)| copy.move_toward(online, tau));
}
