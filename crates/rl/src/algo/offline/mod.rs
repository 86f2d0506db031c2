//! Stochastic policies that learn from a log alone. TD3+BC is beside TD3.

mod bc;
mod iql;

pub use bc::Bc;
pub use iql::Iql;
