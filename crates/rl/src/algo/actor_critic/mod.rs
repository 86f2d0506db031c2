//! Off-policy actor-critics.

mod critic;
mod crossq;
mod curl;
mod ddpg;
mod deterministic;
mod grac;
mod hiro;
mod maddpg;
mod noise;
mod pd_ddpg;
mod sac;
mod sale;
mod settings;
mod soft;
mod td3;
mod td3_bc;
mod tqc;
mod xqc;

pub use crossq::CrossQ;
pub use curl::Curl;
pub use ddpg::Ddpg;
pub use grac::{Grac, GracVariant};
pub use hiro::{GoalReward, Hiro};
pub use maddpg::Maddpg;
pub use noise::{ActionNoise, NoiseKind, SampleNoise};
pub use pd_ddpg::PdDdpg;
pub use sac::Sac;
pub use sale::Sale;
pub use settings::OffPolicy;
pub use soft::SoftActor;
pub use td3::Td3;
pub use td3_bc::Td3Bc;
pub use tqc::Tqc;
pub use xqc::Xqc;
