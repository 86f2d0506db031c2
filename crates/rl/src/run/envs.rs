//! Where an agent's environments come from.

use kestrel_env::tasks::{self, Task};
use kestrel_env::{Env, Rng, SerialEnvs, Spaces, VecEnv};

use super::Cluster;
use super::machine::Growth;
use crate::algo::Run;
use crate::settings::{is_atari, nearest, same_name};
use crate::{Result, error::invalid};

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

    /// What tells it from other environments if it has no name, such as its class.
    fn label(&self) -> Option<String> {
        None
    }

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

    /// Finds out, before a new agent's settings are fitted to it, how many can run side by side.
    fn probe(&mut self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Whether an evaluation disturbs the training episodes under way, or `None` if that is unknown. It
    /// does where a simulator opens only once, or has one world for all its instances.
    fn evaluation_disturbs(&self) -> Option<bool> {
        Some(false)
    }

    /// The most steps of an episode, if the environment declares that.
    fn time_limit(&self, _run: &Run) -> Option<u64> {
        None
    }

    /// Whether it is an Atari game that is given by its id.
    fn is_atari(&self) -> bool {
        self.name().is_some_and(is_atari)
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

    /// See [`Factory::is_atari`].
    #[doc(hidden)]
    pub fn is_atari(&self) -> bool {
        matches!(&self.0, Source::Factory(factory) if factory.is_atari())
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

/// Seeds of 31 bits, which every simulator takes.
pub(super) fn seeds(rng: &mut Rng, count: usize) -> Vec<u64> {
    (0..count).map(|_| rng.seed() >> 33).collect()
}

/// Refuses an environment that an agent for `ours` cannot act in.
pub(super) fn check_spaces(ours: &Spaces, theirs: &Spaces) -> Result<()> {
    if ours.matches(theirs) {
        return Ok(());
    }
    if ours.is_team() != theirs.is_team() {
        let [ours, theirs] =
            [ours, theirs].map(|spaces| if spaces.is_team() { "a team" } else { "one agent" });
        return Err(invalid!(
            "this was trained as {ours}, but the environment has {theirs}; give one like that which it was trained on"
        ));
    }
    let (kind, ours, theirs) = match ours.action == theirs.action {
        true => ("observation", &ours.observation, &theirs.observation),
        false => ("action", &ours.action, &theirs.action),
    };
    Err(invalid!(
        "the agent's {kind} space is {ours}, but the environment's is {theirs}; give an \
         environment like the one that it was trained on"
    ))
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

struct Simulator<F>(F);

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
