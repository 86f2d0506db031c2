//! The loop that the caller owns. All is in the environment's units.

use std::time::Instant;

use kestrel_env::Observation;

use super::parts::Agent;
use crate::run::collect::Transition;
use crate::run::intervals::TICK;
use crate::{Result, error::invalid};

impl Agent {
    /// An action for `obs` that explores, as in training.
    pub fn act(&mut self, obs: &Observation) -> Result<&[f64]> {
        self.act_batch(std::slice::from_ref(obs))
    }

    /// [`Agent::act`] for up to `n_envs` environments, one action after another.
    pub fn act_batch(&mut self, obs: &[Observation]) -> Result<&[f64]> {
        self.check_rows(obs.len())?;
        self.collector.act(obs, &mut self.training)
    }

    /// Takes in one step. Its action is what was really done, which need not be what `act` gave.
    pub fn observe(&mut self, transition: Transition) -> Result<()> {
        self.observe_batch(&[transition])
    }

    /// [`Agent::observe`] for up to `n_envs` environments, which keep their order from call to call.
    pub fn observe_batch(&mut self, transitions: &[Transition]) -> Result<()> {
        self.check_rows(transitions.len())?;
        if self.training.trainer().data().is_offline() {
            let name = self.settings().algorithm();
            return Err(invalid!("{name} learns from a log; give it steps with add_transitions"));
        }
        self.check_data(false)?;
        self.open_goal_rule()?;
        // A rollout cannot grow in the middle of its updates.
        while self.training.counters.rollout_updates > 0 {
            self.training.update()?;
        }
        self.record(|recorder, parts| recorder.before_step(Instant::now(), parts))?;
        self.collector.observe(transitions, &mut self.training)
    }

    /// Takes the gradient steps that the settings make due, and returns their number. With replay
    /// and no step since the last call, it takes `gradient_steps` more on what is stored.
    pub fn update(&mut self) -> Result<u64> {
        let (before, mut is_due) = (self.updates(), self.schedule_updates()?);
        while is_due {
            is_due = self.update_until_tick()?;
        }
        Ok(self.updates() - before)
    }

    /// The start of [`Agent::update`]. Returns whether any is due.
    #[doc(hidden)]
    pub fn schedule_updates(&mut self) -> Result<bool> {
        self.open_goal_rule()?;
        if !self.collector.take_has_observed() {
            self.check_data(false)?;
            self.record(|recorder, parts| recorder.before_step(Instant::now(), parts))?;
            match self.training.trainer().data().is_offline() {
                true => self.training.add_offline_step(),
                false => self.training.schedule_offline_updates(),
            }
        }
        Ok(self.training.has_updates_due())
    }

    /// The rest of it, a fraction of a second at a time. Returns whether more is due.
    #[doc(hidden)]
    pub fn update_until_tick(&mut self) -> Result<bool> {
        let start = Instant::now();
        while self.training.has_updates_due() && start.elapsed() < TICK {
            self.training.update()?;
        }
        self.recorder.metrics.state.train_seconds += start.elapsed().as_secs_f64();
        Ok(self.training.has_updates_due())
    }

    fn check_rows(&self, rows: usize) -> Result<()> {
        match self.training.run.n_envs {
            _ if rows == 0 => Err(invalid!("the batch is empty")),
            n if rows > n => {
                Err(invalid!("the batch has {rows} rows; set n_envs, which is {n}, to that"))
            }
            _ => Ok(()),
        }
    }
}
