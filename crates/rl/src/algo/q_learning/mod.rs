//! The Q-learning family. One learner does the bookkeeping, and each paper gives its loss.

mod averaged_dqn;
mod bootstrapped_dqn;
mod c51;
mod double_dqn;
mod dqn;
mod dueling_dqn;
mod exploration;
mod iqn;
mod learner;
mod max_sqn;
mod n_step_dqn;
mod pqn;
mod prioritized_dqn;
mod qr_dqn;
mod rainbow;
mod sample;
mod settings;
mod soft_q;

pub use averaged_dqn::AveragedDqn;
pub use bootstrapped_dqn::BootstrappedDqn;
pub use c51::C51;
pub use double_dqn::DoubleDqn;
pub use dqn::Dqn;
pub use dueling_dqn::DuelingDqn;
pub use exploration::Exploration;
pub use iqn::Iqn;
use learner::{Networks, Parts, QRule};
pub use max_sqn::MaxSqn;
pub use n_step_dqn::NStepDqn;
pub use pqn::Pqn;
pub use prioritized_dqn::PrioritizedDqn;
pub use qr_dqn::{QrDqn, QuantileLoss};
pub use rainbow::Rainbow;
use sample::{Loss, Sample};
pub use settings::{QSettings, TdLoss};
pub use soft_q::SoftQ;
