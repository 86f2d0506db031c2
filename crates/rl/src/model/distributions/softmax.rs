//! The policy pi = softmax(Q / alpha), and its temperature alpha.

use kestrel_nn::{Block, Var};
use serde::{Deserialize, Serialize};

use super::masked;

/// What stands in for a temperature of 0 where its logarithm is taken.
pub(crate) const MIN_ENT_COEF: f32 = 1e-12;

/// The parameter that holds the logarithm of a temperature.
pub(crate) fn log_ent_coef(ent_coef: f32) -> Block {
    Block::filled("log_ent_coef", 1, 1, ent_coef.ln())
}

/// The value of a state under a soft policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SoftValue {
    /// alpha ln sum exp(Q / alpha), in which staying alive earns entropy.
    Sum,
    /// alpha ln mean exp(Q / alpha), over the actions that are allowed.
    Mean,
}

impl SoftValue {
    /// V for each row of `q`.
    pub(crate) fn of<'t>(self, q: Var<'t>, mask: &[bool], alpha: f32) -> Var<'t> {
        // Q(b) - alpha ln pi(b) is the same for every b, and is most exact at the best.
        let best = masked(q, mask).argmax();
        let sum = q.pick(best) - alpha * soft_policy(q, mask, alpha).pick(best);
        if self == Self::Mean { sum - alpha * max_entropy(q, mask) } else { sum }
    }
}

/// ln pi(. | s)
pub(crate) fn soft_policy<'t>(q: Var<'t>, mask: &[bool], alpha: f32) -> Var<'t> {
    masked(q / alpha, mask).log_softmax()
}

/// The logarithm of the number of actions that are allowed, for each row of `scores`.
pub(crate) fn max_entropy<'t>(scores: Var<'t>, mask: &[bool]) -> Var<'t> {
    let [rows, actions] = scores.shape();
    scores.tape().constant_with(rows, 1, |out| {
        out.fill((actions as f32).ln());
        for (out, mask) in out.iter_mut().zip(mask.chunks_exact(actions)) {
            *out = (mask.iter().filter(|&&allowed| allowed).count() as f32).ln();
        }
    })
}
