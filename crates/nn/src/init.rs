//! Initial weights.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::kernel::vectorized;

/// How the layers of a [`crate::Stack`] start.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// Weights and biases uniform in +-1/sqrt(fan-in).
    Uniform,
    /// The same, with noise on each that starts at 0.5/sqrt(fan-in) and is learned.
    Noisy,
    /// Orthogonal weights (Saxe et al., 2014) and zero biases. Hidden layers have gain sqrt 2.
    Orthogonal {
        /// The gain of the last layer.
        head_gain: f32,
    },
}

pub(crate) fn uniform(values: &mut [f32], fan_in: usize, rng: &mut impl Rng) {
    let bound = (fan_in as f32).sqrt().recip();
    values.fill_with(|| rng.random_range(-bound..bound));
}

pub(crate) fn normal(values: &mut [f32], rng: &mut impl Rng) {
    values.fill_with(|| rng.sample(StandardNormal));
}

/// In several sums, which need not wait for each other.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) =
        (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|i| sums[i] += a[i] * b[i]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

/// Makes the rows orthonormal, or the columns if they are fewer, by Gram-Schmidt on normal draws.
pub(crate) fn orthogonal(values: &mut [f32], cols: usize, gain: f32, rng: &mut impl Rng) {
    let rows = values.len() / cols;
    let len = rows.max(cols);
    let mut basis: Vec<f64> = Vec::with_capacity(values.len());
    while basis.len() < values.len() {
        let mut next: Vec<f64> = (0..len).map(|_| rng.sample(StandardNormal)).collect();
        vectorized!(for earlier in basis.chunks_exact(len) {
            let overlap = dot(&next, earlier);
            next.iter_mut().zip(earlier).for_each(|(x, e)| *x -= overlap * e);
        });
        let norm = dot(&next, &next).sqrt();
        basis.extend(next.iter().map(|x| x / norm));
    }
    for (index, value) in values.iter_mut().enumerate() {
        let at = if rows <= cols { index } else { index % cols * rows + index / cols };
        *value = gain * basis[at] as f32;
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    #[test]
    fn orthogonal_weights_keep_lengths_times_the_gain() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for (rows, cols) in [(3, 8), (8, 3), (5, 5)] {
            let mut w = vec![0.0; rows * cols];
            super::orthogonal(&mut w, cols, 2.0, &mut rng);
            let at =
                |i: usize, k: usize| if rows <= cols { w[i * cols + k] } else { w[k * cols + i] };
            for i in 0..rows.min(cols) {
                for j in 0..rows.min(cols) {
                    let dot: f32 = (0..rows.max(cols)).map(|k| at(i, k) * at(j, k)).sum();
                    assert!((dot - if i == j { 4.0 } else { 0.0 }).abs() < 1e-5);
                }
            }
        }
    }
}
