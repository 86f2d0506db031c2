//! The part of an encoder that learns: a branch for each image and for each part with layers, and a memory.

use std::ops::Range;
use std::sync::Arc;

use kestrel_env::{Items, Layout, Rng, append};
use kestrel_nn::{Block, Init, Var};

use super::branch::{Branch, Given, Variation};
use super::memory::{Memory, some_cols};
use super::part_network::PartNetwork;
use super::shape::Origin;
use super::{Crop, EncoderShape};
use crate::model::polyak_update;
use crate::state::{State, Visitor};

/// What makes some of the features: runs of the vector's, and then branches.
#[derive(Clone, Default)]
pub(crate) struct Side {
    pub(crate) runs: Vec<Range<usize>>,
    pub(crate) branches: Vec<Branch>,
}

/// The layers between observations and features. There are none without images, memory or `encoders`.
///
/// `clone` shares the parameters, and [`EncoderNetwork::duplicate`] copies them.
#[derive(Clone)]
pub struct EncoderNetwork {
    pub(crate) shape: Arc<EncoderShape>,
    /// What the actor sees, and then what only critics do. Where they share no layers, that is all that they see.
    pub(crate) sides: [Side; 2],
    memories: Vec<Memory>,
    width: usize,
    /// The features at the end that the actor lacks, and those at the start that critics lack.
    lacking: [usize; 2],
}

impl EncoderNetwork {
    /// The shape must fit the layout.
    pub(crate) fn new(
        shape: &EncoderShape,
        layout: &Layout,
        is_orthogonal: bool,
        rng: &mut Rng,
    ) -> Self {
        let init =
            |head_gain| if is_orthogonal { Init::Orthogonal { head_gain } } else { Init::Uniform };
        let parts: Vec<_> =
            shape.lowered(layout).expect("it fits").into_iter().map(Arc::new).collect();
        let mut sides = [Side::default(), Side::default()];
        for (run, is_critic_only) in shape.vector_runs(layout) {
            shape.sides(is_critic_only).for_each(|side| sides[side].runs.push(run.clone()));
        }
        for own in shape.branches(layout) {
            for side in shape.sides(own.is_critic_only) {
                sides[side].branches.push(match own.origin {
                    Origin::Image(image) => Branch::of_image(shape, image, init, rng),
                    Origin::Part(index) => Branch::Part(
                        index,
                        PartNetwork::new(parts[index].clone(), init(2_f32.sqrt()), rng),
                    ),
                });
            }
        }
        Self {
            shape: Arc::new(shape.clone()),
            sides,
            memories: Memory::all(shape, layout, init(1.0), rng),
            width: shape.features(layout),
            lacking: shape.lacking(layout),
        }
    }

