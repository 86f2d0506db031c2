//! Keeps a policy that was trained on a log from collapsing under critics that know nothing yet.
//!
//! Each update's change to the acting weights is scaled by a share, which is 0 at first and then grows to 1. With
//! Adam that is a learning rate of their own, whatever optimizers the algorithm has. With replay, the critics
//! meanwhile learn from longer returns, and the actor is drawn to the stored actions.

use super::counters::Counters;
use crate::Policy;
use crate::algo::{Data, Run};

/// The share grows over so many times the steps that it was 0 for.
const RISE: f64 = 10.0;
/// The steps of a return at first. With one, critics learn what pays at once long before what it leads to.
const HORIZON: f32 = 10.0;
/// Ten times that of TD3+BC, whose critics have had a whole log.
const IMITATION_WEIGHT: f32 = 4.0;

/// How far the actor has been set free, from 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct WarmupProgress(f32);

impl WarmupProgress {
    /// None unless the run started from a clone, and once the actor is free. Steps count from the first update.
    pub(super) fn of(counters: &Counters, run: &Run, data: Data) -> Option<Self> {
        let idle = match data {
            Data::Replay(replay) => {
                replay.learning_starts.saturating_sub(counters.logged_transitions)
            }
            _ => 0,
        };
        let (steps, held) = (counters.clock.time().saturating_sub(idle), run.clone_warmup_steps);
        let risen = steps.saturating_sub(held) as f64 / (RISE * held as f64);
        (counters.is_from_clone && risen < 1.0).then_some(Self(risen as f32))
    }

    pub(super) fn share(self) -> f32 {
        self.0 * self.0
    }

    /// The fewest steps of a return.
    pub(super) fn horizon(self) -> usize {
        (HORIZON * (1.0 - self.0)).ceil() as usize
    }

    pub(super) fn imitation_weight(self) -> f32 {
        IMITATION_WEIGHT * (1.0 - self.0).powi(4)
    }
}

/// The acting weights before an update.
#[derive(Default)]
pub(super) struct CloneWarmup(Vec<f32>);

impl CloneWarmup {
    pub(super) fn remember(&mut self, policy: &mut Policy) {
        self.0.clear();
        policy.visit_acting_weights(|weights| self.0.extend_from_slice(weights));
    }

    /// Keeps a `share` of how the weights have changed since [`CloneWarmup::remember`].
    pub(super) fn damp(&self, policy: &mut Policy, share: f32) {
        let mut before = self.0.iter();
        policy.visit_acting_weights(|weights| {
            weights.iter_mut().zip(&mut before).for_each(|(x, old)| *x = old + share * (*x - old));
        });
    }
}
