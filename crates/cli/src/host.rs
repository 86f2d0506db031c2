//! What the binary and the Python package each give the command: environments, Minari, Ray and tuning.

use std::path::Path;
use std::time::Duration;

use kestrel_rl::host::Recording;
use kestrel_rl::{Columns, Dataset, Envs, Error, Result};

/// What differs between the programs that run the command.
pub trait Host {
    /// The environments of a name that is not built in.
    fn envs(&self, name: &str) -> Result<Envs>;

    /// The same `envs`, stepped by workers on the Ray cluster at `address`.
    fn on_ray(&self, envs: Envs, address: &str) -> Result<Envs>;

    /// That cluster, for up to `limit` runs at a time.
    fn runners(&self, address: &str, limit: Option<usize>) -> Result<Box<dyn Runners>>;

    /// The Minari data set of this `id`.
    fn read_minari(&self, id: &str, columns: &Columns) -> Result<Dataset>;

    /// Makes a new one of a `recording` in an environment of this name, or without one only checks that it could.
    fn write_minari(
        &self,
        id: &str,
        recording: Option<&Recording>,
        env: Option<&str>,
    ) -> Result<()>;

    /// What starts this program again.
    fn command(&self) -> std::process::Command;

    /// Runs the search that a `request` in JSON describes, and returns what is to be printed.
    fn tune(&self, request: &str, dir: &Path) -> Result<String>;

    /// An error in full.
    fn describe(&self, error: &Error) -> String {
        error.to_string()
    }
}

/// Somewhere to run `kestrel resume`. Runs are named by numbers.
pub trait Runners {
    /// How many run at a time.
    fn capacity(&self) -> usize;

    /// Resumes the run in `dir` with `flags`, and does not wait.
    fn start(&mut self, run: usize, dir: &Path, flags: &[String]) -> Result<()>;

    /// Asks every run for a checkpoint and an end.
    fn stop(&mut self) -> Result<()>;

    /// What has become of any runs. It waits up to `timeout` for something.
    fn poll(&mut self, timeout: Duration) -> Result<Vec<(usize, RunEvent)>>;
}

/// What a run has done.
pub enum RunEvent {
    /// A line that it has printed.
    Line(String),
    /// Its exit status if it has one, and how it ended in words.
    End(Option<i32>, String),
}
