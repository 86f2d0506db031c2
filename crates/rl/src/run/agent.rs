//! An agent: an algorithm in training, with its environments and its records.

use std::path::Path;

use kestrel_env::{Layout, Observation, Rng, Step, VecEnv};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::actors::Crew;
use super::adapting::{actor_count, adapt};
use super::best::Best;
use super::checkpoint::Origin;
use super::cluster::Remote;
use super::collecting::share;
use super::core::Core;
use super::envs::{Source, check_spaces};
use super::episodes::Episodes;
use super::history::History;
use super::own_loop::Offered;
use super::recorder::Recorder;
use super::{Envs, Factory, Purpose, StopReason, memory};
use crate::algo::Run;
use crate::settings::{Fixed, Settings};
use crate::{Parameter, Policy, Result, error::invalid};

/// Who has been stepping the episodes that are under way.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Driver {
    Nobody,
    Agent,
    Caller,
}

/// What a run has done and seen, apart from learning.
#[derive(Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) driver: Driver,
    pub(super) env_seeds: Rng,
    pub(super) episodes: Episodes,
    pub(super) train_seconds: f64,
    pub(super) env_seconds: f64,
    /// The clock's time at the latest row of metrics, and at the latest checkpoint.
    pub(super) logged_at: u64,
    pub(super) saved_at: u64,
    /// The steps and the episodes before the latest evaluation.
    pub(super) evaluated_at: u64,
    pub(super) evaluated_after: u64,
    /// Its steps, if it had to cut an episode short.
    #[serde(default)]
    pub(super) endless_steps: u64,
    /// Whether that evaluation waits for a row.
    pub(super) has_news: bool,
    pub(super) best: Best,
    /// The rule that has ended the run, and whether a call has returned that.
    pub(super) verdict: Option<(StopReason, bool)>,
    /// Whether the user has said how long the whole run is.
    pub(super) is_planned: bool,
}

/// An algorithm in training.
pub struct Agent {
    pub(super) core: Core,
    pub(super) ledger: Ledger,
    /// The latest step, and what the caller was offered since.
    pub(super) step: Step,
    pub(super) offered: Offered,
    pub(super) history: History,
    pub(super) factory: Option<Box<dyn Factory>>,
    /// Made when first needed, and so are those for evaluation.
    pub(super) envs: Option<Box<dyn VecEnv>>,
    pub(super) eval_envs: Option<Box<dyn VecEnv>>,
    /// What the factory last said of [`Factory::evaluation_disturbs`].
    pub(super) evaluation_disturbs: Option<bool>,
    /// Whether the one training environment has ended an episode, and has yet to be reset.
    pub(super) awaits_restart: bool,
    /// Actors, which take over the environments.
    pub(super) crew: Option<Crew>,
    pub(super) remote: Option<Remote>,
    pub(super) recorder: Option<Recorder>,
    pub(super) origin: Option<Origin>,
    /// Whether loading lost the episodes that were under way, and that is yet to be told.
    pub(super) restarts: bool,
    /// The figures of an evaluation at a pause, which are shown until the run goes on.
    pub(super) passing: Vec<(String, f64)>,
    /// Whether the user has logged something since the last checkpoint.
    pub(super) has_unsaved_log: bool,
    pub(super) warnings: Vec<String>,
    /// Those that have been taken since `learn` last began, and are not given again.
    pub(super) told: Vec<String>,
    /// The latest actions, in the environment's units.
    pub(super) actions: Vec<f64>,
}

impl Agent {
    /// A new agent, from a typed config such as [`crate::Ppo`] or from [`Settings`].
    pub fn new(config: impl Into<Settings>, envs: impl Into<Envs>) -> Result<Self> {
        let (mut settings, envs) = (config.into(), envs.into());
        if envs.is_atari() {
            settings.follow_atari_reference()?;
        }
        Self::start(settings, envs)
    }

