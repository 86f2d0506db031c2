//! Products whose left operand is largely zeros, as ReLU's outputs and their gradients are.
//!
//! Each output takes its terms in the order that [`super::tile`] does, less those that are zero, so
//! the two kernels give the same numbers. Here every multiply-add needs a load of its own, which
//! only the first-level cache can feed, so the right operand is taken one small square at a time.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::LazyLock;

use pulp::{Simd, WithSimd};

use super::finish::{Then, relu, relu_slope, tanh_slope};
use super::matrix::{Matrix, Onto, SIDE, density};

/// The rows of `a` that share one copy of a square.
const BAND: usize = 256;

/// There must be enough zeros to pay for finding them.
const DENSEST: f32 = 0.75;
/// More are needed where four wide vectors are too few sums to hide the multiply-add's latency. They are
/// enough on Zen 4, which takes two cycles over each.
static DENSEST_IF_WIDE: LazyLock<f32> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    if raw_cpuid::CpuId::new().get_feature_info().is_some_and(|cpu| cpu.family_id() == 0x19) {
        return 0.7;
    }
    0.5
});

static ZEROS: [f32; SIDE] = [0.0; SIDE];

#[repr(align(64))]
struct Square([MaybeUninit<f32>; SIDE * SIDE]);

/// Computes as many whole groups of [`SIDE`] columns as there are, if `a` looks sparse, and returns
/// the number of columns that it has done. The rows of `b` are contiguous.
pub(super) struct Sparse<'a> {
    pub(super) out: &'a mut [f32],
    pub(super) onto: Onto<'a>,
    pub(super) a: Matrix<'a>,
    pub(super) b: Matrix<'a>,
    pub(super) then: Then<'a>,
}

impl WithSimd for Sparse<'_> {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        match S::F32_LANES {
            lanes if density(self.a) > if lanes > 8 { *DENSEST_IF_WIDE } else { DENSEST } => 0,
            16 => self.squares::<S, 4>(simd),
            8 => self.squares::<S, 8>(simd),
            4 => self.squares::<S, 16>(simd),
            _ => 0,
        }
    }
}

impl Sparse<'_> {
    /// `V` vectors span a square.
    #[inline(always)]
    fn squares<S: Simd, const V: usize>(self, simd: S) -> usize {
        let Self { out, onto, a, b, then } = self;
        let done = b.cols - b.cols % SIDE;
        let mut square = Square([MaybeUninit::uninit(); SIDE * SIDE]);
        let mut masks = [MaybeUninit::uninit(); BAND];
        for first_row in (0..a.rows).step_by(BAND) {
            let band = a.rows(first_row..a.rows.min(first_row + BAND));
            for k in (0..a.cols).step_by(SIDE) {
                let depth = SIDE.min(a.cols - k);
                let masks = find_nonzeros::<S>(&mut masks[..band.rows], band, k, depth);
                let onto = if k == 0 { onto } else { Onto::Output };
                let then = if k + depth == a.cols { then } else { Then::Nothing };
                for col in (0..done).step_by(SIDE) {
                    let mut right = b.data[k * b.row_stride + col..].as_ptr();
                    let mut stride = b.row_stride;
                    // Rows that lie a power of two apart would evict each other.
                    if stride != SIDE && band.rows >= 8 {
                        for (i, to) in square.0.chunks_exact_mut(SIDE).take(depth).enumerate() {
                            let from = &b.data[(k + i) * b.row_stride + col..][..SIDE];
                            to.iter_mut().zip(from).for_each(|(to, &x)| _ = to.write(x));
                        }
                        (right, stride) = (square.0.as_ptr().cast(), SIDE);
                    }
                    for (row, &mask) in (first_row..).zip(masks) {
                        let left = a.data[row * a.row_stride + k * a.col_stride..].as_ptr();
                        let terms =
                            Terms { mask, left: (left, a.col_stride), right: (right, stride) };
                        // SAFETY: the caller checked the shapes, and `col + SIDE` is within the
                        // columns. The mask has no bit beyond `depth`, which is how many rows
                        // `right` has and how many columns of `a` there are from `left` on.
                        unsafe {
                            terms.add::<S, V>(simd, out, row * b.cols + col, col, onto, then)
                        };
                    }
                }
            }
        }
        done
    }
}

/// For each bit `i` of the mask, the `i`th value on the left times the `i`th row on the right.
/// Each side is a start and a stride.
struct Terms {
    mask: u64,
    left: (*const f32, usize),
    right: (*const f32, usize),
}

