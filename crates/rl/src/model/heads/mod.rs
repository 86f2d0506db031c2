//! The parts that policies are made of: actors, critics, and the outputs of Q-networks.

mod actor;
mod critics;
mod embeddings;
mod inputs;
mod q_head;

pub(crate) use actor::Actor;
pub use critics::{Critics, Values};
pub(crate) use embeddings::{EMBEDDING_SCALE, Embeddings};
pub(crate) use inputs::{End, Inputs};
pub(crate) use q_head::{Head, Outputs};
pub(super) use q_head::{cosines, fractions};
