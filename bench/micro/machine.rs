//! The clock, and what one core can do at best.

use std::hint::black_box;
use std::time::Instant;

use pulp::{Arch, Simd, WithSimd};

/// The time of one call, in the fastest of several rounds of at least 20 ms.
pub(crate) fn seconds(mut work: impl FnMut()) -> f64 {
    let mut round = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed().as_secs_f64()
    };
    let calls = (0..30).map(|power| 1 << power).find(|&calls| round(calls) > 0.02).unwrap_or(1);
    (0..9).map(|_| round(calls)).fold(f64::INFINITY, f64::min) / f64::from(calls)
}

pub(crate) fn copy_seconds(bytes: usize) -> f64 {
    let (from, mut to) = (vec![1_u8; bytes], vec![0_u8; bytes]);
    seconds(|| black_box(&mut to).copy_from_slice(black_box(&from)))
}

/// Independent multiply-adds on registers, in the widest instruction set.
pub(crate) fn peak_flops() -> f64 {
    let (arch, mut flops) = (Arch::new(), 0);
    let seconds = seconds(|| flops = arch.dispatch(MultiplyAdds));
    flops as f64 / seconds
}

struct MultiplyAdds;

impl WithSimd for MultiplyAdds {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        const ROUNDS: usize = 10_000;
        let [a, b] = black_box([simd.splat_f32s(0.5); 2]);
        let mut sums = black_box([a; 12]);
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(a, b, *sum);
            }
        }
        2 * ROUNDS * black_box(sums).len() * S::F32_LANES
    }
}
