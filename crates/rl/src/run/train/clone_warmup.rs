//! Keeps a policy that was trained on a log from collapsing under critics that know nothing yet.
//!
//! Each update's change to the acting weights is scaled by a share, which is 0 at first and then grows to 1. With
//! Adam that is a learning rate of their own, whatever optimisers the algorithm has.

use crate::Policy;

/// The share grows over so many times the steps that it was 0 for.
const RISE: f64 = 10.0;

/// The acting weights before an update.
#[derive(Default)]
pub(super) struct CloneWarmup(Vec<f32>);

impl CloneWarmup {
    /// The share after so many `steps`, until it is 1.
    pub(super) fn share(steps: u64, warmup_steps: u64) -> Option<f32> {
        let risen = steps.saturating_sub(warmup_steps) as f64 / (RISE * warmup_steps as f64);
        (risen < 1.0).then_some((risen * risen) as f32)
    }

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
