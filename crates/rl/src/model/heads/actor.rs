//! An actor that names one action, as DDPG's does.

use kestrel_env::Rng;
use kestrel_nn::{Mode, Stack, Var};

use crate::model::{choose_each, for_actor, masked_from, straight_through};

/// For continuous actions tanh of its outputs, and for a discrete one their softmax.
#[derive(Clone)]
pub(crate) struct Actor {
    pub(crate) stack: Stack,
    pub(crate) is_discrete: bool,
    /// Where its discrete actions start in a row of the mask.
    pub(in crate::model) mask_start: usize,
}

impl Actor {
    /// An independent copy, as for a target network.
    pub(crate) fn duplicate(&self) -> Self {
        Self { stack: self.stack.duplicate(), ..*self }
    }

    /// Its `logits` under a mask, each row of which serves `times` of theirs.
    pub(crate) fn allowed<'t>(&self, logits: Var<'t>, mask: &[bool], times: usize) -> Var<'t> {
        masked_from(logits, mask, self.mask_start, times)
    }

    /// Its continuous action, or the logits of those that are allowed.
    pub(in crate::model) fn scores<'t>(&self, features: Var<'t>, mask: &[bool]) -> Var<'t> {
        let outputs = self.stack.forward(for_actor(&self.stack, features));
        if self.is_discrete { self.allowed(outputs, mask, 1) } else { outputs.tanh() }
    }

    /// Writes its actions, without noise. With an `rng`, a discrete one is drawn.
    pub(in crate::model) fn decide(
        &self,
        features: Var,
        mask: &[bool],
        rng: Option<&mut Rng>,
        actions: &mut [f32],
    ) {
        match self.scores(features, mask) {
            logits if self.is_discrete => choose_each(logits, rng, actions),
            action => actions.copy_from_slice(&action.values()),
        }
    }

    /// The action as a critic takes it, and the outputs that it comes from. A discrete one is drawn.
    pub(crate) fn action<'t>(
        &self,
        mode: Mode,
        features: Var<'t>,
        mask: &[bool],
        rng: &mut Rng,
    ) -> [Var<'t>; 2] {
        let outputs = self.stack.forward_in(mode, for_actor(&self.stack, features), Some(rng));
        match self.is_discrete {
            true => [straight_through(self.allowed(outputs, mask, 1).log_softmax(), rng), outputs],
            false => [outputs.tanh(), outputs],
        }
    }
}
