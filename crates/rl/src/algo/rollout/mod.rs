//! The rollout family, which learns from its latest steps and then drops them.

mod ppo;
mod targets;

pub use ppo::{Ppo, ValueTarget};
