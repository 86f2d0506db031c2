//! The stacks of a part of the observation that has layers of its own.

use std::sync::Arc;

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Layer, Mode, Stack, Var};

use super::lowering::{Form, Segment};
use super::part::{Flags, Part};
use crate::state::{State, Visitor};

/// `clone` shares the parameters.
#[derive(Clone)]
pub(crate) struct PartNetwork {
    pub(crate) part: Arc<Part>,
    /// One for each of its segments.
    stacks: Vec<Stack>,
}

impl PartNetwork {
    pub(super) fn new(part: Arc<Part>, init: Init, rng: &mut Rng) -> Self {
        let stack = |Segment { input, layers, .. }: &Segment| {
            // With weights that keep its variance, each block would double it.
            let has_blocks = layers.iter().any(|layer| matches!(layer, Layer::Residual(_)));
            Stack::on(input.grid(), layers, if has_blocks { Init::Uniform } else { init }, rng)
        };
        Self { stacks: part.segments.iter().map(stack).collect(), part }
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = (&Segment, &Stack)> {
        self.part.segments.iter().zip(&self.stacks)
    }

    fn trained(&self) -> impl Iterator<Item = &Stack> {
        self.segments().filter(|(segment, _)| !segment.is_frozen).map(|(_, stack)| stack)
    }

    /// Those that learn.
    pub(super) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.trained().filter(|stack| stack.has_parameters()).map(Stack::block)
    }

    pub(super) fn has_training_mode(&self) -> bool {
        self.trained().any(Stack::has_training_mode)
    }

    /// An independent copy of what learns.
    pub(super) fn duplicate(&self) -> Self {
        let copy = |(segment, stack): (&Segment, &Stack)| {
            if segment.is_frozen { stack.clone() } else { stack.duplicate() }
        };
        Self { part: self.part.clone(), stacks: self.segments().map(copy).collect() }
    }

    /// Takes the frozen stacks of another network of the same part for its own.
    pub(super) fn share_frozen(&mut self, other: &Self) {
        for (ours, (segment, theirs)) in self.stacks.iter_mut().zip(other.segments()) {
            if segment.is_frozen {
                ours.clone_from(theirs);
            }
        }
    }

    /// The features of a padded `input`, beside which lie the `columns` of the vector. With an `rng`, what learns is
    /// in training mode.
    pub(super) fn forward<'t>(
        &self,
        input: Var<'t>,
        columns: Option<Var<'t>>,
        mut rng: Option<&mut Rng>,
    ) -> Var<'t> {
        let set = self.part.flags.as_ref().map(|flags| self.members(flags, input, columns));
        let mut x = set.map_or(input, |[members, _]| members);
        for (segment, stack) in self.segments() {
            let counts =
                set.filter(|_| matches!(segment.input, Form::Set(_))).map(|[_, counts]| counts);
            // One row has no statistics.
            let is_training =
                rng.is_some() && !segment.is_frozen && (counts.is_none() || x.shape()[0] > 1);
            let mode = if is_training { Mode::Training } else { Mode::Inference };
            x = match counts {
                Some(counts) => stack.forward_sets(mode, x, counts, rng.as_deref_mut()),
                None => stack.forward_in(mode, x, rng.as_deref_mut()),
            };
        }
        x
    }

    /// The rows that are present, one set after another, and the size of each set. If all are empty, there is one
    /// row of zeros, which belongs to none.
    fn members<'t>(&self, flags: &Flags, input: Var<'t>, columns: Option<Var<'t>>) -> [Var<'t>; 2] {
        let ([sets, _], [_, rows, width], tape) =
            (input.shape(), self.part.input.grid(), input.tape());
        let (holder, first, step, absent) = match *flags {
            Flags::Apart(ref own) => {
                (columns.expect("the flags are in the vector"), own.start, 1, 0.0)
            }
            Flags::Within(column, absent) => (input, column, width, absent),
        };
        let is_present = |all: &[f32], set: usize, row: usize| {
            all[set * holder.shape()[1] + first + row * step] != absent
        };
        let counts = tape.constant_from([holder], [sets, 1], |[all], counts| {
            let count = |set| (0..rows).filter(|&row| is_present(all, set, row)).count();
            counts.iter_mut().enumerate().for_each(|(set, out)| *out = count(set) as f32);
        });
        let total: usize = counts.values().iter().map(|&count| count as usize).sum();
        let features = self.part.segments[0].input.len();
        let members =
            tape.constant_from([holder, input], [total.max(1), features], |[all, input], out| {
                out[..features].fill(0.0);
                let present = input
                    .chunks_exact(width)
                    .enumerate()
                    .filter(|(at, _)| is_present(all, at / rows, at % rows));
                out.chunks_exact_mut(features)
                    .zip(present)
                    .for_each(|(out, (_, row))| out.copy_from_slice(&row[..features]));
            });
        [members, counts]
    }
}

impl State for PartNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.stacks.visit(visitor);
    }
}
