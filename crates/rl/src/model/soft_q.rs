//! Q-networks that act by pi = softmax(Q / alpha).

use kestrel_nn::{Block, Var};
use serde::{Deserialize, Serialize};

use super::distribution::{choose_each, entropy};
use super::{Acting, Architecture, Inspection, Model, QNetwork, masked, widened};
use crate::state::{State, Visitor};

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
        if self == Self::Mean { sum - alpha * most_entropy(q, mask) } else { sum }
    }
}

/// ln pi(. | s)
pub(crate) fn soft_policy<'t>(q: Var<'t>, mask: &[bool], alpha: f32) -> Var<'t> {
    masked(q / alpha, mask).log_softmax()
}

/// The logarithm of the number of actions that are allowed, for each row of `scores`.
pub(crate) fn most_entropy<'t>(scores: Var<'t>, mask: &[bool]) -> Var<'t> {
    let [rows, actions] = scores.shape();
    scores.tape().constant_with(rows, 1, |out| {
        out.fill((actions as f32).ln());
        for (out, mask) in out.iter_mut().zip(mask.chunks_exact(actions)) {
            *out = (mask.iter().filter(|&&allowed| allowed).count() as f32).ln();
        }
    })
}

/// The first of its networks acts.
#[derive(Clone)]
pub(crate) struct SoftQNetwork {
    pub(crate) networks: Vec<QNetwork>,
    /// ln alpha, as `[1, 1]`.
    pub(crate) log_ent_coef: Block,
    /// Without one, V = max Q + alpha H.
    pub(crate) value: Option<SoftValue>,
}

impl SoftQNetwork {
    fn alpha(&self, features: Var) -> f32 {
        features.tape().parameter(&self.log_ent_coef).exp().item().max(super::COLDEST)
    }
}

impl Model for SoftQNetwork {
    fn architecture(&self) -> Architecture {
        let member = self.networks[0].shape.clone();
        Architecture::SoftQ { member, count: self.networks.len(), value: self.value }
    }

    fn act(&self, Acting { features, mask, mut rng, .. }: Acting, actions: &mut [f32]) {
        let q = self.networks[0].outputs(features, rng.as_deref_mut()).q();
        let scores = if rng.is_some() { q / self.alpha(features) } else { q };
        choose_each(masked(scores, mask), rng, actions);
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let (q, alpha) = (self.networks[0].q(features), self.alpha(features));
        let log_pi = soft_policy(q, mask, alpha);
        let value = match self.value {
            Some(value) => value.of(q, mask, alpha),
            None => masked(q, mask).max_cols() + alpha * entropy(log_pi),
        };
        Inspection {
            value: widened(value),
            probs: widened(log_pi.exp()),
            ..Inspection::of_q(q, mask)
        }
    }
}

impl State for SoftQNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        match &mut self.networks[..] {
            [only] => only.visit(visitor),
            _ => visitor.part("members", &mut self.networks),
        }
        self.log_ent_coef.visit(visitor);
    }
}
