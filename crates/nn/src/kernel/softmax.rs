//! The softmax of long rows, such as those of a distribution over atoms, and what is made of it.

use super::maths::Maths;
use super::strip::{in_strips, kernel};

kernel! {
    /// Writes the softmax of each row of `logits` to `probs`, and the logarithm of its sum of exponentials to `log_sums`.
    fn softmax(simd, probs: &'a mut [f32], log_sums: &'a mut [f32], logits: &'a [f32]) {
        let cols = logits.len() / log_sums.len();
        let rows = probs.chunks_exact_mut(cols).zip(logits.chunks_exact(cols));
        for ((probs, logits), log_sum) in rows.zip(&mut *log_sums) {
            let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                let mut max = strips.splat(f32::MIN);
                for at in starts {
                    max = max.max(strips.load(logits, at));
                }
                max.largest()
            });
            *log_sum = most.max(rest);
            in_strips!(simd, cols, |strips, starts| for at in starts {
                (strips.load(logits, at) - strips.splat(*log_sum)).store(probs, at);
            });
        }
        // A smaller share would count for nothing, and its products would be denormal, which is slow.
        for p in probs.iter_mut() {
            *p = if *p < -40.0 { 0.0 } else { Maths::of(simd).exp(*p) };
        }
        for (probs, log_sum) in probs.chunks_exact_mut(cols).zip(log_sums) {
            let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                let mut sum = strips.splat(0.0);
                for at in starts {
                    sum = sum + strips.load(probs, at);
                }
                sum.sum()
            });
            *log_sum += Maths::of(simd).ln(most + rest);
            let factor = (most + rest).recip();
            in_strips!(simd, cols, |strips, starts| for at in starts {
                (strips.load(probs, at) * strips.splat(factor)).store(probs, at);
            });
        }
    }
}

kernel! {
    /// Writes the mean of the `atoms` under each row of `probs`, which become its slopes in the logits: p (z - mean).
    fn expectation(simd, means: &'a mut [f32], probs: &'a mut [f32], atoms: &'a [f32]) {
        let cols = atoms.len();
        for (probs, mean) in probs.chunks_exact_mut(cols).zip(means) {
            let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                let mut sum = strips.splat(0.0);
                for at in starts {
                    sum = strips.load(probs, at).mul_add(strips.load(atoms, at), sum);
                }
                sum.sum()
            });
            *mean = most + rest;
            in_strips!(simd, cols, |strips, starts| for at in starts {
                let centred = strips.load(atoms, at) - strips.splat(*mean);
                (strips.load(probs, at) * centred).store(probs, at);
            });
        }
    }
}

kernel! {
    /// Turns what [`softmax`] wrote into each row's cross-entropy against `targets`, which sum to 1, and its
    /// slopes in the logits: p - target.
    fn cross_entropy(simd, probs: &'a mut [f32], log_sums: &'a mut [f32], logits: &'a [f32], targets: &'a [f32]) {
        let cols = logits.len() / log_sums.len();
        let given = logits.chunks_exact(cols).zip(targets.chunks_exact(cols));
        for ((probs, loss), (logits, targets)) in probs.chunks_exact_mut(cols).zip(log_sums).zip(given) {
            let [most, rest] = in_strips!(simd, cols, |strips, starts| {
                let mut sum = strips.splat(0.0);
                for at in starts {
                    let target = strips.load(targets, at);
                    sum = target.mul_add(strips.splat(*loss) - strips.load(logits, at), sum);
                    (strips.load(probs, at) - target).store(probs, at);
                }
                sum.sum()
            });
            *loss = most + rest;
        }
    }
}