impl Terms {
    /// Computes [`SIDE`] values of `out` from `at` on, which lie in the columns from `col` on.
    ///
    /// # Safety
    ///
    /// `out`, `onto` and `then` hold those values, and both sides hold every term.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    unsafe fn add<S: Simd, const V: usize>(
        mut self,
        simd: S,
        out: &mut [f32],
        at: usize,
        col: usize,
        onto: Onto,
        then: Then,
    ) {
        let mut sums = [simd.splat_f32s(0.0); V];
        // SAFETY: the caller's promise.
        unsafe {
            let load = |from: *const f32, v: usize| from.cast::<S::f32s>().add(v).read_unaligned();
            let out = out.as_mut_ptr().add(at);
            let start = match onto {
                Onto::Zero => ZEROS.as_ptr(),
                Onto::Row(row) => row.as_ptr().add(col),
                Onto::Output => out.cast_const(),
            };
            for v in 0..V {
                sums[v] = load(start, v);
            }
            while self.mask != 0 {
                let i = self.mask.trailing_zeros() as usize;
                self.mask &= self.mask - 1;
                let left = simd.splat_f32s(*self.left.0.add(i * self.left.1));
                let right = self.right.0.add(i * self.right.1);
                for v in 0..V {
                    sums[v] = simd.mul_add_e_f32s(left, load(right, v), sums[v]);
                }
            }
            macro_rules! store {
                (|$v:ident| $value:expr) => {
                    for $v in 0..V {
                        out.cast::<S::f32s>().add($v).write_unaligned($value);
                    }
                };
            }
            match then {
                Then::Nothing => store!(|v| sums[v]),
                Then::Relu => store!(|v| relu(simd, sums[v])),
                Then::ReluSlope(y) => {
                    store!(|v| relu_slope(simd, sums[v], load(y.as_ptr().add(at), v)))
                }
                Then::TanhSlope(y) => {
                    store!(|v| tanh_slope(simd, sums[v], load(y.as_ptr().add(at), v)))
                }
            }
        }
    }
}

/// For each row of `a`, a bit for each of `depth` columns from `k` on: set unless it holds zero.
#[inline(always)]
fn find_nonzeros<'m, S: Simd>(
    masks: &'m mut [MaybeUninit<u64>],
    a: Matrix,
    k: usize,
    depth: usize,
) -> &'m [u64] {
    if a.col_stride == 1 {
        for (row, mask) in masks.iter_mut().enumerate() {
            let values = &a.data[row * a.row_stride + k..][..depth];
            mask.write(match values.first_chunk::<SIDE>() {
                Some(whole) => nonzeros::<S>(whole),
                None => nonzeros::<S>(values),
            });
        }
    } else {
        let mut halves = [[0_u32; BAND]; 2];
        for i in 0..depth {
            let column = &a.data[(k + i) * a.col_stride..][..a.rows];
            for (bits, &x) in halves[i / 32].iter_mut().zip(column) {
                *bits |= u32::from(x != 0.0) << (i % 32);
            }
        }
        for (mask, (&low, &high)) in masks.iter_mut().zip(halves[0].iter().zip(&halves[1])) {
            mask.write(u64::from(high) << 32 | u64::from(low));
        }
    }
    // SAFETY: either branch has written every mask.
    unsafe { std::slice::from_raw_parts(masks.as_ptr().cast(), masks.len()) }
}

/// A bit for each of up to 64 values that is not zero.
#[inline(always)]
fn nonzeros<S: Simd>(values: &[f32]) -> u64 {
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(unused_mut, reason = "only x86 has a faster way")
    )]
    let (mut mask, mut done) = (0, 0);
    #[cfg(target_arch = "x86_64")]
    if S::F32_LANES == 16 {
        use std::arch::x86_64::*;
        for sixteen in values.as_chunks::<16>().0 {
            // SAFETY: the instruction set with sixteen lanes is AVX-512.
            let bits = unsafe {
                let sixteen = _mm512_loadu_ps(sixteen.as_ptr());
                _mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(sixteen, _mm512_setzero_ps())
            };
            (mask, done) = (mask | u64::from(bits) << done, done + 16);
        }
    } else if S::F32_LANES == 8 {
        use std::arch::x86_64::*;
        for eight in values.as_chunks::<8>().0 {
            // SAFETY: an instruction set with eight lanes includes AVX.
            let bits = unsafe {
                let eight = _mm256_loadu_ps(eight.as_ptr());
                _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_NEQ_UQ>(eight, _mm256_setzero_ps()))
            };
            (mask, done) = (mask | (bits as u64) << done, done + 8);
        }
    }
    (done..).zip(&values[done..]).fold(mask, |mask, (i, &x)| mask | u64::from(x != 0.0) << i)
}
