//! The time that schedules run on.

use serde::{Deserialize, Serialize};

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clock {
    /// Environment steps, summed over environments.
    pub steps: u64,
    /// The steps that would have led to the updates which the caller ran with no new experience.
    pub offline_steps: u64,
    /// Gradient steps.
    pub updates: u64,
    /// The environment steps over which schedules run.
    pub schedule_steps: u64,
    /// The times between which learning rates fall, once a run has gone on past its first plan.
    #[serde(default)]
    pub(crate) restart: Option<[u64; 2]>,
    /// The `schedule_steps` that the run began with, or 0 if that is not known.
    #[serde(default)]
    pub(crate) first_plan: u64,
}

/// Where the length of schedules comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Planned {
    /// The setting `schedule_steps`.
    Schedule,
    /// The setting `steps`.
    Run,
    /// The calls of `learn` so far.
    Calls,
}

impl Clock {
    /// The steps, and those that offline updates stand for.
    pub fn time(&self) -> u64 {
        self.steps + self.offline_steps
    }

    /// The times between which learning rates fall.
    pub(crate) fn decay_interval(&self) -> [u64; 2] {
        self.restart.unwrap_or([0, self.schedule_steps])
    }

    /// Follows a plan for schedules of `length`. If that is only the run's own length, a longer one gets
    /// rates that start afresh, since they may have fallen all the way. A run that is short of the end which
    /// it was given only moves that.
    ///
    /// Updates that come after every `round` of steps read the rates at its end. So these last one round past
    /// the run, and are then about half their start on average, however few steps are added.
    pub(crate) fn plan(&mut self, length: u64, planned: Planned, round: u64) {
        let ([from, _], before) =
            (self.decay_interval(), std::mem::replace(&mut self.schedule_steps, length));
        if self.time() == 0 {
            self.first_plan = length;
        }
        if length != before {
            let goes_on = length < before || (planned == Planned::Run && self.steps < before);
            let from = if goes_on && self.steps > 0 { from } else { self.time() };
            let end = (length + self.offline_steps).max(from.saturating_add(round));
            self.restart = (planned != Planned::Schedule && self.time() > 0)
                .then_some([from, end.saturating_add(round)]);
        }
    }

    /// Starts the rates afresh if they have fallen all the way, and a run of `steps` continues. They then fall
    /// until its end, or if that has passed, for as long again. They are read at the start of a `rollout`, and
    /// the last step of `n_envs` environments may pass the end.
    pub(crate) fn restart_finished_decay(&mut self, steps: u64, rollout: u64, n_envs: u64) {
        let (time, end) =
            (self.time().saturating_sub(rollout), steps.saturating_add(self.offline_steps));
        let slack = if rollout > 0 { 0 } else { n_envs };
        if time >= self.decay_interval()[1].saturating_add(slack) {
            self.restart = Some([time, if end > time { end } else { 2 * time }]);
        }
    }
}
