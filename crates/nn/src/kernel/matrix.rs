//! The operands of a product.

use std::ops::Range;

use super::transpose::transpose;
use crate::buffer::Buffer;

/// The side of a square in the sparse kernel, and the bits of its masks.
pub(super) const SIDE: usize = 64;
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

/// The share of values that are not zero, in a few runs of `a`.
#[inline(always)]
pub(super) fn density(a: Matrix) -> f32 {
    if let Some(known) = a.density {
        return known;
    }
    let (lines, len, stride) = match a.col_stride {
        1 => (a.rows, a.cols, a.row_stride),
        _ => (a.cols, a.rows, a.col_stride),
    };
    let (runs, run) = (lines.min(4), len.min(SIDE));
    let mut filled = 0;
    for i in 0..runs {
        let values = &a.data[i * lines / runs * stride..][..run];
        filled += values.iter().fold(0, |count, &x| count + u32::from(x != 0.0));
    }
    filled as f32 / (runs * run) as f32
}