    fn start(mut settings: Settings, envs: Envs) -> Result<Self> {
        if settings.get("gamma").is_none() {
            let name = settings.algorithm();
            return Err(invalid!("{name}'s config has no Run; add one, with #[serde(flatten)]"));
        }
        settings.follow_reward_units()?;
        let (factory, envs, layout) = match envs {
            Envs(Source::Spaces(spaces)) => {
                adapt(&mut settings, None)?;
                (None, None, Layout::new(spaces)?)
            }
            envs => {
                let mut factory = envs.into_factory()?;
                factory.probe(&settings.run()?)?;
                adapt(&mut settings, Some(&mut factory))?;
                let first = share(&settings.run()?, 0, actor_count(&settings));
                let envs = factory.make(Purpose::Training, &first)?;
                let layout = envs.layout().clone();
                (Some(factory), Some(envs), layout)
            }
        };
        let size = settings.get("buffer_size").and_then(Value::as_u64);
        let size = size.filter(|_| !settings.is_chosen("buffer_size"));
        let (_, encoder) = settings.trainer(&layout)?;
        let smaller = size.and_then(|size| memory::smaller_buffer(size, &layout, &encoder));
        smaller.inspect(|&size| settings.resolve("buffer_size", size));
        let mut agent = Self::assemble(settings, layout, factory)?;
        agent.envs = envs;
        agent.warn_about_images();
        agent
            .warnings
            .extend(smaller.map(|n| format!("buffer_size is cut to {n}, to fit in memory")));
        agent.hire_workers()?;
        Ok(agent)
    }

    pub(super) fn assemble(
        settings: Settings,
        layout: Layout,
        factory: Option<Box<dyn Factory>>,
    ) -> Result<Self> {
        check_stop_rules(&settings)?;
        let name = factory.as_ref().and_then(|factory| factory.name()).map(str::to_owned);
        let core = Core::new(settings, layout, name)?;
        let ledger = Ledger {
            driver: Driver::Nobody,
            env_seeds: Rng::stream(core.run.seed, "environments"),
            episodes: Episodes::default(),
            train_seconds: 0.0,
            env_seconds: 0.0,
            logged_at: 0,
            evaluated_at: 0,
            evaluated_after: 0,
            endless_steps: 0,
            saved_at: 0,
            has_news: false,
            best: Best::default(),
            verdict: None,
            is_planned: core.settings.is_chosen("steps"),
        };
        let mut agent = Self {
            step: Step::new(&core.policy.layout, core.run.n_envs, &core.run.log_info),
            offered: Offered::new(&core.policy.layout),
            core,
            ledger,
            factory,
            history: History::default(),
            envs: None,
            eval_envs: None,
            evaluation_disturbs: Some(false),
            awaits_restart: false,
            crew: None,
            remote: None,
            recorder: None,
            origin: None,
            restarts: false,
            passing: Vec::new(),
            has_unsaved_log: false,
            warnings: Vec::new(),
            told: Vec::new(),
            actions: Vec::new(),
        };
        agent.warn_if_gpu_is_software();
        Ok(agent)
    }

    /// A new agent that starts from the weights and normalisers of a policy file, checkpoint or
    /// run directory. The file decides the networks' shape, and exploration goes on as it was,
    /// without a random warm-up.
    pub fn from_weights(
        path: impl AsRef<Path>,
        config: impl Into<Settings>,
        envs: impl Into<Envs>,
    ) -> Result<Self> {
        let (mut policy, mut settings) = (Policy::load(path)?, config.into());
        if settings.algorithm() != policy.algorithm() {
            let (theirs, ours) = (policy.algorithm(), settings.algorithm());
            return Err(invalid!("the weights are from {theirs}, not {ours}; use {theirs}"));
        }
        let envs = envs.into();
        if envs.is_atari() {
            settings.follow_atari_reference()?;
        }
        for key in &settings.fixed_by_weights() {
            let Some(stored) = policy.about.settings.get(key) else { continue };
            if settings.is_chosen(key) && settings.get(key) != Some(stored) {
                return Err(invalid!("{key} is {stored} for these weights; leave it out"));
            }
            settings.inherit(key, stored)?;
        }
        for key in ["log_std_init", "ent_coef_init"] {
            settings.refuse_unused(key, "the weights come from a file")?;
        }
        if let Some(last) = settings.get("exploration_final_eps").and_then(Value::as_f64)
            && !settings.is_chosen("exploration_initial_eps")
        {
            settings.resolve("exploration_initial_eps", policy.about.epsilon.max(last));
        }
        let is_same_env = envs.name().is_some() && envs.name() == policy.env_name();
        let stored = |key| policy.about.settings.get(key).filter(|_| is_same_env);
        if let Some(kwargs) = stored("env_kwargs").filter(|_| !settings.is_chosen("env_kwargs")) {
            settings.set("env_kwargs", kwargs.clone())?;
        }
        let key = "atari_preprocessing";
        if let Some(preprocesses) = stored(key).filter(|_| !settings.is_chosen(key)) {
            settings.inherit(key, preprocesses)?;
        }
        let mut agent = Self::start(settings, envs)?;
        check_spaces(policy.spaces(), agent.core.policy.spaces())?;
        agent.core.set_parameters(&policy.parameters())?;
        agent.core.books.is_pretrained = true;
        agent.core.follow_settings();
        Ok(agent)
    }

