//! Layer normalization (Ba et al., 2016).

use kestrel_nn::{Block, Var};

use crate::state::{State, Visitor};

/// The gain and the bias. `clone` shares them.
#[derive(Clone)]
pub(super) struct LayerNorm([Block; 2]);

impl LayerNorm {
    pub(super) fn new(width: usize) -> Self {
        Self([("gain", 1.0), ("bias", 0.0)].map(|(name, x)| Block::filled(name, 1, width, x)))
    }

    pub(super) fn apply<'t>(&self, x: Var<'t>) -> Var<'t> {
        x.layer_norm(&self.0[0], &self.0[1])
    }

    pub(super) fn blocks(&self) -> &[Block; 2] {
        &self.0
    }

    pub(super) fn duplicate(&self) -> Self {
        Self(self.0.each_ref().map(Block::duplicate))
    }
}

impl State for LayerNorm {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.iter_mut().for_each(|block| block.visit(visitor));
    }
}
