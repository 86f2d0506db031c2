//! A value network's inputs at both ends of some transitions.
//!
//! Batch norm takes them as one batch, for the fitted values and for their targets alike (Bhatt et al., 2024,
//! arXiv:1902.05605; Palenicek et al., 2025, arXiv:2509.25174). Under statistics of their own, the two sides of
//! a TD error would differ by far more than the actions' values do, and little would be learned.

use kestrel_nn::Var;

#[derive(Clone, Copy)]
pub(crate) struct Inputs<'t> {
    /// s, and a if the network takes it.
    pub(crate) now: Var<'t>,
    /// s' and a'.
    pub(crate) next: Var<'t>,
}

/// One end of a transition.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Now,
    Next,
}

impl<'t> Inputs<'t> {
    /// For Q(s, a) and Q(s', a').
    pub(crate) fn of(
        [features, action]: [Var<'t>; 2],
        [next_features, next_action]: [Var<'t>; 2],
    ) -> Self {
        Self { now: features.concat(action), next: next_features.concat(next_action) }
    }

    pub(crate) fn at(self, end: End) -> Var<'t> {
        match end {
            End::Now => self.now,
            End::Next => self.next,
        }
    }

    /// The two rows of each transition in turn. A gradient reaches only those of one `end`.
    pub(crate) fn joint(self, end: End) -> Var<'t> {
        let both = match end {
            End::Now => self.now.concat(self.next.detach()),
            End::Next => self.now.detach().concat(self.next),
        };
        both.reshape(self.now.shape()[1])
    }

    /// The part for one `end` of what a network has made of the joint rows, each of which may have become several.
    pub(crate) fn part(self, end: End, outputs: Var<'t>) -> Var<'t> {
        let [rows, cols] = outputs.shape();
        let half = rows * cols / (2 * self.now.shape()[0]);
        let start = half * end as usize;
        outputs.reshape(2 * half).cols(start..start + half).reshape(cols)
    }
}
