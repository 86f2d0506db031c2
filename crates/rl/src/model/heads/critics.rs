//! An ensemble of critics.

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Mode, Stack, Var};

use super::{End, Head, Inputs, Outputs};
use crate::model::{Inspection, Network, Widths, for_critic, one_hot, polyak_update, widened};
use crate::state::{State, Visitor};

/// Networks of the same shape that learn the same values, so that their minimum can be taken.
#[derive(Clone)]
pub struct Critics(pub(in crate::model) Vec<Stack>);

/// What each of some [`Critics`] gives.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Values<'t> {
    /// The first one's.
    pub first: Var<'t>,
    /// The second one's.
    pub second: Option<Var<'t>>,
    /// Any others' side by side, which takes no allocation, and their number.
    others: Option<(Var<'t>, usize)>,
}

impl<'t> Values<'t> {
    pub(crate) fn of(each: impl IntoIterator<Item = Var<'t>>) -> Self {
        let mut each = each.into_iter().fuse();
        let (first, second) = (each.next().expect("there is a critic"), each.next());
        let others = each.map(|own| (own, 1)).reduce(|(all, n), (own, _)| (all.concat(own), n + 1));
        Self { first, second, others }
    }

    fn each(self) -> impl Iterator<Item = Var<'t>> {
        let others = self.others.into_iter().flat_map(|(all, count)| {
            let width = all.shape()[1] / count;
            (0..count).map(move |j| all.cols(j * width..(j + 1) * width))
        });
        [self.first].into_iter().chain(self.second).chain(others)
    }

    fn reduce(self, combine: fn(Var<'t>, Var<'t>) -> Var<'t>) -> Var<'t> {
        self.each().skip(1).fold(self.first, combine)
    }

    /// Their element-wise minimum.
    pub fn min(self) -> Var<'t> {
        self.reduce(Var::min)
    }

    /// Them all, side by side.
    pub(crate) fn concat(self) -> Var<'t> {
        self.reduce(Var::concat)
    }

    /// Their sum.
    pub fn sum(self) -> Var<'t> {
        self.reduce(|a, b| a + b)
    }

    /// Their mean.
    pub fn mean(self) -> Var<'t> {
        let count = 2 + self.others.map_or(0, |(_, count)| count);
        self.second.map_or(self.first, |_| (count as f32).recip() * self.sum())
    }

    /// The same function of each.
    pub fn map(self, f: impl Fn(Var<'t>) -> Var<'t>) -> Self {
        Self::of(self.each().map(f))
    }
}

impl<'t> std::ops::Sub for Values<'t> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::of(self.each().zip(other.each()).map(|(ours, theirs)| ours - theirs))
    }
}

impl Critics {
    pub(in crate::model) fn new(
        network: &Network,
        count: usize,
        Widths { critic_inputs, critic_outputs, .. }: Widths,
        rng: &mut Rng,
    ) -> Self {
        let critic = |_| network.stack(critic_inputs, critic_outputs, Init::Uniform, rng);
        Self((0..count).map(critic).collect())
    }

    /// Q(s, a), as `[B, 1]`. A discrete action is one-hot.
    pub fn q<'t>(&self, features: Var<'t>, action: Var<'t>) -> Values<'t> {
        self.outputs(features.concat(action))
    }

    /// The first critic's alone.
    pub fn first_q<'t>(&self, features: Var<'t>, action: Var<'t>) -> Var<'t> {
        self.0[0].forward(for_critic(&self.0[0], features.concat(action)))
    }

