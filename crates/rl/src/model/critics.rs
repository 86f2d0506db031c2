//! One critic, or twins.

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Stack, Var};

use super::distribution::one_hot;
use super::{Inspection, Network, widened};
use crate::state::{State, Visitor};

/// Networks of the same shape that learn the same values, so that the lesser can be taken.
#[derive(Clone)]
pub struct Critics(pub(super) Vec<Stack>);

/// What each of some [`Critics`] gives.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Values<'t> {
    /// The first one's.
    pub first: Var<'t>,
    /// Its twin's.
    pub second: Option<Var<'t>>,
}

impl<'t> Values<'t> {
    /// The lesser of each pair.
    pub fn min(self) -> Var<'t> {
        self.second.map_or(self.first, |second| self.first.min(second))
    }

    /// Their sum.
    pub fn sum(self) -> Var<'t> {
        self.second.map_or(self.first, |second| self.first + second)
    }

    /// Their mean.
    pub fn mean(self) -> Var<'t> {
        self.second.map_or(self.first, |_| 0.5 * self.sum())
    }

    /// The same function of each.
    pub fn map(self, f: impl Fn(Var<'t>) -> Var<'t>) -> Self {
        Self { first: f(self.first), second: self.second.map(f) }
    }
}

impl<'t> std::ops::Sub for Values<'t> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let second = self.second.zip(other.second).map(|(ours, theirs)| ours - theirs);
        Self { first: self.first - other.first, second }
    }
}

impl Critics {
    pub(super) fn new(
        network: &Network,
        twins: bool,
        inputs: usize,
        outputs: usize,
        rng: &mut Rng,
    ) -> Self {
        Self(
            (0..=u8::from(twins))
                .map(|_| network.stack(inputs, outputs, Init::Uniform, rng))
                .collect(),
        )
    }

    pub(super) fn are_twins(&self) -> bool {
        self.0.len() == 2
    }

    /// Q(s, a), as `[B, 1]`. A discrete action is one-hot.
    pub fn q<'t>(&self, features: Var<'t>, action: Var<'t>) -> Values<'t> {
        self.outputs(features.concat(action))
    }

    /// The first critic's alone.
    pub fn first_q<'t>(&self, features: Var<'t>, action: Var<'t>) -> Var<'t> {
        self.0[0].forward(features.concat(action))
    }

    /// The outputs of critics that take no action, and give a value for each.
    pub fn outputs<'t>(&self, input: Var<'t>) -> Values<'t> {
        match self.0.first_chunk().map(|twins| Stack::forward_each(twins, input)) {
            Some([first, second]) => Values { first, second: Some(second) },
            None => Values { first: self.0[0].forward(input), second: None },
        }
    }

    /// The parameters, for an optimiser.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().map(Stack::block)
    }

    /// An independent copy, as for target networks.
    pub fn duplicate(&self) -> Self {
        Self(self.0.iter().map(Stack::duplicate).collect())
    }

    /// `self = (1 - tau) self + tau online`
    pub fn move_toward(&self, online: &Self, tau: f32) {
        super::move_blocks(self.blocks(), online.blocks(), tau);
    }

    /// The lesser value of each of some one-hot actions, as `[B, actions]`.
    pub(super) fn q_of_each<'t>(&self, features: Var<'t>, actions: usize) -> Var<'t> {
        let count = |index: &mut [f32]| {
            (0..).zip(index).for_each(|(i, index)| *index = (i % actions) as f32)
        };
        let index = features.tape().constant_with(features.shape()[0] * actions, 1, count);
        self.q(features.repeat_each(actions), one_hot(index, actions)).min().reshape(actions)
    }

    /// Each one's value of a continuous action.
    pub(super) fn inspect(&self, features: Var, action: Var) -> Inspection {
        let q = self.q(features, action);
        let each = q.second.map_or(q.first, |second| q.first.concat(second));
        Inspection { q: widened(each), value: widened(q.min()), ..Inspection::default() }
    }
}

impl State for Critics {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
