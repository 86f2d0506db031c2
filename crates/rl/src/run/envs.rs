//! Where an agent's environments come from.

use kestrel_env::tasks::{self, Task};
use kestrel_env::{Env, SerialEnvs, Spaces, VecEnv};

use serde_json::Value;

use super::Cluster;
use super::machine::{self, Growth};
use crate::algo::Run;
use crate::settings::{Settings, is_atari, nearest, same_name};
use crate::{Result, error::invalid};

/// An interpreter with NumPy and Gymnasium, before any environment.
const BYTES_A_WORKER: f64 = 30e6;

/// What an agent learns from: a built-in task's name, a simulator ([`Envs::new`]), or only
/// [`Spaces`] when the caller owns the loop.
pub struct Envs(pub(super) Source);

pub(super) enum Source {
    Name(String),
    Factory(Box<dyn Factory>),
    Spaces(Spaces),
}

/// What a batch of environments is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// `n_envs` of them.
    Training,
    /// As many as is convenient.
    Evaluation,
    /// One, which draws itself.
    Film,
}

/// Makes batches of one environment.
pub trait Factory: Send {
    /// The name by which it can be made again.
    fn name(&self) -> Option<&str>;

    /// A batch.
    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>>;

    /// The number of environments in a batch, if that is not free to choose.
    fn count(&mut self, _run: &Run) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Whether it has but one batch, which evaluation then shares with training.
    fn is_shared(&self) -> bool {
        false
    }

    /// Where training's environments are, if not in this process.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// The settings that would have no effect on it, each with the reason.
    fn unused(&self) -> Vec<(&'static str, &'static str)>;
}

impl Envs {
    /// A simulator of your own. `make` is called for each training and evaluation environment.
    pub fn new<E: Env + 'static>(make: impl FnMut() -> E + Send + 'static) -> Self {
        Self::from_factory(Simulator(make))
    }

    #[doc(hidden)]
    pub fn from_factory(factory: impl Factory + 'static) -> Self {
        Self(Source::Factory(Box::new(factory)))
    }

    /// The name of the environment, if it has one.
    pub fn name(&self) -> Option<&str> {
        match &self.0 {
            Source::Name(name) => Some(name),
            Source::Factory(factory) => factory.name(),
            Source::Spaces(_) => None,
        }
    }

    pub(super) fn into_factory(self) -> Result<Box<dyn Factory>> {
        match self.0 {
            Source::Factory(factory) => Ok(factory),
            Source::Name(name) => match builtin(&name) {
                Some(task) => Ok(Box::new(task)),
                None => Err(invalid!(
                    "there is no built-in environment {name:?}; {}",
                    nearest_builtin(&name)
                )),
            },
            Source::Spaces(_) => Err(invalid!("spaces alone cannot be run; give an environment")),
        }
    }
}

impl From<&str> for Envs {
    fn from(name: &str) -> Self {
        Self(Source::Name(builtin(name).map_or(name, |task| task.name).to_owned()))
    }
}

impl From<Spaces> for Envs {
    fn from(spaces: Spaces) -> Self {
        Self(Source::Spaces(spaces))
    }
}

/// The built-in task of this name, in any case.
pub fn builtin(name: &str) -> Option<&'static Task> {
    tasks::ALL.iter().find(|task| same_name(task.name, name))
}

/// Advice on a name that is no built-in task's.
pub fn nearest_builtin(name: &str) -> String {
    nearest(name, tasks::ALL.iter().map(|task| task.name))
}

