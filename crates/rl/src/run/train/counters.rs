//! Steps and updates so far, and the updates that they make due.

use serde::{Deserialize, Serialize};

use crate::algo::{Clock, Data, Replay};
use crate::data::Store;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub(crate) clock: Clock,
    /// Steps of the whole batch of environments.
    vector_steps: u64,
    /// Transitions that came from a log, and count as no steps.
    #[serde(rename = "logged")]
    pub(crate) logged_transitions: u64,
    #[serde(rename = "due")]
    pub(crate) updates_due: u64,
    /// Updates that the rollout has had.
    #[serde(rename = "index")]
    pub(crate) rollout_updates: usize,
    /// The steps of a team since the rollout began, where its store has a row for each agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) team_steps: Option<u64>,
    /// Whether the weights came from elsewhere, and so act better than chance during warm-up.
    pub(super) is_pretrained: bool,
    /// Whether they were trained on a log, by another algorithm.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_from_clone: bool,
    /// The last vector step whose round was seen to before it was taken. A step may fail, or only reset, and
    /// then comes again.
    #[serde(default)]
    overlapped_step: u64,
}

impl Counters {
    /// Counts some `transitions`, which complete one vector step or none.
    #[inline]
    pub(super) fn count_steps(&mut self, transitions: u64, vector_steps: u64) {
        self.clock.steps += transitions;
        self.vector_steps += vector_steps;
        self.team_steps.iter_mut().for_each(|steps| *steps += transitions);
    }

    /// The steps of the rollout that is in `store`.
    #[inline]
    pub(super) fn rollout_steps(&self, store: &Store) -> u64 {
        self.team_steps.unwrap_or(store.len() as u64)
    }

    /// Makes a round of updates due on every `train_freq`th vector step.
    #[inline]
    pub(super) fn schedule_replay(&mut self, replay: &Replay, n_envs: usize) {
        self.schedule_round(self.vector_steps, replay, n_envs);
    }

    /// The same, before that step.
    pub(super) fn schedule_overlap(&mut self, replay: &Replay, n_envs: usize) {
        let step = self.vector_steps + 1;
        if std::mem::replace(&mut self.overlapped_step, step) != step {
            self.schedule_round(step, replay, n_envs);
        }
    }

    #[inline]
    fn schedule_round(&mut self, vector_step: u64, replay: &Replay, n_envs: usize) {
        if vector_step.is_multiple_of(replay.train_freq) && self.can_learn(replay) {
            self.updates_due += replay.updates_of_round(n_envs);
        }
    }

    /// Whether the latest vector step has had its round.
    #[inline]
    pub(super) fn has_overlapped(&self) -> bool {
        self.overlapped_step == self.vector_steps
    }

    /// Makes a round of updates due without new steps. Schedules move on as if there had been some.
    pub(super) fn schedule_offline(&mut self, replay: &Replay, n_envs: usize) {
        self.updates_due = replay.updates_of_round(n_envs);
        self.clock.offline_steps += replay.train_freq * n_envs as u64;
    }

    /// Whether replay holds enough to learn from.
    #[inline]
    pub(super) fn can_learn(&self, replay: &Replay) -> bool {
        self.clock.steps + self.logged_transitions > replay.learning_starts
    }

    /// Whether actions are still uniformly random.
    #[inline]
    pub(super) fn is_warming_up(&self, data: Data) -> bool {
        let gathered = self.clock.steps + self.logged_transitions;
        matches!(data, Data::Replay(replay) if gathered < replay.learning_starts && !self.is_pretrained)
    }

    /// Whether every count is one that a run can reach.
    pub(super) fn is_valid(&self) -> bool {
        let Clock { steps, offline_steps, updates, .. } = self.clock;
        let counts = [steps, offline_steps, updates, self.logged_transitions, self.updates_due];
        counts.iter().chain(&self.team_steps).all(|&count| count < 1 << 53)
    }
}
