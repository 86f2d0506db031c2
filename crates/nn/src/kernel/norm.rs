//! Layer norm and the average L1 norm, which go by rows, and batch norm, which goes by columns.
//!
//! n = (x - mean) / sqrt(variance + epsilon), and y = n gain + bias
//! dx = (g - mean(g) - n mean(g n)) / sqrt(variance + epsilon), where g = dy gain
//!
//! Batch renormalization puts r n + d in the place of n, with constants that make up the difference from the
//! running statistics, within bounds.
//!
//! Variances are summed about their means, so a large offset costs no precision.

use super::strip::{in_strips, kernel};
use super::{sum_of, vectorized};
use crate::layer::{Layer, Mode};

/// The most that renormalization multiplies or divides by, and the most that it adds or takes.
pub(crate) const R_MAX: f32 = 3.0;
pub(crate) const D_MAX: f32 = 5.0;

/// A column whose variance is under this times its squared mean is the same in every row, but for rounding.
/// It passes no gradient on. Exact sums would cancel in the layers before it, but Adam makes whole steps of what
/// is left by rounding, and in inference the norm blows that drift up.
pub(crate) const CONSTANT: f32 = 1e-10;

/// Rows that go through each pass of layer norm together, so that no row waits for its own sums.
const BAND: usize = 16;

/// What follows the normalization.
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
fn inverse_root(x: f32) -> f32 {
    x.sqrt().recip()
}

kernel! {
    /// Layer norm. `kept` gets each row's mean and inverse deviation.
    fn layer_norm(simd, y: &'a mut [f32], x: &'a [f32], affine: Affine<'a>, kept: &'a mut [f32]) {
        let Affine { gain, bias, relu } = affine;
        let (cols, share) = (gain.len(), (gain.len() as f32).recip());
        let bands = y.chunks_mut(BAND * cols).zip(x.chunks(BAND * cols));
        for ((y, x), kept) in bands.zip(kept.as_chunks_mut::<2>().0.chunks_mut(BAND)) {
            for (x, [mean, _]) in x.chunks_exact(cols).zip(&mut *kept) {
                let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                    let mut sum = strips.splat(0.0);
                    for at in starts {
                        sum = sum + strips.load(x, at);
                    }
                    sum.sum()
                });
                *mean = share * (most + rest);
            }
            for (x, [mean, scale]) in x.chunks_exact(cols).zip(&mut *kept) {
                let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                    let mut sum = strips.splat(0.0);
                    for at in starts {
                        let centred = strips.load(x, at) - strips.splat(*mean);
                        sum = centred.mul_add(centred, sum);
                    }
                    sum.sum()
                });
                *scale = inverse_root(share * (most + rest) + Layer::EPSILON);
            }
            in_strips!(simd, cols, |strips, starts| for at in starts {
                let (gain, bias) = (strips.load(gain, at), strips.load(bias, at));
                let rows = y.chunks_exact_mut(cols).zip(x.chunks_exact(cols));
                for ((y, x), &[mean, scale]) in rows.zip(&*kept) {
                    let n = (strips.load(x, at) - strips.splat(mean)) * strips.splat(scale);
                    n.mul_add(gain, bias).relu_if(relu).store(y, at);
                }
            });
        }
    }
}

