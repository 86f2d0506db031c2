//! The quantile Huber loss, as one operation, so that its table of pairs is never stored.

use super::{Op, Var};
use crate::buffer::LINE;
use crate::kernel::vectorized;

/// Quantiles that are taken together.
const LANES: usize = 8;

impl Var<'_> {
    /// For each row of quantiles z at `fractions` tau, against the same row of `targets` y:
    /// sum_i mean_j |tau_i - 1(u < 0)| huber(u) / kappa, where u = y_j - z_i.
    ///
    /// Only the quantiles get a gradient.
    #[track_caller]
    pub fn quantile_huber(self, fractions: Self, targets: Self, kappa: f32) -> Self {
        self.expect_beside(fractions, self.shape());
        self.expect_beside(targets, [self.rows, targets.cols]);
        let (cols, scale) = (self.cols, (kappa * targets.cols as f32).recip());
        let kept = (self.rows * cols).next_multiple_of(LINE);
        self.tape.record_keeping(kept, self.rows, 1, |earlier, slopes, out| {
            let [z, tau, y] = [self, fractions, targets].map(|var| earlier.get(var.node));
            vectorized!(for (row, out) in out.iter_mut().enumerate() {
                let y = &y[row * targets.cols..][..targets.cols];
                *out = 0.0;
                for start in (row * cols..(row + 1) * cols).step_by(LANES) {
                    let len = LANES.min((row + 1) * cols - start);
                    let (losses, pulls) = against(padded(z, start), padded(tau, start), y, kappa);
                    *out += scale * losses[..len].iter().sum::<f32>();
                    for (slope, pull) in slopes[start..start + len].iter_mut().zip(pulls) {
                        *slope = -scale * pull;
                    }
                }
            });
            Op::RowJacobian(self.node)
        })
    }
}

#[inline(always)]
fn padded(values: &[f32], start: usize) -> [f32; LANES] {
    let near_the_end = || std::array::from_fn(|i| values.get(start + i).copied().unwrap_or(0.0));
    values[start..].first_chunk().copied().unwrap_or_else(near_the_end)
}

/// Each quantile's weighted Huber loss and its slope in u, summed over the targets.
#[inline(always)]
fn against(
    z: [f32; LANES],
    tau: [f32; LANES],
    targets: &[f32],
    kappa: f32,
) -> ([f32; LANES], [f32; LANES]) {
    let (mut losses, mut pulls) = ([0.0; LANES], [0.0; LANES]);
    for y in targets {
        for i in 0..LANES {
            let u = y - z[i];
            let capped = if u > kappa { kappa } else { u };
            let capped = if capped < -kappa { -kappa } else { capped };
            let pull = capped * if u < 0.0 { 1.0 - tau[i] } else { tau[i] };
            losses[i] += pull * (u - 0.5 * capped);
            pulls[i] += pull;
        }
    }
    (losses, pulls)
}
