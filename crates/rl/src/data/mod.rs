//! Experience: one store for replay and rollouts, and the batches drawn from it.

mod batch;
mod experience;
mod frames;
mod pool;
mod priorities;
mod segments;
mod sequences;
mod store;

pub use batch::Batch;
pub use experience::Experience;
pub(crate) use experience::{Bonus, Drawing, Scratch};
pub(crate) use segments::Segments;
pub(crate) use store::{Extras, Store};

#[cfg(test)]
mod tests;
