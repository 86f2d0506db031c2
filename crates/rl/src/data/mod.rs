//! Experience: one store for replay and rollouts, and the batches drawn from it.

mod batch;
mod store;

pub(crate) use batch::Scratch;
pub use batch::{Batch, Experience};
pub(crate) use store::Store;
