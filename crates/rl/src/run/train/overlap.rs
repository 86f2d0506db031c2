//! A round of updates from replay, taken while the environments step.
//!
//! The order is always: choose the actions, take the round, add the step. Neither the round nor the environments read
//! what the other writes, so a thread changes no result. Nothing is left under way between two steps.

use std::panic::resume_unwind;
use std::thread;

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
        let Data::Replay(replay @ Replay { overlap: true, .. }) = self.updater.trainer.data()
        else {
            return step_envs();
        };
        self.counters.schedule_overlap(replay);
        let left = self.counters.updates_due.saturating_sub(MOST_UPDATES);
        let is_threaded = self.has_two_threads && self.has_updates_due();
        let mut round = || (left..self.counters.updates_due).try_for_each(|_| self.update());
        let (stepped, updated) = match is_threaded {
            true => thread::scope(|scope| {
                let helper = thread::Builder::new().spawn_scoped(scope, &mut round).ok();
                let stepped = step_envs();
                (stepped, helper.map(|own| own.join().unwrap_or_else(|why| resume_unwind(why))))
            }),
            false => (step_envs(), None),
        };
        let updated = updated.unwrap_or_else(round);
        if let (Err(_), Err(unreported)) = (&stepped, &updated) {
            self.warnings.add(unreported.to_string());
        }
        stepped.and(updated)
    }
}
