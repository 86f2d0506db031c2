//! A run's factory, and the environments that it evaluates on.
//!
//! The two belong together, since a simulator may open only once, for training or for evaluation.

use kestrel_env::VecEnv;

use super::cluster::Cluster;
use super::errors::check_spaces;
use super::factory::{Factory, Purpose};
use super::in_process::builtin;
use crate::algo::Run;
use crate::{Policy, Result, error::invalid};

pub(crate) struct EnvProvider {
    /// `None` if there are only spaces.
    pub(crate) factory: Option<Box<dyn Factory>>,
    /// That of the setting `eval_env`, once it has been given.
    eval_factory: Option<Box<dyn Factory>>,
    /// Whether the run has that setting.
    pub(crate) has_eval_env: bool,
    /// Made when first needed.
    pub(crate) eval_envs: Option<Box<dyn VecEnv>>,
    /// What the factory last said of [`Factory::evaluation_interferes`].
    evaluation_interferes: Option<bool>,
    is_shared: bool,
    /// The label of what it was trained on, which it keeps while it has no environment.
    pub(crate) stored_label: Option<String>,
}

impl EnvProvider {
    pub(crate) fn new(factory: Option<Box<dyn Factory>>, run: &Run) -> Self {
        let is_shared = factory.as_ref().is_some_and(|factory| factory.is_shared());
        let task = run.eval_env.as_deref().and_then(builtin);
        Self {
            factory,
            eval_factory: task.map(|task| Box::new(task) as _),
            has_eval_env: run.eval_env.is_some(),
            eval_envs: None,
            evaluation_interferes: Some(false),
            is_shared,
            stored_label: None,
        }
    }

    pub(crate) fn evaluate_on(&mut self, factory: Box<dyn Factory>) {
        (self.eval_factory, self.has_eval_env, self.eval_envs) = (Some(factory), true, None);
        self.refresh_interference();
    }

    /// See [`Factory::is_shared`].
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared && !self.has_eval_env
    }

    #[inline]
    pub(crate) fn evaluation_interferes(&self) -> Option<bool> {
        self.evaluation_interferes
    }

    /// Asks the factory again, which may find out only as it makes environments.
    pub(crate) fn refresh_interference(&mut self) {
        let shared = self.factory.as_ref().filter(|_| !self.has_eval_env);
        let said = shared.map(|factory| factory.evaluation_interferes());
        self.evaluation_interferes = said.unwrap_or(Some(false));
    }

    #[inline]
    pub(crate) fn cluster(&self) -> Option<&dyn Cluster> {
        self.factory.as_ref()?.cluster()
    }

    pub(crate) fn label(&self) -> Option<String> {
        self.factory.as_ref().map_or_else(|| self.stored_label.clone(), |factory| factory.label())
    }

    /// That of evaluation's episodes.
    pub(crate) fn time_limit(&self, run: &Run) -> Option<u64> {
        match &self.eval_factory {
            Some(own) => own.time_limit(&for_eval_env(run)),
            None => self.factory.as_ref()?.time_limit(run),
        }
    }

    /// A batch that `policy` can act in.
    pub(crate) fn make(
        &mut self,
        purpose: Purpose,
        run: &Run,
        policy: &Policy,
    ) -> Result<Box<dyn VecEnv>> {
        if let Some(name) = run.eval_env.as_ref().filter(|_| purpose == Purpose::Evaluation) {
            let factory = self.eval_factory.as_mut().ok_or_else(|| {
                invalid!(
                    "the run is evaluated on {name}, which has no name or imports a module; give it with --eval-env, or \
                     eval_env= in Python. To evaluate on its own environment, give the word none"
                )
            })?;
            let envs = factory.make(purpose, &for_eval_env(run))?;
            let fits = check_spaces(policy.spaces(), envs.layout().spaces());
            return fits.map(|()| envs).map_err(|error| invalid!("eval_env: {error}"));
        }
        let factory = self.factory.as_mut().ok_or_else(|| match policy.env_name() {
            Some(name) => {
                invalid!("the agent was loaded without its environment; load it with env={name:?}")
            }
            None => invalid!(
                "the agent has no environment; give one when you make or load it, or use act, \
                 observe and update"
            ),
        })?;
        let envs = factory.make(purpose, run)?;
        check_spaces(policy.spaces(), envs.layout().spaces())?;
        Ok(envs)
    }

    /// Makes `eval_envs`, unless they are there or evaluation has to share training's.
    pub(crate) fn open_eval_envs(&mut self, run: &Run, policy: &Policy) -> Result<()> {
        if self.eval_envs.is_none() && !self.is_shared() {
            self.eval_envs = Some(self.make(Purpose::Evaluation, run, policy)?);
        }
        self.refresh_interference();
        Ok(())
    }

    /// Whether an evaluation can run while training's environments are being stepped.
    pub(crate) fn has_independent_eval_envs(&self) -> bool {
        self.eval_envs.is_some() && self.evaluation_interferes == Some(false)
    }

    /// Closes `eval_envs` if training's might not open beside them.
    pub(crate) fn close_interfering_eval_envs(&mut self) {
        self.eval_envs.take_if(|_| self.evaluation_interferes != Some(false));
    }
}

fn for_eval_env(run: &Run) -> Run {
    Run { env_kwargs: Default::default(), workers: Some(0), ..run.clone() }
}
