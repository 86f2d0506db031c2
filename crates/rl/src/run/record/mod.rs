//! What a run leaves behind: metrics, TensorBoard's events, checkpoints and the run directory.

mod append_file;
mod checkpoint;
mod config_file;
pub(crate) mod file_names;
mod lock;
mod metric_files;
mod metric_table;
mod metrics;
mod recorder;
mod run_dir;
mod tensorboard;

pub(crate) use checkpoint::Parts;
pub(crate) use config_file::{Config, NO_PRESET};
pub use file_names::holds_run;
pub use lock::{Lock, lock};
pub use metric_table::Row;
pub(crate) use recorder::Recorder;
