//! The size that rewards keep reaching, by which an outlier is told from a rare reward that matters.

use serde::{Deserialize, Serialize};

use super::OUTLIER;

/// Of occasions in a row that all have outliers, as in an outage, one in this many counts.
const OUTAGE: u64 = 8;

/// The size that has come on three occasions, or on as many as there were. 0 before any.
#[inline]
pub(super) fn usual(peaks: &[f64; 3]) -> f64 {
    peaks.iter().copied().rfind(|&peak| peak > 0.0).unwrap_or(0.0)
}

/// The most that a reward counts for, where the `usual` size is known.
#[inline]
pub(super) fn limit(usual: f64) -> f64 {
    if usual > 0.0 { OUTLIER * usual } else { f64::INFINITY }
}

fn insert(peaks: &mut [f64; 3], peak: f64) {
    peaks[2] = peaks[2].max(peak);
    peaks.sort_unstable_by(|a, b| b.total_cmp(a));
}

/// Keeps the three largest peaks, from the top, of the occasions that steps are divided into.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Occasions {
    /// The largest size in the present one.
    peak: f64,
    count: u64,
    /// How many in a row have had an outlier.
    outlying: u64,
    /// The last that came anywhere near the usual size, and the peaks since then.
    last_large: u64,
    peaks_since: [f64; 3],
}

impl Occasions {
    /// The steps of each environment in one.
    pub(super) const STEPS: usize = 16;

    #[inline]
    pub(super) fn add(&mut self, size: f64) {
        self.peak = self.peak.max(size);
    }

    /// Ends the present one. Peaks that dwarf all of the last three quarters of the run are forgotten.
    pub(super) fn end(&mut self, peaks: &mut [f64; 3]) {
        let peak = std::mem::take(&mut self.peak);
        self.count += 1;
        self.outlying = if peak > limit(usual(peaks)) { self.outlying + 1 } else { 0 };
        if self.outlying.saturating_sub(1).is_multiple_of(OUTAGE) {
            insert(peaks, peak);
        }
        if OUTLIER * OUTLIER * peak >= usual(peaks) {
            return (self.last_large, self.peaks_since) = (self.count, [0.0; 3]);
        }
        insert(&mut self.peaks_since, peak);
        if self.count > self.last_large.saturating_mul(4).max(64) && self.peaks_since[2] > 0.0 {
            *peaks = self.peaks_since;
        }
    }
}
