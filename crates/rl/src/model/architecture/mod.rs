//! Models as data: what a policy file says of its networks, and the layers and sizes that follow.

mod actor_critic;
mod goals;
mod models;
mod network;
mod q_network;

pub use actor_critic::DiscreteForm;
pub(crate) use actor_critic::{ActorCriticShape, DeterministicShape, EmbeddingShape};
pub(super) use actor_critic::{Widths, team_widths};
pub(crate) use goals::Goals;
pub(crate) use models::{Aggregation, Architecture};
pub(crate) use network::BatchNorm;
pub(super) use network::StackShape;
pub use network::{Activation, Network, Norm};
pub(crate) use q_network::{QShape, is_one_discrete};
