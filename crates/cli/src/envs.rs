//! The environments that a flag or a file names.

use kestrel_rl::host::builtin;
use kestrel_rl::{Agent, Envs, Error, Result, Settings};

use crate::host::Host;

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
        (None, None) => Err(Error::Invalid(
            "its environment had no name; give one with --env. A name lacks any arguments and \
             wrappers that it was made with, so if it had those, pass it again in Python"
                .into(),
        )),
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
