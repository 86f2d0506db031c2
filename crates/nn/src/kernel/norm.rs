//! Layer norm, which goes by rows, and batch norm, which goes by columns.
//!
//! n = (x - mean) / sqrt(variance + epsilon), and y = n gain + bias
//! dx = (g - mean(g) - n mean(g n)) / sqrt(variance + epsilon), where g = dy gain
//!
//! Variances are summed about their means, so a large offset costs no precision. The order of each sum
//! does not depend on the instruction set.

use super::{maths, vectorized};
use crate::layer::Layer;

const LANES: usize = 16;

/// What follows the normalisation.
#[derive(Clone, Copy)]
pub(crate) struct Affine<'a> {
    pub(crate) gain: &'a [f32],
    pub(crate) bias: &'a [f32],
    pub(crate) relu: bool,
}

/// What a backward pass reads.
#[derive(Clone, Copy)]
pub(crate) struct Normed<'a> {
    pub(crate) x: &'a [f32],
    pub(crate) dy: &'a [f32],
    pub(crate) gain: &'a [f32],
    /// As the forward pass left it.
    pub(crate) kept: &'a [f32],
}

#[inline(always)]
fn inverse_deviation(variance: f32) -> f32 {
    (variance + Layer::EPSILON).sqrt().recip()
}

/// The sum of `term` over the pairs of `a` and `b`.
#[inline(always)]
fn sum(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for i in 0..LANES {
            lanes[i] += term(a[i], b[i]);
        }
    }
    let mut total = 0.0;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += term(a, b);
    }
    let half: [f32; 8] = std::array::from_fn(|i| lanes[i] + lanes[i + 8]);
    let quarter: [f32; 4] = std::array::from_fn(|i| half[i] + half[i + 4]);
    total + ((quarter[0] + quarter[2]) + (quarter[1] + quarter[3]))
}

/// Layer norm. `kept` gets each row's mean and inverse deviation.
pub(crate) fn by_rows(y: &mut [f32], x: &[f32], affine: Affine, kept: &mut [f32]) {
    let Affine { gain, bias, relu } = affine;
    let (cols, share) = (gain.len(), (gain.len() as f32).recip());
    vectorized!({
        let rows = y.chunks_exact_mut(cols).zip(x.chunks_exact(cols));
        for ((y, x), kept) in rows.zip(kept.as_chunks_mut().0) {
            let mean = share * sum(x, x, |x, _| x);
            let scale = inverse_deviation(share * sum(x, x, |x, _| (x - mean) * (x - mean)));
            *kept = [mean, scale];
            for ((y, x), (gain, bias)) in y.iter_mut().zip(x).zip(gain.iter().zip(bias)) {
                let out = ((x - mean) * scale).mul_add(*gain, *bias);
                *y = if relu { maths::relu(out) } else { out };
            }
        }
    });
}

/// Writes `dx`, and to `sums` the gradient of the gain and then that of the bias.
pub(crate) fn by_rows_backward(dx: &mut [f32], sums: &mut [f32], normed: Normed) {
    let Normed { x, dy, gain, kept } = normed;
    let (cols, share) = (gain.len(), (gain.len() as f32).recip());
    sums.fill(0.0);
    let (of_gain, of_bias) = sums.split_at_mut(cols);
    vectorized!({
        let rows = dx.chunks_exact_mut(cols).zip(x.chunks_exact(cols).zip(dy.chunks_exact(cols)));
        for ((dx, (x, dy)), &[mean, scale]) in rows.zip(kept.as_chunks().0) {
            let (of_gain, of_bias) = (&mut of_gain[..cols], &mut of_bias[..cols]);
            for i in 0..cols {
                of_gain[i] = dy[i].mul_add((x[i] - mean) * scale, of_gain[i]);
                of_bias[i] += dy[i];
                dx[i] = dy[i] * gain[i];
            }
            let shift = share * sum(dx, dx, |g, _| g);
            let tilt = share * scale * scale * sum(dx, x, |g, x| g * (x - mean));
            for (dx, x) in dx.iter_mut().zip(x) {
                *dx = scale * (x - mean).mul_add(-tilt, *dx - shift);
            }
        }
    });
}

