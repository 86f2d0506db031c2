//! Matrix products: which kernel takes which shape.
//!
//! Large operands go to `gemm`, which packs them into cache-sized panels. Operands that already
//! fit in the cache are multiplied in place by [`super::tile`], since packing them costs more than
//! it saves. A left operand that is largely zeros goes to [`super::sparse`], whatever its size.
#![allow(unsafe_code)]

use std::ops::Range;

use pulp::Arch;

use super::finish::{Finish, Then};
use super::sparse::{SIDE, Sparse, density};
use super::tile::{Dots, Tiles};
use super::transpose::transpose;
use crate::buffer::Buffer;

/// A right operand with more values than this goes to `gemm`.
pub(super) const IN_CACHE: usize = 1 << 17;

/// A borrowed matrix. The kernels rely on every element lying inside `data`, and on one of the
/// strides being 1.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(super) data: &'a [f32],
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) row_stride: usize,
    pub(super) col_stride: usize,
    /// The [`density`] of the matrix that these rows are from, so that all its bands take one kernel.
    pub(super) density: Option<f32>,
}

impl<'a> Matrix<'a> {
    /// Row-major.
    #[inline]
    pub(crate) fn new(data: &'a [f32], rows: usize, cols: usize) -> Self {
        assert!(rows > 0 && cols > 0 && data.len() == rows * cols);
        Self { data, rows, cols, row_stride: cols, col_stride: 1, density: None }
    }

    /// Row-major, with rows that start `stride` apart.
    #[inline]
    pub(crate) fn strided(data: &'a [f32], rows: usize, cols: usize, stride: usize) -> Self {
        assert!(rows > 0 && cols > 0 && cols <= stride && data.len() >= (rows - 1) * stride + cols);
        Self { data, rows, cols, row_stride: stride, col_stride: 1, density: None }
    }

    /// One row of ones: its product with a matrix sums that matrix's rows.
    pub(crate) fn ones(cols: usize) -> Self {
        Self { data: &[1.0], rows: 1, cols, row_stride: 1, col_stride: 0, density: Some(1.0) }
    }

    pub(crate) fn shape(self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    #[inline]
    pub(crate) fn transposed(self) -> Self {
        let Self { rows, cols, row_stride, col_stride, .. } = self;
        Self { rows: cols, cols: rows, row_stride: col_stride, col_stride: row_stride, ..self }
    }

    #[inline]
    pub(crate) fn rows(self, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.rows);
        let density = if range.len() < self.rows { Some(density(self)) } else { self.density };
        Self {
            data: &self.data[range.start * self.row_stride..],
            rows: range.len(),
            density,
            ..self
        }
    }

    /// Whether rows are too short to fill a vector, while columns are long enough.
    #[inline]
    pub(crate) fn is_thin(self) -> bool {
        self.cols <= 6 && self.rows >= 16
    }

    #[inline]
    pub(crate) fn is_large(self) -> bool {
        self.rows * self.cols > IN_CACHE && !self.is_thin()
    }

