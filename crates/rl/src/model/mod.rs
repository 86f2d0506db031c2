//! Networks, and how their outputs become actions. Nothing here learns.

mod actor_critic;
mod distribution;
mod encoder;
mod network;
mod q_network;
mod soft_actor_critic;

pub use actor_critic::ActorCritic;
pub use distribution::{Distribution, masked};
pub(crate) use encoder::Encoder;
#[cfg(feature = "train")]
pub(crate) use encoder::gather;
use kestrel_env::{Layout, Rng};
use kestrel_nn::Var;
pub use network::{Activation, Network};
pub use q_network::QNetwork;
use serde::{Deserialize, Serialize};
pub use soft_actor_critic::SoftActorCritic;

use crate::state::State;

/// The networks that a policy file holds. A clone shares their weights, which is how the actor
/// follows the learner.
///
/// Only this crate's models implement it, so that any policy file opens without its algorithm.
pub trait Model: State + Send + 'static {
    #[doc(hidden)]
    fn architecture(&self) -> Architecture;

    /// Writes an action for each row of `features`: a sample if there is an `rng`, else the mode.
    #[doc(hidden)]
    fn act(&self, features: Var, mask: &[bool], rng: Option<&mut Rng>, actions: &mut [f32]);

    /// In the agent's units: scaled actions and normalised rewards.
    #[doc(hidden)]
    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection;
}

/// All that is needed to build a [`Model`] for some spaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "model", rename_all = "snake_case")]
pub enum Architecture {
    QNetwork(Network),
    ActorCritic(Network),
    SoftActorCritic(Network),
}

impl Architecture {
    pub(crate) fn network(&self) -> &Network {
        let (Self::QNetwork(network) | Self::ActorCritic(network) | Self::SoftActorCritic(network)) =
            self;
        network
    }

    /// A model whose weights are about to be replaced, unless it cannot act in `layout`.
    pub(crate) fn build(&self, layout: &Layout) -> Option<Box<dyn Model>> {
        let (rng, action) = (&mut Rng::new(0), layout.action());
        Some(match self {
            Self::QNetwork(network) if QNetwork::fits(action) => {
                Box::new(QNetwork::new(network, layout, rng))
            }
            Self::ActorCritic(network) => Box::new(ActorCritic::new(network, layout, 0.0, rng)),
            Self::SoftActorCritic(network) if SoftActorCritic::fits(action) => {
                Box::new(SoftActorCritic::new(network, layout, 1.0, rng))
            }
            _ => return None,
        })
    }
}

/// What the networks make of some observations, in the environment's units. Each field has a row
/// for each observation, and is empty if the algorithm has no such thing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// The value of each action, or minus infinity where it is masked. With continuous actions,
    /// each critic's value of the deterministic action.
    pub q: Vec<f64>,
    /// The discounted return that is expected from here.
    pub value: Vec<f64>,
    /// The probability of each entry of the action mask.
    pub probs: Vec<f64>,
    /// The centre of each continuous action.
    pub mean: Vec<f64>,
    /// The standard deviation of each continuous action, before clipping or squashing.
    pub std: Vec<f64>,
}

fn widened(values: Var) -> Vec<f64> {
    values.values().iter().map(|&x| x.into()).collect()
}
