//! The largest discounted return, for critics whose values must stay within fixed atoms.

use serde::{Deserialize, Serialize};

/// Keeps scaled returns within a `limit` (Lee et al., 2025, arXiv:2502.15280).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReturnBound {
    /// The largest size that a scaled return is to have.
    pub limit: f64,
    /// The largest size that a return has had: raw, and centred.
    pub largest: [f64; 2],
}

impl ReturnBound {
    /// One that has seen no return.
    pub fn new(limit: f64) -> Self {
        Self { limit, largest: [0.0; 2] }
    }

    /// Counts the returns of an `episode` so far. Values look past a time limit, so if it is `truncated` they are
    /// taken as if its rewards went on at the same rate.
    #[inline]
    pub(super) fn add(&mut self, episode: &Episode, truncated: bool, gamma: f64) {
        let share = if truncated && gamma < 1.0 { 1.0 - gamma.powf(episode.steps) } else { 1.0 };
        self.largest = [0, 1].map(|i| self.largest[i].max(episode.returns[i].abs() / share));
    }

    /// The least that rewards must be divided by, where `peak` is the usual large one.
    pub(super) fn min_scale(&self, is_centred: bool, peak: f64) -> f64 {
        self.largest[usize::from(is_centred)].max(peak) / self.limit
    }
}

/// What a bound knows of an episode under way.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Episode {
    steps: f64,
    /// Its discounted return: raw, and centred.
    returns: [f64; 2],
}

impl Episode {
    #[inline]
    pub(super) fn add(&mut self, rewards: [f64; 2], gamma: f64) {
        self.steps += 1.0;
        self.returns = [0, 1].map(|i| rewards[i] + gamma * self.returns[i]);
    }
}
