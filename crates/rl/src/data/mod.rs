//! Experience: one store for replay and rollouts, and the batches that are sampled from it.
//!
//! `sampler.rs` lists the stages that a batch goes through.

mod batch;
mod experience;
mod frames;
mod future_goals;
mod hindsight;
mod intrinsic;
mod log_rows;
mod minibatches;
mod options;
mod pool;
mod priorities;
mod relabel;
mod reward_check;
mod sampler;
mod scratch;
mod segments;
mod sequences;
mod stages;
mod store;

pub use batch::Batch;
pub use experience::Experience;
pub(crate) use experience::IntrinsicReward;
pub use hindsight::GoalRule;
pub(crate) use hindsight::Hindsight;
pub(crate) use options::{Imitation, SampleOptions};
pub(crate) use scratch::Scratch;
pub(crate) use segments::Segments;
pub(crate) use store::{Extras, Store};

#[cfg(test)]
mod tests;
