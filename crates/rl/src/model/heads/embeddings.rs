//! TD7's state-action learned embeddings (SALE; Fujimoto et al., 2023, arXiv:2306.02451).
//!
//! z_s = c f(s) / mean |f(s)|, and z_sa = g(z_s, a)

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Stack, Var};

use crate::model::{EmbeddingShape, for_actor};
use crate::state::{State, Visitor};

/// c. At the paper's 1 the embeddings drown the observation that they stand beside, and robots that can fall
/// learn far more slowly.
pub(crate) const EMBEDDING_SCALE: f32 = 0.25;

#[derive(Clone)]
pub(crate) struct Embeddings {
    pub(in crate::model) shape: EmbeddingShape,
    /// f. It takes what the actor does, so it needs nothing that only critics see.
    state: Stack,
    /// g
    state_action: Stack,
}

impl Embeddings {
    pub(in crate::model) fn new(
        shape @ &EmbeddingShape { ref network, size }: &EmbeddingShape,
        [features, actions]: [usize; 2],
        rng: &mut Rng,
    ) -> Self {
        let [state, state_action] = [features, size + actions]
            .map(|inputs| network.stack(inputs, size, Init::Uniform, rng));
        Self { shape: shape.clone(), state, state_action }
    }

    /// z_s. No gradient passes on to the `features`.
    pub(crate) fn of_state<'t>(&self, features: Var<'t>) -> Var<'t> {
        let features = for_actor(&self.state, features).detach();
        EMBEDDING_SCALE * self.state.forward(features).avg_l1_norm()
    }

    /// The z_s that an actor's `inputs` start with, as a constant.
    pub(crate) fn state_in<'t>(&self, inputs: Var<'t>) -> Var<'t> {
        inputs.cols(0..self.shape.size).detach()
    }

    /// z_sa, from z_s.
    pub(crate) fn of_state_action<'t>(&self, state: Var<'t>, action: Var<'t>) -> Var<'t> {
        self.state_action.forward(state.concat(action))
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        [self.state.block(), self.state_action.block()].into_iter()
    }

    pub(crate) fn duplicate(&self) -> Self {
        let [state, state_action] = [&self.state, &self.state_action].map(Stack::duplicate);
        Self { shape: self.shape.clone(), state, state_action }
    }
}

impl State for Embeddings {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("state", &mut self.state);
        visitor.part("state_action", &mut self.state_action);
    }
}