kernel! {
    /// Writes `dx`, and to `sums` the gradient of the gain and then that of the bias.
    fn layer_norm_backward(simd, dx: &'a mut [f32], sums: &'a mut [f32], normed: Normed<'a>) {
        let Normed { x, dy, gain, kept } = normed;
        let (cols, share) = (gain.len(), (gain.len() as f32).recip());
        sums.fill(0.0);
        let bands = x.chunks(BAND * cols).zip(dy.chunks(BAND * cols));
        let bands = dx.chunks_mut(BAND * cols).zip(bands);
        for ((dx, (x, dy)), kept) in bands.zip(kept.as_chunks::<2>().0.chunks(BAND)) {
            let rows = x.chunks_exact(cols).zip(dy.chunks_exact(cols)).zip(kept);
            // Minus mean(g) and minus mean(g n), of each row.
            let mut means = [[0.0; 2]; BAND];
            for (((x, dy), &[mean, scale]), means) in rows.clone().zip(&mut means) {
                let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                    let [mut of_g, mut of_product] = [strips.splat(0.0); 2];
                    for at in starts {
                        let g = strips.load(dy, at) * strips.load(gain, at);
                        of_product = g.mul_add(strips.load(x, at) - strips.splat(mean), of_product);
                        of_g = of_g + g;
                    }
                    [of_g.sum(), of_product.sum()]
                });
                *means = [-share * (most[0] + rest[0]), -share * scale * (most[1] + rest[1])];
            }
            in_strips!(simd, cols, |strips, starts| for at in starts {
                let gain = strips.load(gain, at);
                let [mut of_gain, mut of_bias] = [strips.load(sums, at), strips.load(sums, cols + at)];
                let rows = rows.clone().zip(&means).zip(dx.chunks_exact_mut(cols));
                for ((((x, dy), &[mean, scale]), &[shift, tilt]), dx) in rows {
                    let (dy, scale) = (strips.load(dy, at), strips.splat(scale));
                    let n = (strips.load(x, at) - strips.splat(mean)) * scale;
                    (of_gain, of_bias) = (dy.mul_add(n, of_gain), of_bias + dy);
                    let centred = dy.mul_add(gain, strips.splat(shift));
                    (n.mul_add(strips.splat(tilt), centred) * scale).store(dx, at);
                }
                of_gain.store(sums, at);
                of_bias.store(sums, cols + at);
            });
        }
    }
}

kernel! {
    /// Batch norm, with the `running` mean and variance in inference, and otherwise the batch's own. `kept` gets a
    /// row each of the means, the variances and the inverse deviations that were used, and of r and d.
    fn batch_norm(
        simd,
        y: &'a mut [f32],
        x: &'a [f32],
        affine: Affine<'a>,
        running: [&'a [f32]; 2],
        epsilon: f32,
        mode: Mode,
        kept: &'a mut [f32]
    ) {
        let Affine { gain, bias, relu } = affine;
        let (cols, share) = (gain.len(), gain.len() as f32 / x.len() as f32);
        in_strips!(simd, cols, |strips, starts| for at in starts {
            let [running_mean, running_variance] = [strips.load(running[0], at), strips.load(running[1], at)];
            let [mut mean, mut variance] = [running_mean, running_variance];
            if mode != Mode::Inference {
                [mean, variance] = [strips.splat(0.0); 2];
                for x in x.chunks_exact(cols) {
                    mean = mean + strips.load(x, at);
                }
                mean = mean * strips.splat(share);
                for x in x.chunks_exact(cols) {
                    let centred = strips.load(x, at) - mean;
                    variance = centred.mul_add(centred, variance);
                }
                variance = variance * strips.splat(share);
            }
            let scale = (variance + strips.splat(epsilon)).map(inverse_root);
            let [mut r, mut d] = [strips.splat(1.0), strips.splat(0.0)];
            if mode == Mode::Renormalizing {
                let running_scale = (running_variance + strips.splat(epsilon)).map(inverse_root);
                r = (scale.map(f32::recip) * running_scale).map(|r| r.clamp(1.0 / R_MAX, R_MAX));
                d = ((mean - running_mean) * running_scale).map(|d| d.clamp(-D_MAX, D_MAX));
            }
            for (row, strip) in [mean, variance, scale, r, d].into_iter().enumerate() {
                strip.store(kept, row * cols + at);
            }
            let gain = strips.load(gain, at);
            let (factor, bias) = (scale * r * gain, d.mul_add(gain, strips.load(bias, at)));
            for (y, x) in y.chunks_exact_mut(cols).zip(x.chunks_exact(cols)) {
                (strips.load(x, at) - mean).mul_add(factor, bias).relu_if(relu).store(y, at);
            }
        });
    }
}

kernel! {
    /// As [`by_rows_backward`]. Unless the statistics were `of_batch`, they are constants.
    fn batch_norm_backward(simd, dx: &'a mut [f32], sums: &'a mut [f32], normed: Normed<'a>, of_batch: bool) {
        let Normed { x, dy, gain, kept } = normed;
        let cols = gain.len();
        let share = if of_batch { cols as f32 / x.len() as f32 } else { 0.0 };
        let rows = x.chunks_exact(cols).zip(dy.chunks_exact(cols));
        in_strips!(simd, cols, |strips, starts| for at in starts {
            let (mean, scale) = (strips.load(kept, at), strips.load(kept, 2 * cols + at));
            let (r, d) = (strips.load(kept, 3 * cols + at), strips.load(kept, 4 * cols + at));
            let [mut of_product, mut of_bias] = [strips.splat(0.0); 2];
            for (x, dy) in rows.clone() {
                let dy = strips.load(dy, at);
                of_product = dy.mul_add(strips.load(x, at) - mean, of_product);
                of_bias = of_bias + dy;
            }
            (of_product * scale).mul_add(r, of_bias * d).store(sums, at);
            of_bias.store(sums, cols + at);
            let varies = (strips.load(kept, cols + at) - mean * mean * strips.splat(CONSTANT))
                .map(|excess| f32::from(excess > 0.0 || !of_batch));
            let (factor, shift) = (strips.load(gain, at) * scale * r * varies, of_bias * strips.splat(share));
            let tilt = of_product * scale * scale * strips.splat(-share);
            for (dx, (x, dy)) in dx.chunks_exact_mut(cols).zip(rows.clone()) {
                let centred = strips.load(x, at) - mean;
                (centred.mul_add(tilt, strips.load(dy, at) - shift) * factor).store(dx, at);
            }
        });
    }
}

kernel! {
    /// Scales each column to length 1. One of zeros stays as it is.
    fn unit_columns(simd, matrix: &'a mut [f32], cols: usize) {
        in_strips!(simd, cols, |strips, starts| for at in starts {
            let mut square = strips.splat(f32::MIN_POSITIVE);
            for row in matrix.chunks_exact(cols) {
                square = strips.load(row, at).mul_add(strips.load(row, at), square);
            }
            let factor = square.map(inverse_root);
            for row in matrix.chunks_exact_mut(cols) {
                (strips.load(row, at) * factor).store(row, at);
            }
        });
    }
}

pub(crate) const LEAST_L1_NORM: f32 = 1e-8;

/// 1 / mean |x|
#[inline(always)]
fn inverse_mean_size(x: &[f32]) -> f32 {
    (sum_of(x, f32::abs) / x.len() as f32).max(LEAST_L1_NORM).recip()
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut lanes = [0.0; 32];
    for (a, b) in a.chunks(lanes.len()).zip(b.chunks(lanes.len())) {
        lanes.iter_mut().zip(a.iter().zip(b)).for_each(|(lane, (a, b))| *lane += a * b);
    }
    lanes.iter().sum()
}

/// y = x / mean |x|, row by row.
pub(crate) fn avg_l1_norm(y: &mut [f32], x: &[f32], cols: usize) {
    vectorized!(for (y, x) in y.chunks_exact_mut(cols).zip(x.chunks_exact(cols)) {
        let scale = inverse_mean_size(x);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x * scale);
    });
}

