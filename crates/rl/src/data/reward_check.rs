//! Whether an environment's rewards follow its `compute_reward` one for one, by a regression of the first on the
//! second. They may have terms of their own beside it.

use crate::{Result, error::invalid};

const FEWEST: f64 = 32.0;
/// More steps count as so many, or a term of its own that only goes along with the rule would tell in the end.
const MOST: f64 = 256.0;

#[derive(Default)]
pub(super) struct RewardCheck {
    /// The rows of replay that have been counted.
    is_counted: Vec<bool>,
    count: f64,
    // Of the rule's reward x and the real one y: the means, the sums of products about those, and the range of x.
    means: [f64; 2],
    xx: f64,
    xy: f64,
    yy: f64,
    range: Option<[f64; 2]>,
}

impl RewardCheck {
    pub(super) fn add(&mut self, row: usize, [x, y]: [f64; 2]) {
        self.is_counted.resize(self.is_counted.len().max(row + 1), false);
        if std::mem::replace(&mut self.is_counted[row], true) {
            return;
        }
        self.count += 1.0;
        let [dx, dy] = [x - self.means[0], y - self.means[1]];
        self.means = [self.means[0] + dx / self.count, self.means[1] + dy / self.count];
        self.xx += dx * (x - self.means[0]);
        self.xy += dx * (y - self.means[1]);
        self.yy += dy * (y - self.means[1]);
        self.range = Some(self.range.map_or([x, x], |[low, high]| [low.min(x), high.max(x)]));
    }

    pub(super) fn verdict(&self) -> Result<()> {
        let Self { count, means: [x, _], xx, xy, yy, range, .. } = *self;
        let slope = xy / xx;
        let error = ((yy - slope * xy).max(0.0) / xx / (count.min(MOST) - 2.0)).sqrt();
        // A step or two that rounding puts on the other side of a threshold must not count.
        let largest = range.map_or(0.0, |[low, high]| (x - low).max(high - x).powi(2));
        let varies = xx > 3.0 * largest && xx > 1e-10 * count * x * x;
        if count >= FEWEST && varies && (slope - 1.0).abs() > (10.0 * error).max(0.4) {
            return Err(invalid!(
                "the environment's rewards change by {slope:.3} times those of its compute_reward, so her would mix two \
                 tasks; let a wrapper that changes rewards or goals define compute_reward too, or set her to false"
            ));
        }
        Ok(())
    }
}