    /// The outputs of critics that take no action, and give a value for each.
    pub fn outputs<'t>(&self, input: Var<'t>) -> Values<'t> {
        let input = for_critic(&self.0[0], input);
        // Two at a time, each of which may get a thread.
        let (pairs, odd) = self.0.as_chunks::<2>();
        let pairs = pairs.iter().flat_map(|pair| Stack::forward_each(pair, input));
        Values::of(pairs.chain(odd.iter().map(|critic| critic.forward(input))))
    }

    /// Their outputs at the start of some transitions, in training mode, for a loss to fit.
    pub(crate) fn training_outputs<'t>(&self, inputs: Inputs<'t>, rng: &mut Rng) -> Values<'t> {
        self.outputs_at(End::Now, Mode::Training, inputs, rng)
    }

    /// Their outputs at the end, for its target.
    pub(crate) fn next_outputs<'t>(&self, inputs: Inputs<'t>, rng: &mut Rng) -> Values<'t> {
        self.outputs_at(End::Next, Mode::Target, inputs, rng)
    }

    fn outputs_at<'t>(
        &self,
        end: End,
        mode: Mode,
        inputs: Inputs<'t>,
        rng: &mut Rng,
    ) -> Values<'t> {
        let is_joint = self.0[0].has_batch_norm();
        let input = if is_joint { inputs.joint(end) } else { inputs.at(end) };
        let outputs = self.outputs_in(mode, input, rng);
        if is_joint { outputs.map(|all| inputs.part(end, all)) } else { outputs }
    }

    /// Their outputs at both ends, from one pass in a training `mode`. Those at the end are constants.
    pub(crate) fn joint_outputs<'t>(
        &self,
        mode: Mode,
        inputs: Inputs<'t>,
        rng: &mut Rng,
    ) -> [Values<'t>; 2] {
        let outputs = self.outputs_in(mode, inputs.joint(End::Now), rng);
        [
            outputs.map(|all| inputs.part(End::Now, all)),
            outputs.map(|all| inputs.part(End::Next, all.detach())),
        ]
    }

    fn outputs_in<'t>(&self, mode: Mode, input: Var<'t>, rng: &mut Rng) -> Values<'t> {
        let input = for_critic(&self.0[0], input);
        let passes = self.0.chunks(2).flat_map(|critics| match critics.first_chunk::<2>() {
            Some(pair) => Stack::forward_each_in(mode, pair, input, rng).map(Some),
            None => [Some(critics[0].forward_in(mode, input, Some(rng))), None],
        });
        Values::of(passes.flatten())
    }

    /// The parameters, for an optimizer.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().map(Stack::block)
    }

    /// An independent copy, as for target networks.
    pub fn duplicate(&self) -> Self {
        Self(self.0.iter().map(Stack::duplicate).collect())
    }

    /// `self = (1 - tau) self + tau online`
    pub fn move_toward(&self, online: &Self, tau: f32) {
        polyak_update(self.blocks(), online.blocks(), tau);
    }

    /// Their minimum for each of some one-hot actions, as `[B, actions]`.
    pub(in crate::model) fn q_of_each<'t>(&self, features: Var<'t>, actions: usize) -> Var<'t> {
        let count = |index: &mut [f32]| {
            (0..).zip(index).for_each(|(i, index)| *index = (i % actions) as f32)
        };
        let index = features.tape().constant_with(features.shape()[0] * actions, 1, count);
        self.q(features.repeat_each(actions), one_hot(index, actions)).min().reshape(actions)
    }

    /// Each one's value of a continuous action.
    pub(in crate::model) fn inspect(&self, features: Var, action: Var) -> Inspection {
        self.inspect_as(&Head::Values, features, action)
    }

    /// The same for critics with any `head`, with their distributions.
    pub(in crate::model) fn inspect_as(
        &self,
        head: &Head,
        features: Var,
        action: Var,
    ) -> Inspection {
        let outputs = Outputs::of_head(self.q(features, action).concat(), head);
        let (q, value) = (widened(outputs.q()), widened(-(-outputs.q()).max_cols()));
        outputs.describe(Inspection { q, value, ..Inspection::default() })
    }

    /// Scales the incoming weights of each unit to length 1.
    pub(crate) fn normalize_units(&self) {
        self.0.iter().for_each(Stack::normalize_units);
    }
}

impl State for Critics {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
