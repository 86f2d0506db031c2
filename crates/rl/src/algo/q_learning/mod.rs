//! The Q-learning family. One learner does the bookkeeping, and each paper gives its target.

mod dqn;
mod exploration;
mod learner;

pub use dqn::Dqn;
pub use exploration::Exploration;
pub use learner::QSettings;
