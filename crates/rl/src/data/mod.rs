//! Experience: one store for replay and rollouts, and the batches drawn from it.

mod batch;
mod experience;
mod priorities;
mod store;

pub use batch::Batch;
pub use experience::Experience;
pub(crate) use experience::{Drawing, Scratch};
pub(crate) use store::Store;
