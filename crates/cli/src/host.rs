//! What the binary and the Python package each give the command: environments, Minari, Ray and tuning.

use std::path::Path;
use std::time::Duration;

use kestrel_rl::host::{Recording, builtin};
use kestrel_rl::{Agent, Columns, Dataset, Envs, Error, Result, Settings};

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

/// The environments of any name.
pub(crate) fn envs(name: &str, host: &dyn Host) -> Result<Envs> {
    if builtin(name).is_some() { Ok(name.into()) } else { host.envs(name) }
}

/// Whether making this environment imports a module, which a stored name is never trusted to do.
pub fn imports_module(name: &str) -> bool {
    name.strip_prefix("gym:").unwrap_or(name).contains(':')
}

/// The environments that the user `named`, or else those that a file has `stored`.
pub(crate) fn envs_of_file(
    named: Option<&str>,
    stored: Option<&str>,
    host: &dyn Host,
) -> Result<Envs> {
    match (named, stored) {
        (Some(name), _) => envs(name, host),
        (None, Some(name)) if !imports_module(name) => envs(name, host),
        (None, Some(name)) => Err(Error::Invalid(format!(
            "its environment {name:?} imports a module; if you trust that, name it with --env"
        ))),
        (None, None) => {
            Err(Error::Invalid("its environment had no name; give one with --env".into()))
        }
    }
}

pub(crate) fn eval_env(settings: &Settings) -> Option<&str> {
    settings.get("eval_env")?.as_str()
}

/// The setting `eval_env` of an `agent`, if that is a name which imports no module.
pub fn stored_eval_env(agent: &Agent) -> Option<&str> {
    eval_env(agent.settings()).filter(|name| !imports_module(name) && !name.starts_with('<'))
}

/// Gives an `agent` the environment of its setting `eval_env`, which the user may have `typed`.
pub(crate) fn open_eval_env(agent: &mut Agent, typed: Option<&str>, host: &dyn Host) -> Result<()> {
    let name = typed.filter(|_| eval_env(agent.settings()).is_some()).or(stored_eval_env(agent));
    if let Some(envs) = name.map(|name| envs(name, host)).transpose()? {
        agent.evaluate_on(envs)?;
    }
    agent.open_eval_env()
}
