//! An agent's four parts, and the methods that only reach into them.

use kestrel_env::{Layout, Observation, VecEnv};
use kestrel_nn::Tape;
use serde_json::Value;

use crate::run::algorithm::refuse_clone_settings;
use crate::run::collect::Collector;
use crate::run::envs::{Factory, fit_settings};
use crate::run::evaluate::{Evaluator, Schedule, check_stop_rules};
use crate::run::record::{Parts, Recorder};
use crate::run::resources::{gpu, machine, memory};
use crate::run::train::Training;
use crate::settings::{Fixed, Settings};
use crate::{Parameter, Policy, Result};

/// An algorithm in training.
pub struct Agent {
    pub(super) training: Training,
    pub(super) collector: Collector,
    pub(super) evaluator: Evaluator,
    pub(super) recorder: Recorder,
    pub(super) data_summary: Option<String>,
}

impl Agent {
    /// `envs` are those for training, if they have been made already.
    pub(super) fn assemble(
        settings: Settings,
        layout: Layout,
        factory: Option<Box<dyn Factory>>,
        envs: Option<Box<dyn VecEnv>>,
    ) -> Result<Self> {
        check_stop_rules(&settings.run()?)?;
        let name = factory.as_ref().and_then(|factory| factory.name()).map(str::to_owned);
        let training = Training::new(settings, layout, name)?;
        let collector = Collector::new(factory, envs, &training);
        Ok(Self {
            training,
            collector,
            evaluator: Evaluator::default(),
            recorder: Recorder::default(),
            data_summary: None,
        })
    }

    /// Lets the recorder work on the other parts.
    #[inline]
    pub(super) fn record<T>(&mut self, work: impl FnOnce(&mut Recorder, &mut Parts) -> T) -> T {
        let Self { training, collector, evaluator, recorder, .. } = self;
        work(recorder, &mut Parts { training, collector, evaluator })
    }

    #[inline]
    pub(super) fn eval_schedule(&self) -> Schedule<'_> {
        self.evaluator.schedule(self.collector.status(&self.training))
    }

    /// Its settings, as they stand.
    pub fn settings(&self) -> &Settings {
        &self.training.settings
    }

    /// Changes settings from here on, or none of them if one cannot change.
    pub fn set<V: Into<Value>>(
        &mut self,
        changes: impl IntoIterator<Item = (impl AsRef<str>, V)>,
    ) -> Result<()> {
        let before = &self.training.settings;
        let mut settings = before.settled();
        for (key, value) in changes {
            settings.set(key.as_ref(), value)?;
        }
        settings.refuse_changes(before, Fixed::WhileRunning)?;
        fit_settings(&mut settings, self.collector.envs.factory.as_mut())?;
        check_stop_rules(&settings.run()?)?;
        if !self.training.counters.is_from_clone {
            refuse_clone_settings(&settings)?;
        }
        self.training.check_minibatches(before, &settings)?;
        self.training.configure(settings)
    }

    /// The environment steps so far, summed over environments.
    pub fn steps(&self) -> u64 {
        self.training.steps()
    }

    /// The gradient steps so far.
    pub fn updates(&self) -> u64 {
        self.training.counters.clock.updates
    }

    /// The policy that is being trained. To give it other weights, use [`Agent::set_parameters`]:
    /// one that is put in its place does not learn.
    pub fn policy(&mut self) -> &mut Policy {
        &mut self.training.policy
    }

    /// The best action for `obs`.
    pub fn predict(&mut self, obs: &Observation) -> Result<&[f64]> {
        self.training.policy.predict(obs)
    }

    /// A copy of every weight, and of the normalizers' statistics.
    pub fn parameters(&mut self) -> Vec<Parameter> {
        self.training.policy.parameters()
    }

    /// Replaces the parameters named, or none of them if one does not fit. Target networks follow.
    pub fn set_parameters(&mut self, parameters: &[Parameter]) -> Result<()> {
        self.training.set_parameters(parameters)
    }

    /// Advice that has come up since the last call, such as that a run was too short to update.
    pub fn take_warnings(&mut self) -> Vec<String> {
        let Training { warnings, log, .. } = &mut self.training;
        warnings.extend(log.warnings.drain(..));
        warnings.take()
    }

    /// The name of the GPU that it trains on, if the setting `device` asks for one.
    pub fn gpu_name(&self) -> Option<String> {
        gpu::name(&self.training.policy)
    }

    /// Makes training's environments, unless they are there.
    #[doc(hidden)]
    pub fn open_envs(&mut self) -> Result<()> {
        self.collector.open_envs(&self.training)
    }

    /// Whether other threads or processes step its environments.
    #[doc(hidden)]
    pub fn has_actors(&self) -> bool {
        self.collector.has_actors()
    }

    /// About how many bytes a run with its spaces and these settings takes. That includes what this process
    /// holds already, such as an interpreter and environments.
    #[doc(hidden)]
    pub fn memory_estimate(&self, settings: &Settings) -> Result<f64> {
        memory::estimate(settings, &self.training.policy.layout)
    }

    /// The bytes that all runs on this machine may take.
    #[doc(hidden)]
    pub fn memory_limit() -> f64 {
        *machine::TOTAL
    }

    /// Brings the run directory up to date and lets go of it, and of environments that
    /// cannot be saved. Those are made again if they are needed.
    pub fn close(&mut self) -> Result<()> {
        self.record(Recorder::flush)?;
        self.collector.envs.eval_envs = None;
        self.training.set_goal_rule(None);
        self.record(Recorder::close_dir);
        self.collector.close();
        Ok(())
    }

    /// In a forked process, lets go of all that is the parent's: its run directory, environments, workers
    /// and threads. None of it is dropped, since that would close it for the parent too, or wait for a thread
    /// that a fork does not have.
    #[doc(hidden)]
    pub fn leave_to_parent(&mut self) {
        self.record(Recorder::leave_to_parent);
        self.collector.leave_to_parent();
        let tape = Tape::with_threads(self.training.run.thread_count());
        std::mem::forget(std::mem::replace(&mut self.training.policy.tape, tape));
        std::mem::forget(self.training.overlap_pool.take());
    }
}

impl Drop for Agent {
    /// Only [`Agent::close`] can report a failure.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.record(Recorder::write_deferred_checkpoint);
        }
    }
}