    /// Its settings, as they stand.
    pub fn settings(&self) -> &Settings {
        &self.core.settings
    }

    /// Changes settings from here on, or none of them if one cannot change.
    pub fn set<V: Into<Value>>(
        &mut self,
        changes: impl IntoIterator<Item = (impl AsRef<str>, V)>,
    ) -> Result<()> {
        let mut settings = self.core.settings.settled();
        for (key, value) in changes {
            settings.set(key.as_ref(), value)?;
        }
        settings.refuse_changes(&self.core.settings, Fixed::WhileRunning)?;
        adapt(&mut settings, self.factory.as_mut())?;
        check_stop_rules(&settings)?;
        self.core.check_rollout_shape(&settings)?;
        self.core.configure(settings)
    }

    /// The environment steps so far, summed over environments.
    pub fn steps(&self) -> u64 {
        self.core.steps()
    }

    /// The gradient steps so far.
    pub fn updates(&self) -> u64 {
        self.core.books.clock.updates
    }

    /// The policy that is being trained. To give it other weights, use [`Agent::set_parameters`]:
    /// one that is put in its place does not learn.
    pub fn policy(&mut self) -> &mut Policy {
        &mut self.core.policy
    }

    /// The best action for `obs`.
    pub fn predict(&mut self, obs: &Observation) -> Result<&[f64]> {
        self.core.policy.predict(obs)
    }

    /// A copy of every weight, and of the normalisers' statistics.
    pub fn parameters(&mut self) -> Vec<Parameter> {
        self.core.policy.parameters()
    }

    /// Replaces the parameters named, or none of them if one does not fit. Target networks follow.
    pub fn set_parameters(&mut self, parameters: &[Parameter]) -> Result<()> {
        self.core.set_parameters(parameters)
    }

    #[inline]
    pub(super) fn shares_envs(&self) -> bool {
        self.factory.as_ref().is_some_and(|factory| factory.is_shared())
    }

    pub(super) fn abandon_episodes(&mut self) {
        if self.ledger.driver == Driver::Agent {
            self.ledger.driver = Driver::Nobody;
        }
    }

    /// Brings the run directory up to date and lets go of it, and of environments that
    /// cannot be saved. Those are made again if they are needed.
    pub fn close(&mut self) -> Result<()> {
        self.settle_records(false)?;
        (self.eval_envs, self.recorder) = (None, None);
        if self.crew.take().is_some()
            || self.remote.take().is_some()
            || self.envs.as_ref().is_some_and(|envs| envs.snapshot().is_none())
        {
            self.abandon_episodes();
            self.envs = None;
        }
        Ok(())
    }

    pub(super) fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        let factory = self.factory.as_mut().ok_or_else(|| match self.core.policy.env_name() {
            Some(name) => {
                invalid!("the agent was loaded without its environment; give it {name:?}")
            }
            None => invalid!(
                "the agent has no environment; give one when you make or load it, or use act, \
                 observe and update"
            ),
        })?;
        let envs = factory.make(purpose, run)?;
        check_spaces(self.core.policy.spaces(), envs.layout().spaces())?;
        Ok(envs)
    }
}

fn check_stop_rules(settings: &Settings) -> Result<()> {
    let rule = ["stop_at_return", "stop_patience"]
        .into_iter()
        .find(|&key| !settings.values[key].is_null());
    match rule.filter(|_| settings.values["eval_every"] == 0) {
        Some(rule) => Err(invalid!("{rule} needs evaluations, but eval_every is 0; raise it")),
        None => Ok(()),
    }
}
