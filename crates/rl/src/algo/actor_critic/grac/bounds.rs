//! The lowest and the highest that a value can be, going by the rewards and episodes so far.

use std::collections::VecDeque;

use kestrel_env::{RewardScaling, Step};
use kestrel_nn::Var;
use serde::{Deserialize, Serialize};

use super::Grac;
use crate::algo::Log;
use crate::maths::returns::discounted_steps;

/// In the units that are learned.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) low: f32,
    pub(super) high: f32,
    pub(super) best_reward: f32,
}

impl Bounds {
    pub(super) const NONE: Self =
        Self { low: f32::NEG_INFINITY, high: f32::INFINITY, best_reward: f32::INFINITY };

    pub(super) fn apply(self, q: Var<'_>) -> Var<'_> {
        q.clamp(self.low, self.high)
    }

    /// The most that the single critic's pessimism takes, and that a search may gain.
    pub(super) fn margin(self) -> f32 {
        0.05 * self.high
    }

    /// r + discount value, within the bounds unless the episode has ended.
    pub(super) fn target<'t>(
        self,
        reward: Var<'t>,
        discount: Var<'t>,
        value: Var<'t>,
        log: &mut Log,
    ) -> Var<'t> {
        let free = reward + discount * value;
        free.tape().constant_from([free, discount], free.shape(), |[free, discount], y| {
            for (y, (&free, &discount)) in y.iter_mut().zip(free.iter().zip(discount)) {
                *y = if discount == 0.0 { free } else { free.clamp(self.low, self.high) };
            }
            let boxed = y.iter().zip(free).filter(|(y, free)| y != free).count();
            self.high
                .is_finite()
                .then(|| log.add("train/boxed_fraction", boxed as f64 / y.len() as f64));
        })
    }
}

/// The minimum of the last `WINDOW` values.
#[derive(Default, Serialize, Deserialize)]
struct RollingMin<const WINDOW: u64> {
    /// Each with its number. They rise, since one that a later one undercuts can never be the minimum.
    candidates: VecDeque<(u64, f64)>,
    count: u64,
}

impl<const WINDOW: u64> RollingMin<WINDOW> {
    fn add(&mut self, value: f64) {
        while self.candidates.back().is_some_and(|&(_, earlier)| earlier >= value) {
            self.candidates.pop_back();
        }
        self.candidates.reserve(1024_usize.saturating_sub(self.candidates.len()));
        self.candidates.push_back((self.count, value));
        self.count += 1;
        if self.candidates[0].0 + WINDOW < self.count {
            self.candidates.pop_front();
        }
    }

    fn get(&self) -> Option<f64> {
        self.candidates.front().map(|&(_, min)| min)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Extremes {
    best_reward: f64,
    worst_reward: RollingMin<100_000>,
    longest: u64,
    shortest: RollingMin<1000>,
    /// The length so far of each environment's episode.
    running: Vec<u64>,
    /// Whether an episode has broken off, as in a shuffled log, so that any length is possible.
    has_gaps: bool,
    /// Whether the critics may know of more than has been seen here, where no episode has ended yet.
    is_behind: bool,
}

impl Extremes {
    pub(super) fn count(&mut self, step: &Step, rewards: &[f64], first_env: usize) {
        self.running.resize(self.running.len().max(first_env + step.rows()), 0);
        for row in step.transitions() {
            let length = &mut self.running[first_env + row];
            self.has_gaps |= step.first[row] && *length > 0;
            *length = if step.first[row] { 1 } else { *length + 1 };
            let best = if self.longest == 0 { rewards[row] } else { self.best_reward };
            (self.longest, self.best_reward) = (self.longest.max(*length), best.max(rewards[row]));
            self.worst_reward.add(rewards[row]);
            if step.ended(row) {
                self.shortest.add(std::mem::take(length) as f64);
            }
        }
    }

    /// Notes that the critics have come from elsewhere.
    pub(super) fn mark_pretrained(&mut self) {
        self.is_behind = true;
    }

    pub(super) fn bounds(&self, config: &Grac, scaling: RewardScaling) -> Bounds {
        let run = &config.run;
        if self.is_behind && self.shortest.get().is_none() {
            return Bounds::NONE;
        }
        let sum = |steps| discounted_steps(run.gamma, steps);
        let learned = |reward| scaling.on_average(reward);
        let longest = sum(if self.has_gaps { 1e6 } else { self.longest as f64 });
        let given = |reward: Option<f64>| reward.map(|reward| learned(run.transformed(reward)));
        // The best reward must be positive. Unless it is given as that, it counts as at least 1, or if
        // normalized as one whose return would be 1.
        let floor = if run.normalize_reward { longest.recip() } else { 1.0 };
        let best = learned(self.best_reward)
            .max(given(config.reward_max).filter(|&max| max > 0.0).unwrap_or(floor));
        let worst =
            self.worst_reward.get().map(learned).into_iter().chain(given(config.reward_min));
        let worst = worst.reduce(f64::min).unwrap_or(0.0);
        let low =
            worst * if worst >= 0.0 { sum(self.shortest.get().unwrap_or(1.0)) } else { longest };
        let high = (best * longest) as f32;
        Bounds { low: (low as f32).min(high), high, best_reward: best as f32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minimum_is_forgotten_when_it_leaves_the_window() {
        let mut min = RollingMin::<3>::default();
        let seen = [5.0, 1.0, 4.0, 3.0, 6.0, 7.0, 8.0].map(|value| {
            min.add(value);
            min.get().unwrap()
        });
        assert_eq!(seen, [5.0, 1.0, 1.0, 1.0, 3.0, 3.0, 6.0]);
    }
}
