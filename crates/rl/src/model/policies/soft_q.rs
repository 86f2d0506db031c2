//! Q-networks that act by pi = softmax(Q / alpha).

use kestrel_nn::{Block, Var};

use super::QNetwork;
use crate::model::{
    Acting, Architecture, Inspection, MIN_ENT_COEF, Model, SoftValue, choose_each, entropy, masked,
    soft_policy, widened,
};
use crate::state::{State, Visitor};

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
        features.tape().parameter(&self.log_ent_coef).exp().item().max(MIN_ENT_COEF)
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
