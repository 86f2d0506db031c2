//! Environments that the learner's own thread steps.

use std::time::Instant;

use kestrel_env::{Step, VecEnv};

use super::state::{CollectorState, SteppedBy};
use crate::Result;
use crate::run::envs::{error_at_step, seeds};
use crate::run::train::Training;

pub(super) struct LocalEnvs {
    pub(super) envs: Box<dyn VecEnv>,
    /// Whether the one environment has ended an episode, and has yet to be reset.
    pub(super) awaits_reset: bool,
    /// The latest actions, in the environment's units.
    actions: Vec<f64>,
}

impl LocalEnvs {
    pub(super) fn new(envs: Box<dyn VecEnv>) -> Self {
        Self { envs, awaits_reset: false, actions: Vec::new() }
    }

    /// Takes the step that follows `step`, and adds it to `training`. If it `defers_reset`, the reset
    /// after an episode's end waits for the next call.
    #[inline]
    pub(super) fn step(
        &mut self,
        step: &mut Step,
        state: &mut CollectorState,
        training: &mut Training,
        defers_reset: bool,
    ) -> Result<()> {
        let Self { envs, awaits_reset, actions } = self;
        let failed = error_at_step(training.steps());
        step.restarts = !defers_reset;
        // Should an environment fail, nobody knows its state.
        let is_started =
            std::mem::replace(&mut state.stepped_by, SteppedBy::Nobody) == SteppedBy::Collector;
        if std::mem::take(awaits_reset) || !is_started {
            let start = Instant::now();
            if is_started {
                envs.restart(step).map_err(failed)?;
            } else {
                training.behavior.reset();
                state.episodes.forget_lives();
                envs.reset(&seeds(&mut state.env_seeds, step.rows()), step).map_err(failed)?;
            }
            state.env_seconds += start.elapsed().as_secs_f64();
        }
        step.begin();
        training.behavior.act(&mut training.policy, &step.obs, &mut step.action);
        training.behavior.play_opponents(&training.policy, step);
        actions.resize(step.action.len(), 0.0);
        training.policy.layout.action().decode(&step.action, actions);
        training.update_beside(|| {
            let start = Instant::now();
            envs.step(actions, step).map_err(failed)?;
            state.env_seconds += start.elapsed().as_secs_f64();
            Ok(())
        })?;
        *awaits_reset = !step.restarts && step.alive[0] && step.ended(0);
        training.check_env_cost(step)?;
        training.add_step(step);
        Ok(())
    }
}
