//! Products of operands that fit in the cache, read where they lie.
//!
//! Raw pointers keep bounds checks out of the inner loops. [`super::product`] checks the shapes
//! and strides before it builds either kernel.
#![allow(unsafe_code)]

use pulp::{MemMask, Simd, WithSimd};

use super::finish::{Then, relu, relu_slope, tanh_slope};
use super::matrix::{Matrix, Onto};

/// Accumulates a tile of the output in registers. The rows of `b` are contiguous.
pub(super) struct Tiles<'a, const GATHERS: bool = false> {
    pub(super) out: &'a mut [f32],
    pub(super) onto: Onto<'a>,
    pub(super) a: Matrix<'a>,
    pub(super) b: Matrix<'a>,
    pub(super) then: Then<'a>,
    /// The columns before this one are done already.
    pub(super) first_col: usize,
    /// If it `GATHERS`, an element of `a` lies at the sum of its row's offset and its column's, whatever the strides.
    pub(super) offsets: [&'a [u32]; 2],
}

impl<const GATHERS: bool> WithSimd for Tiles<'_, GATHERS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (lanes, cols) = (S::F32_LANES, self.b.cols);
        let mut col = self.first_col;
        // Six rows of four vectors need 29 registers; six of two need 15.
        while cols - col >= 4 * lanes && (S::REGISTER_COUNT >= 32 || self.a.rows <= 2) {
            self.panel::<S, 4, false>(simd, col);
            col += 4 * lanes;
        }
        while cols - col >= 2 * lanes {
            self.panel::<S, 2, false>(simd, col);
            col += 2 * lanes;
        }
        if cols - col >= lanes {
            self.panel::<S, 1, false>(simd, col);
            col += lanes;
        }
        if col < cols {
            self.panel::<S, 1, true>(simd, col);
        }
    }
}

impl<const GATHERS: bool> Tiles<'_, GATHERS> {
    /// Every row of `V` vectors of columns, or of the last few columns if `PARTIAL`.
    #[inline(always)]
    fn panel<S: Simd, const V: usize, const PARTIAL: bool>(&mut self, simd: S, col: usize) {
        let rows = self.a.rows;
        let mut row = 0;
        while rows - row >= 6 {
            self.tile::<S, 6, V, PARTIAL>(simd, row, col);
            row += 6;
        }
        if rows - row >= 4 {
            self.tile::<S, 4, V, PARTIAL>(simd, row, col);
            row += 4;
        }
        if rows - row >= 2 {
            self.tile::<S, 2, V, PARTIAL>(simd, row, col);
            row += 2;
        }
        if row < rows {
            self.tile::<S, 1, V, PARTIAL>(simd, row, col);
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    fn tile<S: Simd, const R: usize, const V: usize, const PARTIAL: bool>(
        &mut self,
        simd: S,
        row: usize,
        col: usize,
    ) {
        let (a, b, lanes) = (self.a, self.b, S::F32_LANES);
        let mask = first_lanes(simd, b.cols - col);
        let out = self.out.as_mut_ptr();
        let onto = match self.onto {
            Onto::Zero => None,
            Onto::Row(row) => Some((row.as_ptr(), 0)),
            Onto::Output => Some((out.cast_const(), b.cols)),
        };
        let mut sums = [[simd.splat_f32s(0.0); V]; R];
        // SAFETY: `panel` keeps `row + R` within the rows of `a` and `out`. `with_simd` keeps `V`
        // whole vectors from `col` within the columns of `b`, `onto`, `then` and `out`, except
        // when `PARTIAL`, where `mask` leaves out the lanes beyond them. If it `GATHERS`, the
        // caller has checked that the largest offsets together lie inside `a`.
        unsafe {
            if let Some((onto, stride)) = onto {
                for r in 0..R {
                    for v in 0..V {
                        let at = onto.add((row + r) * stride + col + v * lanes);
                        sums[r][v] = load::<S, PARTIAL>(simd, mask, at);
                    }
                }
            }
            let a_start = a.data.as_ptr().add(if GATHERS { 0 } else { row * a.row_stride });
            let mut b_row = b.data.as_ptr().add(col);
            // One of the strides of `a` is a constant, which leaves the loop little else to do.
            macro_rules! add_column {
                (|$r:ident| $at:expr) => {
                    add_column!(|$r| a_start, $at)
                };
                (|$r:ident| $start:expr, $at:expr) => {
                    let mut right = [simd.splat_f32s(0.0); V];
                    for v in 0..V {
                        right[v] = load::<S, PARTIAL>(simd, mask, b_row.add(v * lanes));
                    }
                    for $r in 0..R {
                        let left = simd.splat_f32s(*$start.add($at));
                        for v in 0..V {
                            sums[$r][v] = simd.mul_add_e_f32s(left, right[v], sums[$r][v]);
                        }
                    }
                    b_row = b_row.wrapping_add(b.row_stride);
                };
            }
            if GATHERS {
                let mut starts = [a_start; R];
                for r in 0..R {
                    starts[r] = a_start.add(self.offsets[0][row + r] as usize);
                }
                let (fours, rest) = self.offsets[1].as_chunks::<4>();
                for four in fours {
                    for &offset in four {
                        add_column!(|r| starts[r], offset as usize);
                    }
                }
                for &offset in rest {
                    add_column!(|r| starts[r], offset as usize);
                }
            } else if a.col_stride == 1 {
                let mut k = 0;
                while k + 4 <= a.cols {
                    for next in 0..4 {
                        add_column!(|r| r * a.row_stride + k + next);
                    }
                    k += 4;
                }
                for k in k..a.cols {
                    add_column!(|r| r * a.row_stride + k);
                }
            } else {
                for k in 0..a.cols {
                    add_column!(|r| k * a.col_stride + r);
                }
            }
            macro_rules! store {
                (|$sum:ident, $at:ident| $value:expr) => {
                    for r in 0..R {
                        for v in 0..V {
                            let ($sum, $at) = (sums[r][v], (row + r) * b.cols + col + v * lanes);
                            if PARTIAL {
                                simd.mask_store_ptr_f32s(mask, out.add($at), $value);
                            } else {
                                out.add($at).cast::<S::f32s>().write_unaligned($value);
                            }
                        }
                    }
                };
            }
            match self.then {
                Then::Nothing => store!(|sum, at| sum),
                Then::Relu => store!(|sum, at| relu(simd, sum)),
                Then::ReluSlope(y) => store!(|sum, at| {
                    relu_slope(simd, sum, load::<S, PARTIAL>(simd, mask, y.as_ptr().add(at)))
                }),
                Then::TanhSlope(y) => store!(|sum, at| {
                    tanh_slope(simd, sum, load::<S, PARTIAL>(simd, mask, y.as_ptr().add(at)))
                }),
            }
        }
    }
}

/// One dot product an output. The rows of `a` and the columns of `b` are contiguous.
pub(super) struct Dots<'a> {
    pub(super) out: &'a mut [f32],
    pub(super) onto: Onto<'a>,
    pub(super) a: Matrix<'a>,
    pub(super) b: Matrix<'a>,
}