    /// The number of features.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn lacking(&self) -> [usize; 2] {
        self.lacking
    }

    pub(crate) fn state_size(&self) -> usize {
        self.memories.iter().map(Memory::state_size).sum()
    }

    /// Whether it has nothing to learn, so that a copy gives the same features.
    pub(crate) fn is_empty(&self) -> bool {
        self.blocks().next().is_none()
    }

    /// Each branch that critics see.
    fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.sides[usize::from(self.shape.is_unshared)..].iter().flat_map(|side| &side.branches)
    }

    /// Every branch, with what the names of its parameters start with.
    pub(crate) fn named_branches(&self) -> impl Iterator<Item = (String, &Branch)> {
        let sides = self.sides.iter().zip(["encoder", "encoder.critic"]);
        sides.flat_map(|(side, start)| {
            side.branches.iter().map(move |own| (format!("{start}.{}", own.name()), own))
        })
    }

    /// Every network of a part, with that part's place.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (usize, &PartNetwork)> {
        let all = self.sides.iter().flat_map(|side| &side.branches);
        all.filter_map(
            |own| if let Branch::Part(index, own) = own { Some((*index, own)) } else { None },
        )
    }

    /// What the normalizer is to do with the columns of those parts.
    pub(super) fn items(&self) -> Vec<Items> {
        let critics = self.branches().filter_map(Branch::part);
        critics.flat_map(|own| own.part.items.clone()).collect()
    }

    /// Whether a batch that is fitted looks other than what is acted on, even without shifts.
    pub(crate) fn varies(&self) -> bool {
        let crops = self.shape.cnn_shapes.iter().any(|cnn_shape| {
            cnn_shape.crop != [cnn_shape.image_shape.height, cnn_shape.image_shape.width]
        });
        crops || self.parts().any(|(_, own)| own.has_training_mode())
    }

    /// The parameters, for an optimizer.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.branches()
            .flat_map(Branch::blocks)
            .chain(self.memories.iter().flat_map(Memory::blocks))
    }

    /// Those that are the actor's alone, and not among [`EncoderNetwork::blocks`].
    pub(crate) fn actor_blocks(&self) -> impl Iterator<Item = &Block> {
        self.sides[0].branches.iter().filter(|_| self.shape.is_unshared).flat_map(Branch::blocks)
    }

    /// Both of those.
    pub(crate) fn all_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks().chain(self.actor_blocks())
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        let memories = self.memories.iter().map(Memory::duplicate).collect();
        let mut copy = Self { memories, ..self.clone() };
        copy.sides
            .iter_mut()
            .flat_map(|side| &mut side.branches)
            .for_each(|own| *own = own.duplicate());
        copy
    }

    /// Takes the frozen layers of an `other` encoder of the same parts for its own.
    pub(crate) fn share_frozen(&mut self, other: &Self) {
        for branch in self.sides.iter_mut().flat_map(|side| &mut side.branches) {
            if let Branch::Part(index, ours) = branch {
                other
                    .parts()
                    .find(|(own, _)| own == index)
                    .inspect(|(_, theirs)| ours.share_frozen(theirs));
            }
        }
    }

    /// `self = (1 - tau) self + tau online`
    pub fn move_toward(&self, online: &Self, tau: f32) {
        polyak_update(self.all_blocks(), online.all_blocks(), tau);
    }

    /// The features before memory is added, from those of the `vector`. Where it `is_acting` with layers of its own,
    /// they are the actor's alone.
    #[inline]
    pub(super) fn encode<'t>(
        &self,
        vector: Option<Var<'t>>,
        given: &Given<
            '_,
            't,
            impl ExactSizeIterator<Item = usize> + Clone,
            impl Fn(usize, usize, &Crop, &mut [u8]),
        >,
        mut variation: Option<Variation>,
        is_acting: bool,
    ) -> Var<'t> {
        let mut seen: Option<Var> = None;
        for Side { runs, branches } in
            &self.sides[..if is_acting && self.shape.is_unshared { 1 } else { 2 }]
        {
            let numbers = vector
                .into_iter()
                .flat_map(|all| runs.iter().map(move |run| some_cols(all, run.clone())));
            let each =
                numbers.chain(branches.iter().map(|own| own.encode(given, variation.as_mut())));
            seen = seen.into_iter().chain(each).reduce(Var::concat);
        }
        seen.expect("an observation is never empty")
    }

    /// Runs the memory over packed sequences, as [`kestrel_nn::Cell::unroll`] does. Returns each row's features,
    /// which are what the actor has `seen`, then each h, then what only critics see, and the state after it.
    pub(crate) fn remember<'t>(
        &self,
        seen: Var<'t>,
        initial: Var<'t>,
        counts: &[usize],
    ) -> [Var<'t>; 2] {
        let (all, shared) = (seen.shape()[1], seen.shape()[1] - self.lacking[0]);
        let mut end = 0;
        let each = self.memories.iter().map(|memory| {
            memory.unroll(seen, some_cols(initial, append(&mut end, memory.state_size())), counts)
        });
        let joined = each.reduce(|ours, theirs| [0, 1].map(|i| ours[i].concat(theirs[i])));
        let [h, states] = joined.expect("it has a memory");
        let features = some_cols(seen, 0..shared).concat(h);
        [if shared < all { features.concat(seen.cols(shared..all)) } else { features }, states]
    }
}

impl State for EncoderNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        let [actor, critic] = &mut self.sides;
        actor.branches.iter_mut().for_each(|own| own.visit(visitor));
        critic.branches.iter_mut().for_each(|own| visitor.part("critic", own));
        let count = self.memories.len();
        for (index, memory) in self.memories.iter_mut().enumerate() {
            visitor.part(&EncoderShape::memory_name(index, count), memory);
        }
    }
}
