//! Running statistics that bring observations and rewards of any size near 1.

use std::ops::Range;

use crate::layout::shifted;
use crate::{Layout, Member, Step};

/// Adds `x`, the `count`th value, to a mean and variance (Welford, 1962).
#[inline]
fn add(x: f64, count: f64, mean: &mut f64, variance: &mut f64) {
    let before = x - *mean;
    *mean += before / count;
    *variance += (before * (x - *mean) - *variance) / count;
}

/// Maps each quantity to `clip((x - mean) / sqrt(variance + 1e-8), +-10)`. Switches and one-hot
/// choices keep mean 0 and variance 1, and so their values.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObsNormalizer {
    /// How many observations it has seen of each agent.
    pub count: Vec<f64>,
    /// The mean of each feature.
    pub mean: Vec<f64>,
    /// The variance of each feature.
    pub variance: Vec<f64>,
    /// Each agent's, with the switch that says whether it is there.
    quantities: Vec<(Vec<Range<usize>>, Option<usize>)>,
    shift: Vec<f32>,
    scale: Vec<f32>,
}

impl ObsNormalizer {
    /// The most deviations that a quantity counts for.
    pub const CLIP: f32 = 10.0;

    /// One that has seen nothing.
    pub fn new(layout: &Layout) -> Self {
        let width = layout.shape().vector;
        let of_member = |Member { layout, vector, presence, .. }: &Member| {
            (layout.quantities().map(|own| shifted(&own, vector.start)).collect(), *presence)
        };
        Self {
            count: vec![0.0; layout.agents()],
            mean: vec![0.0; width],
            variance: vec![1.0; width],
            quantities: match layout.members() {
                [] => vec![(layout.quantities().collect(), None)],
                members => members.iter().map(of_member).collect(),
            },
            shift: vec![0.0; width],
            scale: vec![1.0; width],
        }
    }

    /// Counts each observation that is new in `step`, once.
    pub fn update(&mut self, step: &Step) {
        for row in step.transitions() {
            if step.first[row] {
                self.add(step.obs.row(row).0);
            }
            self.add(step.next_obs.row(row).0);
        }
        self.refresh();
    }

    fn add(&mut self, vector: &[f32]) {
        for ((quantities, presence), count) in self.quantities.iter().zip(&mut self.count) {
            if presence.is_some_and(|switch| vector[switch] == 0.0) {
                continue;
            }
            *count += 1.0;
            for i in quantities.iter().cloned().flatten() {
                add(vector[i].into(), *count, &mut self.mean[i], &mut self.variance[i]);
            }
        }
    }

    /// Makes changes to the public fields take effect.
    pub fn refresh(&mut self) {
        self.shift.iter_mut().zip(&self.mean).for_each(|(shift, &mean)| *shift = mean as f32);
        for (scale, variance) in self.scale.iter_mut().zip(&self.variance) {
            *scale = (variance + 1e-8).sqrt().recip() as f32;
        }
    }

    /// What is taken from each feature, and what it is then multiplied by.
    pub fn shift_and_scale(&self) -> [&[f32]; 2] {
        [&self.shift, &self.scale]
    }

    /// What a feature is divided by.
    #[inline]
    pub fn deviation(&self, feature: usize) -> f32 {
        self.scale[feature].recip()
    }

    /// Normalises rows of features in place. An absent agent keeps its zeros.
    pub fn apply(&self, vectors: &mut [f32]) {
        for row in vectors.chunks_exact_mut(self.shift.len().max(1)) {
            for (x, (shift, scale)) in row.iter_mut().zip(self.shift.iter().zip(&self.scale)) {
                *x = ((*x - shift) * scale).clamp(-Self::CLIP, Self::CLIP);
            }
            for (quantities, presence) in &self.quantities {
                if presence.is_some_and(|switch| row[switch] == 0.0) {
                    quantities.iter().for_each(|range| row[range.clone()].fill(0.0));
                }
            }
        }
    }
}

/// Tracks the standard deviation of the discounted return, which rewards are divided by.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RewardNormalizer {
    /// How many returns it has seen.
    pub count: f64,
    /// Their mean.
    pub mean: f64,
    /// Their variance.
    pub variance: f64,
    /// The discounted return so far of each agent in each environment.
    pub returns: Vec<f64>,
}

impl RewardNormalizer {
    /// Counts the [`Step::agent_rewards`] of `step` as these `rewards`. Its rows are the environments from
    /// `first_env` on. A team's agents share one scale.
    pub fn update(&mut self, step: &Step, rewards: &[f64], first_env: usize, gamma: f64) {
        let agents = rewards.len() / step.rows();
        self.returns.resize(self.returns.len().max((first_env + step.rows()) * agents), 0.0);
        for row in step.transitions() {
            for (place, reward) in (row * agents..).zip(&rewards[row * agents..][..agents]) {
                let sum = &mut self.returns[first_env * agents + place];
                *sum = reward + if step.first[row] { 0.0 } else { gamma * *sum };
                if step.shares.get(place).is_none_or(|share| share.acted) {
                    self.count += 1.0;
                    add(*sum, self.count, &mut self.mean, &mut self.variance);
                }
            }
        }
    }

    /// What to divide rewards by. It is at least a tenth of the mean return, so that returns which
    /// hardly vary are not blown up, and 1 while every reward has been 0.
    pub fn scale(&self) -> f64 {
        let scale = self.variance.sqrt().max(0.1 * self.mean.abs());
        if scale > 1e-30 { scale } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outcome, Space, Spaces};

    /// Episodes of observations 1000, 1002, 1004 beside a choice, each paying 2 and then 4.
    fn two_episodes(mut each: impl FnMut(&Layout, &Step)) {
        let space = Space::Tuple(vec![Space::unbounded(1), Space::discrete(2)]);
        let layout = Layout::new(Spaces::new(space, Space::discrete(2))).unwrap();
        let mut step = Step::new(&layout, 1, &[]);
        for _ in 0..2 {
            step.start(&layout, 0, &[1000.0, 0.0].into()).unwrap();
            for t in [2.0, 4.0] {
                step.begin();
                step.finish(&layout, 0, &[1000.0 + t, 0.0].into(), Outcome::new(t, t == 4.0))
                    .unwrap();
                each(&layout, &step);
            }
        }
    }

    #[test]
    fn each_observation_counts_once_and_choices_are_left_alone() {
        let mut normalizer = None;
        two_episodes(|layout, step| {
            normalizer.get_or_insert(ObsNormalizer::new(layout)).update(step)
        });
        let normalizer = normalizer.unwrap();
        assert_eq!((normalizer.count[0], normalizer.mean[0]), (6.0, 1002.0));
        let mut rows = [1004.0, 1.0, 0.0, -5.0, 0.0, 1.0];
        normalizer.apply(&mut rows);
        assert!((rows[0] - 1.5_f32.sqrt()).abs() < 1e-6);
        assert_eq!(rows[1..], [1.0, 0.0, -10.0, 0.0, 1.0]);
    }

    #[test]
    fn the_reward_scale_is_the_deviation_of_returns_within_episodes() {
        let mut normalizer = RewardNormalizer::default();
        assert_eq!(normalizer.scale(), 1.0);
        two_episodes(|_, step| normalizer.update(step, &step.reward, 0, 0.5));
        assert!((normalizer.scale() - 1.5).abs() < 1e-12, "the returns are 2, 5, 2, 5");
    }
}
