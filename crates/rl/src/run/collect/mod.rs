//! Where steps come from: environments in this thread, actors on others, a cluster, the caller, or a log.

mod actor;
mod actor_pool;
mod caller;
mod cluster;
mod collector;
mod episode_order;
mod episode_stats;
mod holdout;
mod local;
mod logged;
mod state;
mod transition;

pub use actor_pool::ACTOR_THREAD;
pub use cluster::Worker;
pub(crate) use collector::{Collector, StepOptions};
pub(crate) use logged::add_logged;
pub(crate) use state::CollectorState;
pub use transition::Transition;
