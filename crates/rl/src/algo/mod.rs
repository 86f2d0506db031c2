//! The algorithms: a file for each paper, in a folder for each family.
//!
//! An algorithm says what its networks are and how to take one gradient step. It never steps an
//! environment, writes a file or reads a clock.

mod actor_critic;
mod algorithm;
mod atoms;
mod clock;
mod curiosity;
mod encoding;
mod log;
mod macros;
mod needs;
mod offline;
mod offline_settings;
mod optimization;
mod q_learning;
mod registry;
mod replay;
mod rollout;
mod run_settings;
mod team_settings;
mod temperature;
mod trainer;
mod unused;

pub use actor_critic::{
    ActionNoise, CrossQ, Curl, Ddpg, GoalReward, Grac, GracVariant, Hiro, Maddpg, NoiseKind,
    OffPolicy, PdDdpg, Sac, Sale, SampleNoise, SoftActor, Td3, Td3Bc, Tqc, Xqc,
};
pub use algorithm::{Algorithm, Update};
pub use clock::Clock;
pub(crate) use clock::Planned;
pub use curiosity::Curiosity;
pub(crate) use curiosity::Icm;
pub(crate) use encoding::TEAM_STATE;
pub use encoding::{Cnn, Encoding, ImageScale};
pub use log::Log;
use macros::{extends, presets, variant};
pub use needs::{Actions, Actors, Data};
pub(crate) use needs::{CropSize, Needs};
pub use offline::{Bc, Iql};
pub(crate) use offline_settings::OFFLINE_ALGORITHMS;
pub use offline_settings::Offline;
pub use optimization::{LrSchedule, Optimization, OptimizerKind};
pub use q_learning::{
    AveragedDqn, BootstrappedDqn, C51, DoubleDqn, Dqn, DuelingDqn, Exploration, Iqn, MaxSqn,
    NStepDqn, Pqn, PrioritizedDqn, QSettings, QrDqn, QuantileLoss, Rainbow, SoftQ, TdLoss,
};
pub use registry::{Entry, REGISTRY};
pub use replay::Replay;
pub use rollout::{A2c, Impala, Mappo, OptionCritic, PolicyGradient, Ppo, ValueTarget, Vpg};
pub use run_settings::{Device, Precision, RewardTransform, Run};
pub use team_settings::Teams;
pub use temperature::Temperature;
pub(crate) use trainer::Trainer;
pub(crate) use unused::{Unused, unused_if};
