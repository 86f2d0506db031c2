//! Operations on rows that hold several groups of equal width, such as the atoms of each action.

use super::elementwise::Unary;
use super::{Op, Var};
use crate::kernel::vectorized_rows;

impl Var<'_> {
    /// The same values in the same order, as rows of `cols`.
    #[track_caller]
    pub fn reshape(self, cols: usize) -> Self {
        let len = self.rows * self.cols;
        assert!(len.is_multiple_of(cols), "shape {:?} as rows of {cols}", self.shape());
        if cols == self.cols {
            return self;
        }
        let same = Op::Unary(self.node, Unary::Affine { scale: 1.0, shift: 0.0 });
        self.derive(len / cols, cols, same, |x, out| out.copy_from_slice(x))
    }

    /// Each row, `groups` times side by side.
    pub fn tile(self, groups: usize) -> Self {
        if groups == 1 {
            return self;
        }
        self.derive(self.rows, groups * self.cols, Op::Tile(self.node), |x, out| {
            out.fill(0.0);
            add_tiled(out, x, self.cols);
        })
    }

    /// Each row, `times` times one below another.
    pub fn repeat_each(self, times: usize) -> Self {
        self.tile(times).reshape(self.cols)
    }

    /// Cuts each row into `groups` equal parts, and gives their element-wise mean.
    #[track_caller]
    pub fn mean_of_groups(self, groups: usize) -> Self {
        assert!(self.cols.is_multiple_of(groups), "shape {:?} in {groups} groups", self.shape());
        let width = self.cols / groups;
        let sum = self.derive(self.rows, width, Op::SumGroups(self.node), |x, out| {
            out.fill(0.0);
            add_folded(out, x, width);
        });
        sum / groups as f32
    }

    /// From each row, the group of `width` columns that the same row of `index` names.
    #[track_caller]
    pub fn pick_group(self, index: Self, width: usize) -> Self {
        self.expect_beside(index, [self.rows, 1]);
        let op = Op::Pick { input: self.node, index: index.node };
        self.tape.record(self.rows, width, op, |earlier, out| {
            let rows = earlier.get(self.node).chunks_exact(self.cols).zip(earlier.get(index.node));
            vectorized_rows!(width, {
                for (out, (row, &index)) in out.chunks_exact_mut(width).zip(rows) {
                    out.copy_from_slice(&row[index as u32 as usize * width..][..width]);
                }
            });
        })
    }
}

/// Adds each row of `narrow` to every group of the same row of `wide`.
pub(super) fn add_tiled(wide: &mut [f32], narrow: &[f32], width: usize) {
    let cols = wide.len() / (narrow.len() / width);
    vectorized_rows!(width, {
        for (wide, narrow) in wide.chunks_exact_mut(cols).zip(narrow.chunks_exact(width)) {
            for group in wide.chunks_exact_mut(width) {
                group.iter_mut().zip(narrow).for_each(|(to, from)| *to += from);
            }
        }
    });
}

/// Adds every group of each row of `wide` to the same row of `narrow`.
pub(super) fn add_folded(narrow: &mut [f32], wide: &[f32], width: usize) {
    let cols = wide.len() / (narrow.len() / width);
    vectorized_rows!(width, {
        for (narrow, wide) in narrow.chunks_exact_mut(width).zip(wide.chunks_exact(cols)) {
            for group in wide.chunks_exact(width) {
                narrow.iter_mut().zip(group).for_each(|(to, from)| *to += from);
            }
        }
    });
}
