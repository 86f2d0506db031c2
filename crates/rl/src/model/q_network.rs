//! A value for each action, for the Q-learning family.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Block, Init, Stack, Var};

use super::{Architecture, Encoder, Inspection, Model, Network, masked, widened};
use crate::state::{State, Visitor};

/// Q(s, .) for one discrete choice. It acts greedily.
#[derive(Clone)]
pub struct QNetwork {
    network: Network,
    stack: Stack,
}

impl QNetwork {
    /// Uniform weights.
    pub fn new(network: &Network, layout: &Layout, rng: &mut Rng) -> Self {
        let actions = layout.action().mask_size();
        let stack = network.stack(Encoder::width(layout), actions, Init::Uniform, rng);
        Self { network: network.clone(), stack }
    }

    pub(crate) fn fits(action: &ActionLayout) -> bool {
        action.size() == 1 && action.quantities() == 0
    }

    /// Q(s, .), as `[B, A]`.
    pub fn q<'t>(&self, features: Var<'t>) -> Var<'t> {
        self.stack.forward(features)
    }

    /// The parameters.
    pub fn block(&self) -> &Block {
        self.stack.block()
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        Self { network: self.network.clone(), stack: self.stack.duplicate() }
    }
}

impl Model for QNetwork {
    fn architecture(&self) -> Architecture {
        Architecture::QNetwork(self.network.clone())
    }

    fn act(&self, features: Var, mask: &[bool], _: Option<&mut Rng>, actions: &mut [f32]) {
        actions.copy_from_slice(&masked(self.q(features), mask).argmax().values());
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let scores = masked(self.q(features), mask);
        let q = widened(scores).into_iter().zip(mask);
        let q = q.map(|(q, &allowed)| if allowed { q } else { f64::NEG_INFINITY }).collect();
        Inspection { q, value: widened(scores.max_cols()), ..Inspection::default() }
    }
}

impl State for QNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("q", &mut self.stack);
    }
}
