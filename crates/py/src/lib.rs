//! `kestrel_rl._native`: translates between the Python package and the Rust crates.
//!
//! A batch of Python environments is a generator of records, and Rust copies each before it asks for the next, so
//! environments may reuse their buffers. `learn` releases the interpreter, except while the work between two steps
//! of a Python environment is too short to pay for taking it back.

mod agent;
mod arrays;
mod batch;
mod channel;
mod closing;
mod cluster;
mod command;
mod data;
mod envs;
mod errors;
mod exit;
mod fork;
mod goals;
mod learning;
mod masks;
mod parameters;
mod policy;
mod ray_runs;
mod registry;
mod report;
mod scores;
mod sequences;
mod settings;
mod shared;
mod state;
mod team;
mod trace;
mod transitions;
mod values;
mod video;
mod workers;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::agent::{Agent, Checkpoint};
    #[pymodule_export]
    use crate::channel::Channel;
    #[pymodule_export]
    use crate::cluster::Worker;
    #[pymodule_export]
    use crate::command::{is_interrupted, main};
    #[pymodule_export]
    use crate::data::{Dataset, check_recording_path};
    #[pymodule_export]
    use crate::envs::Growth;
    #[pymodule_export]
    use crate::exit::{after_fork, stop_threads};
    #[pymodule_export]
    use crate::parameters::pack_weights;
    #[pymodule_export]
    use crate::policy::{Policy, evaluate_rule};
    #[pymodule_export]
    use crate::registry::{
        algorithm_name, imports_module, is_atari, is_builtin, nearest_builtin, parse_count,
        preset_of_format_1, registry, write_config,
    };
    #[pymodule_export]
    use crate::report::{Report, holds_run};
    #[pymodule_export]
    use crate::shared::is_actor_thread;
    #[pymodule_export]
    use crate::trace::trace;
    #[pymodule_export]
    use crate::workers::{Share, end_with_parent};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
