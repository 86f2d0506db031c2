//! Operations on rows of logits over many atoms, each fused with its softmax.

use super::{Op, Var};
use crate::buffer::LINE;
use crate::kernel::softmax::{cross_entropy, expectation, softmax};

impl Var<'_> {
    /// The softmax of each row, as a constant.
    #[doc(hidden)]
    pub fn probs(self) -> Self {
        self.derive(self.rows, self.cols, Op::Constant, |logits, probs| {
            softmax(probs, self.tape.workspace().scratch.first(self.rows), logits);
        })
    }

    /// The mean of one row of `atoms` under each row's softmax, as `[rows, 1]`. Only the logits get a gradient.
    #[track_caller]
    #[doc(hidden)]
    pub fn softmax_mean(self, atoms: Self) -> Self {
        self.expect_beside(atoms, [1, self.cols]);
        self.with_probs(atoms, |probs, out, _, atoms| expectation(out, probs, atoms))
    }

    /// -sum_i m_i ln softmax_i, for each row of `targets` m, which sums to 1. Only the logits get a gradient.
    #[track_caller]
    #[doc(hidden)]
    pub fn cross_entropy(self, targets: Self) -> Self {
        self.expect_beside(targets, self.shape());
        self.with_probs(targets, |probs, out, logits, targets| {
            cross_entropy(probs, out, logits, targets)
        })
    }

    /// `finish` gets what [`softmax`] writes, the logits and `other`, and leaves the slopes and a value for each row.
    fn with_probs(
        self,
        other: Self,
        finish: impl FnOnce(&mut [f32], &mut [f32], &[f32], &[f32]),
    ) -> Self {
        let len = self.rows * self.cols;
        self.tape.record_keeping(len.next_multiple_of(LINE), self.rows, 1, |earlier, kept, out| {
            let (logits, probs) = (earlier.get(self.node), &mut kept[..len]);
            softmax(probs, out, logits);
            finish(probs, out, logits, earlier.get(other.node));
            Op::RowJacobian(self.node)
        })
    }
}