/// Fits `settings` to where the environments come from, and refuses those that have no effect.
pub(super) fn adapt(settings: &mut Settings, factory: Option<&mut Box<dyn Factory>>) -> Result<()> {
    let Some(factory) = factory else {
        let keys =
            ["env_kwargs", "atari_preprocessing", "workers", "log_info", "max_seconds"].into_iter();
        let keys = keys.chain(["stop_at_return", "stop_patience", "n_actors", "queue_size"]);
        let evaluates = settings.values["eval_every"].as_u64() > Some(0);
        return (keys.chain(evaluates.then_some("eval_every"))).try_for_each(|key| {
            settings.refuse_unused(key, "the agent has no environment to run")
        });
    };
    if let Some(task) =
        factory.name().and_then(builtin).filter(|task| settings.needs_cost() && !task.has_cost)
    {
        let (algorithm, name) = (settings.algorithm(), task.name);
        return Err(invalid!(
            "{algorithm} needs a cost for every step, and {name} has none; use PointHazard-v0, an \
             environment that gives info[\"cost\"], or an algorithm without a constraint"
        ));
    }
    if !factory.name().is_some_and(is_atari) {
        settings
            .refuse_unused("atari_preprocessing", "the environment is not given by an Atari id")?;
        settings.resolve("atari_preprocessing", false);
    }
    factory.unused().iter().try_for_each(|(key, why)| settings.refuse_unused(key, why))?;
    let run = settings.run()?;
    let wanted = run.n_envs;
    if run.workers > wanted {
        return Err(invalid!("workers is {}, but n_envs only {wanted}; raise n_envs", run.workers));
    }
    if factory.cluster().is_some() {
        return match settings.get("policy_lag").is_some_and(|lag| !lag.is_null()) {
            true => Err(invalid!("on Ray the actors run freely; leave policy_lag out")),
            false => Ok(()),
        };
    }
    machine::fit(run.workers as f64 * BYTES_A_WORKER, "workers")?;
    let count = factory.count(&run)?;
    limit_actors(settings, &run, count.is_some())?;
    let Some(count) = count.filter(|&count| count != wanted) else { return Ok(()) };
    if settings.is_chosen("n_envs") {
        return Err(invalid!(
            "n_envs is {wanted}, but the environment given holds {count}; pass a name or a \
             function that makes one, or leave n_envs out"
        ));
    }
    // A rollout keeps the size that the other settings were tuned for.
    let n_steps = settings.get("n_steps").and_then(|n_steps| n_steps.as_u64());
    let n_steps = n_steps.filter(|_| settings.get("buffer_size").is_none());
    if let Some(n_steps) = n_steps.filter(|_| count < wanted && !settings.is_chosen("n_steps")) {
        settings.resolve("n_steps", n_steps * wanted as u64 / count as u64);
    }
    settings.resolve("n_envs", count as u64);
    Ok(())
}

/// The batches that the training environments are in.
pub(super) fn actor_count(settings: &Settings) -> usize {
    let count = settings.get("n_actors").filter(|_| settings.values["policy_lag"].is_null());
    count.and_then(Value::as_u64).unwrap_or(1) as usize
}

/// Each actor needs an environment, and a worker if there are any.
fn limit_actors(settings: &mut Settings, run: &Run, is_one_batch: bool) -> Result<()> {
    let (most, remedy) = match run.workers {
        _ if is_one_batch => (1, "pass a name, or a function that makes one environment"),
        0 => (run.n_envs, "raise n_envs"),
        workers => (workers.min(run.n_envs), "raise workers and n_envs"),
    };
    match actor_count(settings) {
        count if count <= most => {}
        count if settings.is_chosen("n_actors") => {
            return Err(invalid!(
                "n_actors is {count}, but there is work for only {most}; {remedy}"
            ));
        }
        _ => settings.resolve("n_actors", most as u64),
    }
    Ok(())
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

struct Simulator<F>(F);

impl<E: Env + 'static, F: FnMut() -> E + Send> Factory for Simulator<F> {
    fn name(&self) -> Option<&str> {
        None
    }

    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        serial(purpose, run, || Box::new(self.0()))
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        vec![NO_WORKERS, ("env_kwargs", "the environment is not given by name")]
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

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        vec![NO_WORKERS]
    }
}

fn unknown_keyword(task: &Task, key: &str) -> crate::Error {
    let (name, own) = (task.name, task.parameters.iter().map(|own| own.name));
    let known = own.chain(["max_episode_steps"]).collect::<Vec<_>>().join(", ");
    let other = format!("; gym:{name} is Gymnasium's version, which takes its own arguments");
    let other = if task.is_in_gymnasium { &other } else { "" };
    invalid!("the built-in {name} takes {known}, but not {key:?}{other}")
}
