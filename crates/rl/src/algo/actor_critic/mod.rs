//! Off-policy actor-critics.

mod critic;
mod curl;
mod ddpg;
mod deterministic;
mod grac;
mod hiro;
mod maddpg;
mod noise;
mod pd_ddpg;
mod sac;
mod settings;
mod td3;

pub use curl::Curl;
pub use ddpg::Ddpg;
pub use grac::{Grac, GracVariant};
pub use hiro::{GoalReward, Hiro};
pub use maddpg::Maddpg;
pub use noise::{ActionNoise, NoiseKind};
pub use pd_ddpg::PdDdpg;
pub use sac::Sac;
pub use settings::OffPolicy;
pub use td3::Td3;
