//! The schedule of epsilon-greedy exploration.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Clock, unused_if};
use crate::maths::linear;

/// How epsilon, the share of uniformly random actions, falls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Exploration {
    /// The fraction of `schedule_steps` over which epsilon decays.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_fraction: f64,
    /// The initial epsilon: the probability of a random action, or in option-critic of a random
    /// option.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_initial_eps: f64,
    /// The final epsilon of epsilon-greedy exploration.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_final_eps: f64,
    /// An intermediate point of the decay: epsilon at `exploration_mid_steps`.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_mid_eps: Option<f64>,
    /// The environment step at which epsilon is `exploration_mid_eps`. If the decay ends before it,
    /// the point lies halfway.
    pub exploration_mid_steps: u64,
}

impl Default for Exploration {
    fn default() -> Self {
        Self {
            exploration_fraction: 0.2,
            exploration_initial_eps: 1.0,
            exploration_final_eps: 0.1,
            exploration_mid_eps: None,
            exploration_mid_steps: 1000,
        }
    }
}

impl Exploration {
    /// The present share of random actions.
    pub fn epsilon(&self, clock: &Clock) -> f64 {
        let (first, last) = (self.exploration_initial_eps, self.exploration_final_eps);
        let (time, turn) = (clock.steps as f64, self.exploration_mid_steps as f64);
        let end = self.exploration_fraction * clock.schedule_steps as f64;
        let turn = if turn < end { turn } else { end / 2.0 };
        match self.exploration_mid_eps {
            None => linear(first, last, time, end),
            Some(mid) if time < turn => linear(first, mid, time, turn),
            Some(mid) => linear(mid, last, time - turn, end - turn),
        }
    }

    /// No random actions at any time.
    pub(in crate::algo) fn off() -> Self {
        Self { exploration_initial_eps: 0.0, exploration_final_eps: 0.0, ..Self::default() }
    }

    pub(in crate::algo) fn is_off(&self) -> bool {
        self.is_constant() && self.exploration_final_eps == 0.0
    }

    fn is_constant(&self) -> bool {
        let last = self.exploration_final_eps;
        self.exploration_initial_eps == last
            && self.exploration_mid_eps.is_none_or(|mid| mid == last)
    }

    /// Its part of [`crate::extend::Algorithm::unused`].
    pub fn unused(&self) -> Vec<(&'static str, &'static str)> {
        let has_no_mid = self.exploration_mid_eps.is_none();
        let mid = unused_if(has_no_mid, &["exploration_mid_steps"], "exploration_mid_eps is none");
        [mid, unused_if(self.is_constant(), &["exploration_fraction"], "epsilon is constant")]
            .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epsilon_passes_through_its_points_and_then_stays() {
        let at = |schedule: &Exploration, steps| {
            let clock = Clock { steps, schedule_steps: 11_000, ..Clock::default() };
            (schedule.epsilon(&clock) * 1000.0).round() / 1000.0
        };
        let mut schedule = Exploration { exploration_final_eps: 0.0, ..Exploration::default() };
        assert_eq!([0, 1100, 2200, 99_999].map(|t| at(&schedule, t)), [1.0, 0.5, 0.0, 0.0]);
        (schedule.exploration_fraction, schedule.exploration_mid_eps) = (1.0, Some(0.2));
        assert_eq!([500, 1000, 6000, 99_999].map(|t| at(&schedule, t)), [0.6, 0.2, 0.1, 0.0]);
    }
}
