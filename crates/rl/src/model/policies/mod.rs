//! Whole models, each of which implements [`super::Model`].

mod actor_critic;
mod build;
mod deterministic;
mod grac;
mod hierarchy;
mod offline;
mod options;
mod q_ensemble;
mod q_network;
mod search;
mod soft_actor_critic;
mod soft_q;
mod team;

pub use actor_critic::ActorCritic;
pub(crate) use deterministic::{Constraint, Deterministic};
pub(crate) use grac::GracNetworks;
pub(crate) use hierarchy::Hierarchy;
pub(crate) use offline::OfflineActor;
pub(crate) use options::OptionNetwork;
pub(crate) use q_ensemble::QEnsemble;
pub use q_network::QNetwork;
pub use soft_actor_critic::SoftActorCritic;
pub(crate) use soft_actor_critic::SoftShape;
pub(crate) use soft_q::SoftQNetwork;
pub(crate) use team::TeamNetworks;
