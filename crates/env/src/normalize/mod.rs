//! Running statistics that bring observations and rewards near 1, whatever their unit and offset, and
//! which one odd value does not spoil.

mod bound;
mod observations;
mod peaks;
mod rewards;
mod samples;

pub use bound::ReturnBound;
pub use observations::{ObsNormalizer, Origin};
pub use rewards::{RewardNormalizer, RewardScaling};
pub use samples::Items;

/// How many times the usual size a value may have before it counts as an outlier.
const OUTLIER: f64 = 20.0;

/// Adds `x`, the `count`th value, to a mean and variance (Welford, 1962).
#[inline]
fn add(x: f64, count: f64, mean: &mut f64, variance: &mut f64) {
    if count == 1.0 {
        return (*mean, *variance) = (x, 0.0);
    }
    let (before, share) = (x - *mean, count.recip());
    *mean += before * share;
    *variance += (before * (x - *mean) - *variance) * share;
}
