//! Experience: one store for replay and rollouts, and the batches drawn from it.

mod batch;
mod bonus;
mod experience;
mod frames;
mod minibatches;
mod pool;
mod priorities;
mod segments;
mod sequences;
mod store;

pub use batch::Batch;
pub(crate) use bonus::Bonus;
pub use experience::Experience;
pub(crate) use experience::{Drawing, Scratch};
use minibatches::Order;
pub(crate) use segments::Segments;
pub(crate) use store::{Extras, Store};

#[cfg(test)]
mod tests;