/// Batch norm, with the `running` mean and variance or else the batch's own. `kept` gets a row each of
/// the means, the variances and the inverse deviations that were used.
pub(crate) fn by_columns(
    y: &mut [f32],
    x: &[f32],
    Affine { gain, bias, relu }: Affine,
    running: Option<[&[f32]; 2]>,
    kept: &mut [f32],
) {
    let cols = gain.len();
    let (share, (mean, rest)) = (cols as f32 / x.len() as f32, kept.split_at_mut(cols));
    let (variance, scale) = rest[..2 * cols].split_at_mut(cols);
    vectorized!({
        if let Some(running) = running {
            mean.copy_from_slice(running[0]);
            variance.copy_from_slice(running[1]);
        } else {
            mean.fill(0.0);
            for x in x.chunks_exact(cols) {
                mean.iter_mut().zip(x).for_each(|(sum, x)| *sum += x);
            }
            mean.iter_mut().for_each(|sum| *sum *= share);
            variance.fill(0.0);
            for x in x.chunks_exact(cols) {
                for (sum, (x, mean)) in variance.iter_mut().zip(x.iter().zip(&*mean)) {
                    *sum = (x - mean).mul_add(x - mean, *sum);
                }
            }
            variance.iter_mut().for_each(|sum| *sum *= share);
        }
        scale.iter_mut().zip(&*variance).for_each(|(out, &own)| *out = inverse_deviation(own));
        let (mean, scale, bias) = (&mean[..cols], &scale[..cols], &bias[..cols]);
        for (y, x) in y.chunks_exact_mut(cols).zip(x.chunks_exact(cols)) {
            for i in 0..cols {
                let out = ((x[i] - mean[i]) * scale[i]).mul_add(gain[i], bias[i]);
                y[i] = if relu { maths::relu(out) } else { out };
            }
        }
    });
}

/// As [`by_rows_backward`]. Unless the statistics were `of_batch`, they are constants.
pub(crate) fn by_columns_backward(
    dx: &mut [f32],
    sums: &mut [f32],
    normed: Normed,
    of_batch: bool,
) {
    let Normed { x, dy, gain, kept } = normed;
    let cols = gain.len();
    let share = if of_batch { cols as f32 / x.len() as f32 } else { 0.0 };
    sums.fill(0.0);
    let (of_gain, of_bias) = sums.split_at_mut(cols);
    vectorized!({
        let (mean, scale) = (&kept[..cols], &kept[2 * cols..][..cols]);
        let (of_gain, of_bias) = (&mut of_gain[..cols], &mut of_bias[..cols]);
        let rows = || x.chunks_exact(cols).zip(dy.chunks_exact(cols));
        for (x, dy) in rows() {
            for i in 0..cols {
                of_gain[i] = dy[i].mul_add((x[i] - mean[i]) * scale[i], of_gain[i]);
                of_bias[i] += dy[i];
            }
        }
        for (dx, (x, dy)) in dx.chunks_exact_mut(cols).zip(rows()) {
            for i in 0..cols {
                let shared = ((x[i] - mean[i]) * scale[i]).mul_add(of_gain[i], of_bias[i]);
                dx[i] = gain[i] * scale[i] * shared.mul_add(-share, dy[i]);
            }
        }
    });
}

/// What makes the variance of so many `rows` an unbiased estimate.
pub(crate) fn unbiasing(rows: usize) -> f32 {
    rows as f32 / (rows.max(2) - 1) as f32
}

/// Moves a running mean and variance towards those that [`by_columns`] has `kept` of so many `rows`.
pub(crate) fn track(running: [&mut [f32]; 2], kept: &[f32], rows: usize, momentum: f32) {
    let batch = kept.chunks(running[0].len()).zip([1.0, unbiasing(rows)]);
    for (running, (batch, factor)) in running.into_iter().zip(batch) {
        running
            .iter_mut()
            .zip(batch)
            .for_each(|(old, new)| *old += momentum * (factor * new - *old));
    }
}
