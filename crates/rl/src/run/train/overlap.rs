//! A round of updates from replay, taken while the environments step.
//!
//! The order is always: choose the actions, take the round, add the step. Neither the round nor the environments read
//! what the other writes, so a thread changes no result. Nothing is left under way between two steps.

use kestrel_nn::ThreadPool;

use super::Training;
use crate::Result;
use crate::algo::{Data, Replay};

/// The rest of a longer round follows the step, where it can be interrupted.
const MOST_UPDATES: u64 = 64;

impl Data<'_> {
    #[inline]
    pub(super) fn overlaps(self) -> bool {
        matches!(self, Data::Replay(Replay { overlap: true, .. }))
    }
}

impl Training {
    /// Calls `step_envs` on this thread, beside any round that overlaps its step.
    #[inline]
    pub(crate) fn update_beside(&mut self, step_envs: impl FnOnce() -> Result<()>) -> Result<()> {
        let Data::Replay(replay @ Replay { overlap: true, .. }) =
            self.learners[0].updater.trainer.data()
        else {
            return step_envs();
        };
        self.counters.schedule_overlap(replay, self.run.n_envs);
        if !self.has_updates_due() {
            return step_envs();
        }
        let new = || ThreadPool::new(self.run.thread_count().min(2));
        let mut pool = self.overlap_pool.take().unwrap_or_else(new);
        let updates = self.counters.updates_due.min(MOST_UPDATES);
        let (stepped, updated) =
            pool.join(step_envs, || (0..updates).try_for_each(|_| self.update()));
        self.overlap_pool = Some(pool);
        if let (Err(_), Err(unreported)) = (&stepped, &updated) {
            self.warnings.add(unreported.to_string());
        }
        stepped.and(updated)
    }
}
