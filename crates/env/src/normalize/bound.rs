//! The largest discounted return, for critics whose values must stay within fixed atoms.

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

    /// Counts the raw and the centred return so far.
    #[inline]
    pub(super) fn add(&mut self, returns: [f64; 2]) {
        self.largest = [0, 1].map(|i| self.largest[i].max(returns[i].abs()));
    }

    /// Counts those of an episode that is cut short after so many `steps`. Values look past that, so they
    /// are taken as if its rewards went on at the same rate.
    pub(super) fn add_truncated(&mut self, returns: [f64; 2], steps: f64, gamma: f64) {
        let share = 1.0 - gamma.powf(steps);
        self.add(returns.map(|sum| if share > 0.0 { sum / share } else { sum }));
    }

    /// The least that rewards must be divided by, where `peak` is the usual large one.
    pub(super) fn min_scale(&self, is_centred: bool, peak: f64) -> f64 {
        self.largest[usize::from(is_centred)].max(peak) / self.limit
    }
}
