//! How the user names an environment.

use kestrel_env::{Env, Spaces, VecEnv};

use super::cluster::Cluster;
use super::factory::{Factory, Purpose};
use super::in_process::{Simulator, builtin, nearest_builtin};
use crate::algo::Run;
use crate::data::GoalRule;
use crate::run::dataset::Dataset;
use crate::{Result, error::invalid};

/// What an agent learns from: a built-in task's name, a simulator ([`Envs::new`]), or only
/// [`Spaces`] when the caller owns the loop. A [`Dataset`] may go with any of those, or stand alone.
pub struct Envs {
    pub(crate) spec: EnvSpec,
    pub(crate) data: Option<Dataset>,
}

pub(crate) enum EnvSpec {
    Name(String),
    Factory(Box<dyn Factory>),
    Spaces(Spaces),
    /// The spaces are to be taken from the data.
    Absent,
}

impl From<EnvSpec> for Envs {
    fn from(spec: EnvSpec) -> Self {
        Self { spec, data: None }
    }
}

impl Envs {
    /// A simulator of your own. `make` is called for each training and evaluation environment.
    pub fn new<E: Env + 'static>(make: impl FnMut() -> E + Send + 'static) -> Self {
        Self::from_factory(Simulator(make))
    }

    #[doc(hidden)]
    pub fn from_factory(factory: impl Factory + 'static) -> Self {
        EnvSpec::Factory(Box::new(factory)).into()
    }

    /// The same, with logged steps. An offline algorithm learns from those alone, and only evaluates in the
    /// environment. Any other adds them to its replay.
    pub fn with_data(self, data: Dataset) -> Self {
        Self { data: Some(data), ..self }
    }

    /// The spaces that stand in for an environment, if there is none.
    pub(crate) fn spaces_alone(&self) -> Result<Option<Spaces>> {
        match (&self.spec, &self.data) {
            (EnvSpec::Absent, Some(data)) => data.spaces().map(Some),
            (_, Some(data)) if data.has_action_ranges() => Err(invalid!(
                "the environment has its own range of actions; leave that of the data out"
            )),
            (EnvSpec::Spaces(spaces), _) => Ok(Some(spaces.clone())),
            _ => Ok(None),
        }
    }

    /// The name of the environment, if it has one.
    pub fn name(&self) -> Option<&str> {
        match &self.spec {
            EnvSpec::Name(name) => Some(name),
            EnvSpec::Factory(factory) => factory.name(),
            EnvSpec::Spaces(_) | EnvSpec::Absent => None,
        }
    }

    /// See [`Factory::is_atari`].
    #[doc(hidden)]
    pub fn is_atari(&self) -> bool {
        matches!(&self.spec, EnvSpec::Factory(factory) if factory.is_atari())
    }

    /// The same environments, which workers on `cluster` step.
    #[doc(hidden)]
    pub fn on(mut self, cluster: Box<dyn Cluster>) -> Result<Self> {
        let data = self.data.take();
        match self.spec {
            EnvSpec::Spaces(_) | EnvSpec::Absent => {
                Err(invalid!("Ray has no environment to run; leave ray out"))
            }
            _ => Ok(Self {
                data,
                ..Self::from_factory(OnCluster { local: self.into_factory()?, cluster })
            }),
        }
    }

    pub(crate) fn into_factory(self) -> Result<Box<dyn Factory>> {
        match self.spec {
            EnvSpec::Factory(factory) => Ok(factory),
            EnvSpec::Name(name) => match builtin(&name) {
                Some(task) => Ok(Box::new(task)),
                None => Err(invalid!(
                    "there is no built-in environment {name:?}; {}",
                    nearest_builtin(&name)
                )),
            },
            EnvSpec::Spaces(_) | EnvSpec::Absent => {
                Err(invalid!("spaces alone cannot be run; give an environment"))
            }
        }
    }
}

impl From<&str> for Envs {
    fn from(name: &str) -> Self {
        EnvSpec::Name(builtin(name).map_or(name, |task| task.name).to_owned()).into()
    }
}

impl From<Spaces> for Envs {
    fn from(spaces: Spaces) -> Self {
        EnvSpec::Spaces(spaces).into()
    }
}

impl From<Dataset> for Envs {
    fn from(data: Dataset) -> Self {
        Self { spec: EnvSpec::Absent, data: Some(data) }
    }
}

/// An environment whose training batches run on a cluster's workers.
struct OnCluster {
    local: Box<dyn Factory>,
    cluster: Box<dyn Cluster>,
}

impl Factory for OnCluster {
    fn name(&self) -> Option<&str> {
        self.local.name()
    }

    fn label(&self) -> Option<String> {
        self.local.label()
    }

    /// The learner itself needs only one, to see its spaces.
    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        self.local.make(purpose, &Run { n_envs: 1, workers: Some(0), ..run.clone() })
    }

    fn time_limit(&self, run: &Run) -> Option<u64> {
        self.local.time_limit(run)
    }

    fn goal_rule(&mut self, run: &Run) -> Result<Box<dyn GoalRule>> {
        self.local.goal_rule(run)
    }

    fn is_atari(&self) -> bool {
        self.local.is_atari()
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(&*self.cluster)
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        self.local.unused().into_iter().filter(|&(key, _)| key != "workers").collect()
    }
}
