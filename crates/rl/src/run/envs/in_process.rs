//! Factories of environments that are written in Rust: the built-in tasks, and the user's simulators.

use kestrel_env::tasks::{self, Task};
use kestrel_env::{Env, SerialEnvs, VecEnv};

use super::factory::{Factory, Purpose};
use crate::algo::Run;
use crate::run::resources::machine::Growth;
use crate::settings::{nearest, same_name};
use crate::{Result, error::invalid};

/// The built-in task of this name, in any case.
pub fn builtin(name: &str) -> Option<&'static Task> {
    tasks::ALL.iter().find(|task| same_name(task.name, name))
}

/// Advice on a name that is no built-in task's.
pub fn nearest_builtin(name: &str) -> String {
    nearest(name, tasks::ALL.iter().map(|task| task.name))
}

fn serial(
    purpose: Purpose,
    run: &Run,
    mut make: impl FnMut() -> Box<dyn Env>,
) -> Result<Box<dyn VecEnv>> {
    let count = if purpose == Purpose::Training { run.n_envs } else { 1 };
    let mut growth = Growth::default();
    let envs = (1..=count).map(|made| {
        let env = make();
        growth.check(made, count).map(|()| env)
    });
    Ok(Box::new(SerialEnvs::new(envs.collect::<Result<Vec<_>>>()?)?))
}

const NO_WORKERS: (&str, &str) = ("workers", "only Python environments run in workers without Ray");
const NO_INFO_MASK: (&str, &str) = ("info_action_mask", "only Python environments have that info");

pub(super) struct Simulator<F>(pub(super) F);

impl<E: Env + 'static, F: FnMut() -> E + Send> Factory for Simulator<F> {
    fn name(&self) -> Option<&str> {
        None
    }

    fn label(&self) -> Option<String> {
        Some(std::any::type_name::<E>().into())
    }

    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        serial(purpose, run, || Box::new(self.0()))
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        vec![NO_WORKERS, NO_INFO_MASK, ("env_kwargs", "the environment is not given by name")]
    }
}

impl Factory for &'static Task {
    fn name(&self) -> Option<&str> {
        Some(self.name)
    }

    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        let mut limit = self.max_episode_steps;
        let mut values: Vec<_> = self.parameters.iter().map(|own| own.default).collect();
        for (key, value) in &run.env_kwargs {
            if let Some(index) = self.parameters.iter().position(|own| own.name == key) {
                let range = &self.parameters[index].range;
                values[index] = value.as_u64().filter(|x| range.contains(x)).ok_or_else(|| {
                    let (low, high) = (range.start(), range.end());
                    invalid!("{key} is {value}; use a whole number from {low} to {high}")
                })?;
                continue;
            }
            limit = match (key.as_str(), value.as_i64()) {
                ("max_episode_steps", Some(-1)) => u64::MAX,
                ("max_episode_steps", Some(steps @ 1..)) => steps as u64,
                ("max_episode_steps", _) => {
                    return Err(invalid!("{key} is {value}; use a whole number from 1, or -1"));
                }
                _ => return Err(unknown_keyword(self, key)),
            };
        }
        serial(purpose, run, || self.make_with(limit, &values))
    }

    fn time_limit(&self, run: &Run) -> Option<u64> {
        let given = run.env_kwargs.get("max_episode_steps");
        given.map_or(Some(self.max_episode_steps), serde_json::Value::as_u64)
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        vec![NO_WORKERS, NO_INFO_MASK]
    }
}

fn unknown_keyword(task: &Task, key: &str) -> crate::Error {
    let (name, own) = (task.name, task.parameters.iter().map(|own| own.name));
    let known = own.chain(["max_episode_steps"]).collect::<Vec<_>>().join(", ");
    let other = format!("; gym:{name} is Gymnasium's version, which takes its own arguments");
    let other = if task.is_in_gymnasium { &other } else { "" };
    invalid!("the built-in {name} takes {known}, but not {key:?}{other}")
}
