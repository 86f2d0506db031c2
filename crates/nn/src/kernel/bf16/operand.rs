//! The operands of a product in bf16, which need not lie in memory as matrices.

use crate::buffer::LINE;
use crate::kernel::matrix::Matrix;

/// The rows, and the columns, that are packed together.
pub(super) const BAND: usize = 2 * LINE;

/// The `f32`s of room for a packed square of 32 by 32 values.
pub(super) const SQUARE: usize = BAND * BAND / 2;

/// Indices in `runs` runs of `run`. Within a run they are `stride` apart, and the runs `jump`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub(crate) runs: usize,
    pub(crate) jump: usize,
    pub(crate) run: usize,
    pub(crate) stride: usize,
}

impl Axis {
    fn even(len: usize, stride: usize) -> Self {
        Self { runs: 1, jump: 0, run: len, stride }
    }

    fn last(self) -> usize {
        (self.runs - 1) * self.jump + (self.run - 1) * self.stride
    }
}

/// Where a matrix lies in a slice. Rows may overlap, as the patches of an image do.
///
/// Columns are taken a vector at a time, so each run of them counts as padded with zeros to whole vectors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strides {
    rows: Axis,
    cols: Axis,
}

impl Strides {
    pub(crate) fn new(rows: Axis, cols: Axis) -> Self {
        assert!(rows.runs * rows.run * cols.runs * cols.run > 0 && cols.stride == 1);
        Self { rows, cols }
    }

    /// Row-major, with each row in `runs` runs of `run` columns.
    pub(crate) fn in_runs(rows: usize, [runs, run]: [usize; 2]) -> Self {
        Self::new(Axis::even(rows, runs * run), Axis { runs, jump: run, run, stride: 1 })
    }

    pub(crate) fn row_major(rows: usize, cols: usize) -> Self {
        Self::in_runs(rows, [1, cols])
    }

    /// The length of the shortest slice that holds it.
    pub(super) fn span(self) -> usize {
        self.rows.last() + self.width()
    }

    /// The same for one row.
    pub(super) fn width(self) -> usize {
        self.cols.last() + 1
    }

    /// Its rows, and its columns with their padding.
    pub(super) fn shape(self) -> [usize; 2] {
        [self.rows.runs * self.rows.run, self.cols.runs * self.cols.run.next_multiple_of(LINE)]
    }

    /// The room that it takes once packed, transposed or not.
    pub(crate) fn packed_len(self) -> usize {
        self.shape().map(|len| len.div_ceil(BAND)).iter().product::<usize>() * SQUARE
    }

    /// Where the rows of a band start, and how many of them there are.
    #[inline(always)]
    pub(super) fn rows_of(self, band: usize) -> ([usize; BAND], usize) {
        let (Axis { runs, jump, run, stride }, first) = (self.rows, band * BAND);
        let count = (runs * run).saturating_sub(first).min(BAND);
        let mut starts = [0; BAND];
        let (mut outer, mut inner) =
            if runs == 1 { (0, first) } else { (first / run, first % run) };
        for start in &mut starts {
            *start = outer * jump + inner * stride;
            (outer, inner) = if inner + 1 < run { (outer, inner + 1) } else { (outer + 1, 0) };
        }
        (starts, count)
    }

    /// The vectors of a row from this band of columns on, two to a band: where each starts, and a bit for each
    /// of its lanes that is a column. After the last, no bit is set.
    #[inline(always)]
    pub(super) fn vectors_from(self, band: usize) -> impl FnMut() -> [(usize, u16); 2] {
        let Axis { runs, jump, run, .. } = self.cols;
        let each = run.div_ceil(LINE);
        let (mut outer, mut inner) =
            if runs == 1 { (0, band * BAND) } else { (2 * band / each, 2 * band % each * LINE) };
        #[inline(always)]
        move || {
            [(); 2].map(|()| {
                if outer >= runs || inner >= run {
                    return (0, 0);
                }
                let vector = (outer * jump + inner, u16::MAX >> (inner + LINE).saturating_sub(run));
                (outer, inner) =
                    if inner + LINE < run { (outer, inner + LINE) } else { (outer + 1, 0) };
                vector
            })
        }
    }
}

/// A matrix of `f32`, or its transpose. Every element lies inside `data`.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub(super) data: &'a [f32],
    pub(super) strides: Strides,
    pub(super) is_transposed: bool,
}

impl<'a> Operand<'a> {
    pub(crate) fn new(data: &'a [f32], strides: Strides) -> Self {
        assert!(strides.span() <= data.len());
        Self { data, strides, is_transposed: false }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    pub(super) fn shape(self) -> [usize; 2] {
        let [rows, cols] = self.strides.shape();
        if self.is_transposed { [cols, rows] } else { [rows, cols] }
    }

    pub(crate) fn packed_len(self) -> usize {
        self.strides.packed_len()
    }

    /// Its shape in bands.
    pub(super) fn bands(self) -> [usize; 2] {
        self.shape().map(|len| len.div_ceil(BAND))
    }
}

impl<'a> From<Matrix<'a>> for Operand<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        if matrix.col_stride != 1 {
            assert_eq!(matrix.row_stride, 1);
            return Self::from(matrix.transposed()).transposed();
        }
        let rows = Axis::even(matrix.rows, matrix.row_stride);
        Self::new(matrix.data, Strides::new(rows, Axis::even(matrix.cols, 1)))
    }
}

/// A right operand, rounded and laid out for any number of products.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub(super) data: &'a [f32],
    /// Its rows and its columns, in bands.
    pub(super) bands: [usize; 2],
}

impl<'a> Packed<'a> {
    /// What [`Bf16::pack`] has left at the start of `data`, of an operand with these `strides`.
    pub(crate) fn at(data: &'a [f32], strides: Strides, is_transposed: bool) -> Self {
        let [rows, cols] = strides.shape().map(|len| len.div_ceil(BAND));
        let bands = if is_transposed { [cols, rows] } else { [rows, cols] };
        Self { data: &data[..strides.packed_len()], bands }
    }
}
