//! Factories of environments that are written in Rust: the built-in tasks, and the user's simulators.

use kestrel_env::tasks::{self, Task};
use kestrel_env::{Env, Layout, Outcome, SerialEnvs, VecEnv};

use super::factory::{Factory, Purpose};
use crate::algo::Run;
use crate::data::GoalRule;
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

/// An environment that is only asked about goals.
struct Goals(Box<dyn Env>);

fn goal_rule(env: Box<dyn Env>) -> Result<Box<dyn GoalRule>> {
    let goal = vec![0.0; Layout::new(env.spaces())?.goals().map_or(0, |own| own.desired.len())];
    let mut rule = Goals(env);
    rule.compute(&goal, &goal, goal.len().max(1), &mut Vec::new())?;
    Ok(Box::new(rule))
}

impl GoalRule for Goals {
    fn compute(
        &mut self,
        achieved: &[f64],
        desired: &[f64],
        size: usize,
        out: &mut Vec<Outcome>,
    ) -> Result<()> {
        let lacking = || invalid!("her needs Env::compute_outcome, which the environment lacks");
        for (achieved, desired) in achieved.chunks(size).zip(desired.chunks(size)) {
            out.push(self.0.compute_outcome(achieved, desired).ok_or_else(lacking)?);
        }
        Ok(())
    }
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

    fn goal_rule(&mut self, _: &Run) -> Result<Box<dyn GoalRule>> {
        goal_rule(Box::new(self.0()))
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        vec![
            NO_WORKERS,
            NO_INFO_MASK,
            ("wrappers", "they are for Python environments"),
            ("env_kwargs", "the environment is not given by name"),
        ]
    }
}

impl Factory for &'static Task {
    fn name(&self) -> Option<&str> {
        Some(self.name)
    }

    fn label(&self) -> Option<String> {
        Some(format!("{}(max_episode_steps={})", self.name, self.max_episode_steps))
    }

    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        let (limit, values) = arguments(self, run)?;
        serial(purpose, run, || self.make_with(limit, &values))
    }

    fn goal_rule(&mut self, run: &Run) -> Result<Box<dyn GoalRule>> {
        arguments(self, run).and_then(|(limit, values)| goal_rule(self.make_with(limit, &values)))
    }

    fn time_limit(&self, run: &Run) -> Option<u64> {
        let given = run.env_kwargs.get("max_episode_steps");
        given.map_or(Some(self.max_episode_steps), serde_json::Value::as_u64)
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        vec![NO_WORKERS, NO_INFO_MASK]
    }
}

/// The time limit, and the value of each parameter.
fn arguments(task: &Task, run: &Run) -> Result<(u64, Vec<u64>)> {
    if !run.wrappers.is_empty() {
        let name = task.name;
        let remedy =
            if task.is_in_gymnasium { format!("use gym:{name}") } else { "leave them out".into() };
        return Err(invalid!(
            "wrappers are for Python environments, and {name} is built in; {remedy}"
        ));
    }
    let mut limit = task.max_episode_steps;
    let mut values: Vec<_> = task.parameters.iter().map(|own| own.default).collect();
    for (key, value) in &run.env_kwargs {
        if let Some(index) = task.parameters.iter().position(|own| own.name == key) {
            let range = &task.parameters[index].range;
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
            _ => return Err(unknown_keyword(task, key)),
        };
    }
    Ok((limit, values))
}

fn unknown_keyword(task: &Task, key: &str) -> crate::Error {
    let (name, own) = (task.name, task.parameters.iter().map(|own| own.name));
    let known = own.chain(["max_episode_steps"]).collect::<Vec<_>>().join(", ");
    let other = format!("; gym:{name} is Gymnasium's version, which takes its own arguments");
    let other = if task.is_in_gymnasium { &other } else { "" };
    invalid!("the built-in {name} takes {known}, but not {key:?}{other}")
}
