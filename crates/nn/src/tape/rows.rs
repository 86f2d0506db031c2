//! Operations that bring different rows together.

use super::{Op, Var};
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::product;

impl Var<'_> {
    /// The rows with these numbers, in this order.
    pub fn pick_rows(self, rows: impl ExactSizeIterator<Item = usize>) -> Self {
        let index = self.tape.constant_with(rows.len(), 1, |out| {
            out.iter_mut().zip(rows).for_each(|(out, row)| *out = f32::from_bits(row as u32));
        });
        let op = Op::PickRows { input: self.node, index: index.node };
        self.tape.record(index.rows, self.cols, op, |earlier, out| {
            for (out, row) in out.chunks_exact_mut(self.cols).zip(earlier.get(index.node)) {
                let row = row.to_bits() as usize;
                out.copy_from_slice(&earlier.get(self.node)[row * self.cols..][..self.cols]);
            }
        })
    }

    /// The dot product of each row with each row of `other`, as `[rows, other's rows]`.
    #[track_caller]
    pub fn dot_rows(self, other: Self) -> Self {
        self.expect_beside(other, [other.rows, self.cols]);
        self.tape.record(
            self.rows,
            other.rows,
            Op::DotRows(self.node, other.node),
            |earlier, out| {
                let [a, b] =
                    [self, other].map(|x| Matrix::new(earlier.get(x.node), x.rows, x.cols));
                let scratch = &mut self.tape.workspace().scratch;
                product(
                    out,
                    Onto::Zero,
                    a,
                    b.transposed().as_right_operand(scratch),
                    Then::Nothing,
                );
            },
        )
    }
}

/// Adds each row of `dy` to the row of `dx` that it was picked from.
pub(super) fn add_picked(dx: &mut [f32], dy: &[f32], index: &[f32]) {
    let cols = dy.len() / index.len();
    for (dy, row) in dy.chunks_exact(cols).zip(index) {
        let dx = &mut dx[row.to_bits() as usize * cols..];
        dx.iter_mut().zip(dy).for_each(|(dx, dy)| *dx += dy);
    }
}

/// `dx += dy other`, where `other` has as many columns as `dx`.
pub(super) fn add_product(dx: &mut [f32], dy: Matrix, other: &[f32]) {
    let [_, rows] = dy.shape();
    product(dx, Onto::Output, dy, Matrix::new(other, rows, other.len() / rows), Then::Nothing);
}