    /// The same whole matrix, laid out as a right operand should be: by columns if it is thin,
    /// else by rows. Uses `scratch` if it is not so already.
    #[inline]
    pub(crate) fn as_right_operand(self, scratch: &'a mut Buffer) -> Self {
        let mut by_rows = |matrix: Self| {
            if matrix.col_stride == 1 || matrix.cols == 1 || matrix.is_large() {
                return None;
            }
            transpose(scratch.first(matrix.data.len()), matrix.data, matrix.cols, matrix.rows);
            Some(matrix.data.len())
        };
        if self.is_thin() {
            by_rows(self.transposed())
                .map_or(self, |len| Self::new(&scratch[..len], self.cols, self.rows).transposed())
        } else {
            by_rows(self).map_or(self, |len| Self::new(&scratch[..len], self.rows, self.cols))
        }
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Onto<'a> {
    Zero,
    /// The same row, for every row.
    Row(&'a [f32]),
    /// What the output holds already.
    Output,
}

/// `out = then(onto + a b)`, with `out` row-major.
///
/// A row of `out` does not depend on which other rows are computed with it, unless `b` is large.
#[inline]
pub(crate) fn product(out: &mut [f32], onto: Onto, a: Matrix, b: Matrix, then: Then) {
    product_on(super::arch(), out, onto, a, b, then);
}

#[inline]
fn product_on(arch: Arch, out: &mut [f32], onto: Onto, a: Matrix, b: Matrix, then: Then) {
    assert!(a.cols == b.rows && out.len() == a.rows * b.cols);
    assert!(!matches!(onto, Onto::Row(row) if row.len() != b.cols));
    assert!(!matches!(then, Then::ReluSlope(y) | Then::TanhSlope(y) if y.len() != out.len()));
    let may_be_sparse = b.col_stride == 1 && b.cols >= SIDE && b.rows >= 16 && a.col_stride != 0;
    let first_col = if may_be_sparse { arch.dispatch(Sparse { out, onto, a, b, then }) } else { 0 };
    if first_col == b.cols {
        return;
    } else if b.is_thin() && b.row_stride == 1 && a.col_stride == 1 {
        arch.dispatch(Dots { out, onto, a, b });
    } else if first_col > 0 || ((b.col_stride == 1 || b.cols == 1) && !b.is_large()) {
        return arch.dispatch(Tiles { out, onto, a, b, then, first_col });
    } else {
        packed(out, onto, a, b);
    }
    if !matches!(then, Then::Nothing) {
        arch.dispatch(Finish(out, then));
    }
}

fn packed(out: &mut [f32], onto: Onto, a: Matrix, b: Matrix) {
    if let Onto::Row(row) = onto {
        out.chunks_exact_mut(b.cols).for_each(|out| out.copy_from_slice(row));
    }
    // SAFETY: the caller checked that the three shapes agree, `Matrix` keeps its elements inside
    // its slice, and `out` is borrowed exclusively.
    unsafe {
        gemm::gemm(
            a.rows,
            b.cols,
            a.cols,
            out.as_mut_ptr(),
            1,
            b.cols as isize,
            !matches!(onto, Onto::Zero),
            a.data.as_ptr(),
            a.col_stride as isize,
            a.row_stride as isize,
            b.data.as_ptr(),
            b.col_stride as isize,
            b.row_stride as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    fn laid_out(data: &[f32], rows: usize, cols: usize, by_rows: bool) -> Matrix<'_> {
        if by_rows {
            Matrix::new(data, rows, cols)
        } else {
            Matrix::new(data, cols, rows).transposed()
        }
    }

    #[test]
    fn every_kernel_and_instruction_set_agrees_with_the_definition() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut shapes = [(5, 400, 350), (1, 1, 1), (64, 64, 64)].repeat(4);
        shapes.extend([(300, 130, 200), (3, 64, 128), (70, 300, 64), (9, 40, 100)].repeat(12));
        for widest in [7, 150].repeat(120) {
            let n = rng.random_range(1..widest);
            shapes.push((rng.random_range(1..20), rng.random_range(1..70), n));
        }
        for (case, (m, k, n)) in shapes.into_iter().enumerate() {
            let mut draw = |len| (0..len).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<_>>();
            let (mut a, b, row, before) = (draw(m * k), draw(k * n), draw(n), draw(m * n));
            let floor = [-1.0, 0.3, 0.95][rng.random_range(0..3)];
            a.iter_mut().filter(|x| **x < floor).for_each(|x| *x = 0.0);
            let (a, b) = (laid_out(&a, m, k, rng.random()), laid_out(&b, k, n, rng.random()));
            let onto = [Onto::Row(&row), Onto::Zero, Onto::Output][case % 3];
            let thens =
                [Then::Nothing, Then::Relu, Then::ReluSlope(&before), Then::TanhSlope(&before)];
            let at = |x: Matrix, i, j| f64::from(x.data[i * x.row_stride + j * x.col_stride]);
            let mut scratch = Buffer::default();
            let prepared = b.as_right_operand(&mut scratch);
            for arch in crate::kernel::every_arch() {
                let mut out = before.clone();
                product_on(arch, &mut out, onto, a, prepared, thens[case % 4]);
                for (index, &got) in out.iter().enumerate() {
                    let (i, j) = (index / n, index % n);
                    let start = f64::from([row[j], 0.0, before[index]][case % 3]);
                    let want = start + (0..k).map(|p| at(a, i, p) * at(b, p, j)).sum::<f64>();
                    let y = f64::from(before[index]);
                    let want =
                        [want, want.max(0.0), want * f64::from(y > 0.0), want * (1.0 - y * y)]
                            [case % 4];
                    assert!((f64::from(got) - want).abs() < 1e-4, "{m}x{k}x{n} on {arch:?}");
                }
            }
        }
    }

    #[test]
    fn leaving_out_zeros_changes_no_bit() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        let mut draw = |len| (0..len).map(|_| rng.random_range(-1.0..0.5)).collect::<Vec<f32>>();
        let (a, b) =
            (draw(20 * 150).iter().map(|x| x.max(0.0)).collect::<Vec<_>>(), draw(150 * 128));
        let (a, b) = (Matrix::new(&a, 20, 150), Matrix::new(&b, 150, 128));
        let (onto, then) = (Onto::Zero, Then::Nothing);
        for arch in crate::kernel::every_arch().into_iter().filter(|a| !matches!(a, Arch::Scalar)) {
            let (mut sparse, mut dense) = (vec![0.0; 20 * 128], vec![1.0; 20 * 128]);
            assert_eq!(arch.dispatch(Sparse { out: &mut sparse, onto, a, b, then }), 128);
            arch.dispatch(Tiles { out: &mut dense, onto, a, b, then, first_col: 0 });
            assert_eq!(sparse, dense);
        }
    }
}
