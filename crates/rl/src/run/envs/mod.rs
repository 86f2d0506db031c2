//! Making environments, and fitting the settings to them.

mod batches;
mod cluster;
mod errors;
mod factory;
mod fit_settings;
mod in_process;
mod names;
mod provider;
mod spec;

pub use batches::max_processes;
pub(crate) use batches::{actor_share, seeds};
pub use cluster::{Cluster, WorkerEvent, Workers};
pub(crate) use errors::{check_spaces, env_error, error_at_step};
pub use factory::{Factory, Purpose};
pub(crate) use fit_settings::fit_settings;
pub use in_process::{builtin, nearest_builtin};
pub(crate) use names::{check_same_variant, is_same_env};
pub(crate) use provider::EnvProvider;
pub(crate) use spec::EnvSpec;
pub use spec::Envs;