/// dx += (dy - sign(x) mean(dy y)) / mean |x|
pub(crate) fn avg_l1_norm_backward(dx: &mut [f32], dy: &[f32], x: &[f32], cols: usize) {
    let rows = dy.chunks_exact(cols).zip(x.chunks_exact(cols));
    vectorized!(for (dx, (dy, x)) in dx.chunks_exact_mut(cols).zip(rows) {
        let scale = inverse_mean_size(x);
        let along = dot(dy, x) * scale / cols as f32;
        for (dx, (dy, &x)) in dx.iter_mut().zip(dy.iter().zip(x)) {
            *dx += (dy - (f32::from(x > 0.0) - f32::from(x < 0.0)) * along) * scale;
        }
    });
}

/// What makes the variance of so many `rows` an unbiased estimate.
pub(crate) fn unbiasing(rows: usize) -> f32 {
    rows as f32 / (rows.max(2) - 1) as f32
}

/// Moves a running mean and variance towards those that [`by_columns`] has `kept` of so many `rows`. One that
/// has overflowed is left out, since it would stay for good.
pub(crate) fn track(running: [&mut [f32]; 2], kept: &[f32], rows: usize, momentum: f32) {
    let batch = kept.chunks(running[0].len()).zip([1.0, unbiasing(rows)]);
    for (running, (batch, factor)) in running.into_iter().zip(batch) {
        for (old, new) in running.iter_mut().zip(batch) {
            let moved = *old + momentum * (factor * new - *old);
            *old = if moved.is_finite() { moved } else { *old };
        }
    }
}
