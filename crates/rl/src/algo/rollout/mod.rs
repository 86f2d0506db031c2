//! The rollout family, which learns from its latest steps and then drops them.

mod a2c;
mod impala;
mod learner;
mod mappo;
mod option_critic;
mod ppo;
mod targets;
mod vpg;

pub use a2c::A2c;
pub use impala::Impala;
pub use learner::PolicyGradient;
pub use mappo::Mappo;
pub use option_critic::OptionCritic;
pub use ppo::Ppo;
pub use targets::ValueTarget;
pub use vpg::Vpg;