impl WithSimd for Dots<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let mut row = 0;
        while self.a.rows - row >= 4 {
            self.rows::<S, 4>(simd, row);
            row += 4;
        }
        for row in row..self.a.rows {
            self.rows::<S, 1>(simd, row);
        }
    }
}

impl Dots<'_> {
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    fn rows<S: Simd, const R: usize>(&mut self, simd: S, row: usize) {
        let (a, b, lanes) = (self.a, self.b, S::F32_LANES);
        let whole = a.cols - a.cols % lanes;
        let mask = first_lanes(simd, a.cols - whole);
        for col in 0..b.cols {
            let mut sums = [simd.splat_f32s(0.0); R];
            // SAFETY: `with_simd` keeps `row + R` within the rows of `a`. Its rows and the columns
            // of `b` hold `a.cols` values: whole vectors up to `whole`, then what `mask` lets in.
            unsafe {
                let left = a.data.as_ptr().add(row * a.row_stride);
                let right = b.data.as_ptr().add(col * b.col_stride);
                let mut at = 0;
                while at < whole {
                    let y = load::<S, false>(simd, mask, right.add(at));
                    for r in 0..R {
                        let x = load::<S, false>(simd, mask, left.add(r * a.row_stride + at));
                        sums[r] = simd.mul_add_e_f32s(x, y, sums[r]);
                    }
                    at += lanes;
                }
                if at < a.cols {
                    let y = load::<S, true>(simd, mask, right.add(at));
                    for r in 0..R {
                        let x = load::<S, true>(simd, mask, left.add(r * a.row_stride + at));
                        sums[r] = simd.mul_add_e_f32s(x, y, sums[r]);
                    }
                }
            }
            for r in 0..R {
                let out = &mut self.out[(row + r) * b.cols + col];
                let onto = match self.onto {
                    Onto::Zero => 0.0,
                    Onto::Row(row) => row[col],
                    Onto::Output => *out,
                };
                *out = onto + simd.reduce_sum_f32s(sums[r]);
            }
        }
    }
}

#[inline(always)]
fn first_lanes<S: Simd>(simd: S, count: usize) -> MemMask<S::m32s> {
    // Rebuilding the mask selects the processor's masked load over a call through a table.
    MemMask::new(simd.mask_between_m32s(0, count.min(S::F32_LANES) as u32).mask())
}

/// # Safety
///
/// `at` points to a whole vector of values or, if `PARTIAL`, to the lanes that `mask` lets in.
#[inline(always)]
unsafe fn load<S: Simd, const PARTIAL: bool>(
    simd: S,
    mask: MemMask<S::m32s>,
    at: *const f32,
) -> S::f32s {
    // SAFETY: the caller's promise.
    unsafe {
        if PARTIAL {
            simd.mask_load_ptr_f32s(mask, at)
        } else {
            at.cast::<S::f32s>().read_unaligned()
        }
    }
}
