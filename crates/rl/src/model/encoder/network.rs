//! The part of an encoder that learns: a CNN for each image, and a memory.

use std::ops::Range;
use std::sync::Arc;

use kestrel_env::{Layout, Rng, append};
use kestrel_nn::{Activation, Block, Conv, Init, Pixels, Stack, Tape, Var};

use super::layer_norm::LayerNorm;
use super::memory::{Memory, some_cols};
use super::{CnnShape, Crop, EncoderShape};
use crate::model::polyak_update;
use crate::state::{State, Visitor};

#[derive(Clone)]
struct Cnn {
    conv: Conv,
    dense: Stack,
    norm: Option<LayerNorm>,
}

/// The layers between observations and features. There are none without images or memory.
///
/// `clone` shares the parameters, and [`EncoderNetwork::duplicate`] copies them.
#[derive(Clone)]
pub struct EncoderNetwork {
    pub(crate) shape: Arc<EncoderShape>,
    /// For each image, unless its pixels are the features.
    cnns: Vec<Option<Cnn>>,
    memories: Vec<Memory>,
    width: usize,
    /// The features at the end that only critics see.
    critic_width: usize,
    /// The runs of what is seen, with those for critics last. Empty if they are in that order anyway.
    order: Arc<[Range<usize>]>,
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
        let mut cnn = |cnn_shape: &CnnShape| {
            let (filters, width): (Vec<_>, _) = (cnn_shape.filters().collect(), shape.features_dim);
            let conv = Conv::new(cnn_shape.input(), &filters, init(1.0), rng);
            let dense =
                Stack::new(&[conv.outputs(), width], Activation::Relu, init(2_f32.sqrt()), rng);
            Cnn { conv, dense, norm: shape.layer_norm.then(|| LayerNorm::new(width)) }
        };
        let cnns = shape.cnn_shapes.iter().map(|own| (!own.filters.is_empty()).then(|| cnn(own)));
        let (cnns, critic_width) = (cnns.collect(), shape.critic_features(layout));
        let mut runs = shape.runs(layout);
        runs.sort_by_key(|&(_, is_for_critics)| is_for_critics);
        let is_in_order = runs.is_sorted_by_key(|(run, _)| run.start);
        let order = runs.into_iter().map(|(run, _)| run).filter(|_| !is_in_order).collect();
        Self {
            shape: Arc::new(shape.clone()),
            cnns,
            memories: Memory::all(shape, layout, init(1.0), rng),
            width: shape.features(layout),
            critic_width,
            order,
        }
    }

    /// The number of features.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn critic_width(&self) -> usize {
        self.critic_width
    }

    /// What is `seen`, with the features that are only for critics at its end.
    #[inline]
    pub(super) fn in_order<'t>(&self, seen: Var<'t>) -> Var<'t> {
        self.order.iter().map(|run| seen.cols(run.clone())).reduce(Var::concat).unwrap_or(seen)
    }

    pub(crate) fn state_size(&self) -> usize {
        self.memories.iter().map(Memory::state_size).sum()
    }

    /// Whether it has nothing to learn, so that a copy gives the same features.
    pub(crate) fn is_empty(&self) -> bool {
        self.blocks().next().is_none()
    }

    /// Whether it looks at less than the whole of an image.
    pub(crate) fn crops(&self) -> bool {
        self.shape.cnn_shapes.iter().any(|cnn_shape| {
            cnn_shape.crop != [cnn_shape.image_shape.height, cnn_shape.image_shape.width]
        })
    }

    /// The parameters, for an optimiser.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let cnns = self.cnns.iter().flatten();
        cnns.flat_map(|cnn| {
            [cnn.conv.block(), cnn.dense.block()]
                .into_iter()
                .chain(cnn.norm.iter().flat_map(LayerNorm::blocks))
        })
        .chain(self.memories.iter().flat_map(Memory::blocks))
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        let memories = self.memories.iter().map(Memory::duplicate).collect();
        let mut copy = Self { memories, ..self.clone() };
        for Cnn { conv, dense, norm } in copy.cnns.iter_mut().flatten() {
            (*conv, *dense) = (conv.duplicate(), dense.duplicate());
            *norm = norm.as_ref().map(LayerNorm::duplicate);
        }
        copy
    }

    /// `self = (1 - tau) self + tau online`
    pub fn move_toward(&self, online: &Self, tau: f32) {
        polyak_update(self.blocks(), online.blocks(), tau);
    }

    /// The features of the images of some `rows`, side by side. `copy(image, row, crop, out)` writes
    /// a rectangle of each plane. It is the middle one, or with an `rng` any.
    pub(super) fn see<'t>(
        &self,
        tape: &'t Tape,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        mut rng: Option<Rng>,
        pixels: &[Arc<Pixels>],
        copy: impl Fn(usize, usize, &Crop, &mut [u8]),
    ) -> Option<Var<'t>> {
        let each = self.cnns.iter().zip(&self.shape.cnn_shapes).enumerate().map(
            |(image, (cnn, shape))| {
                let (size, pixels) = (shape.input().iter().product::<usize>(), &pixels[image]);
                let mut fill = |bytes: &mut [u8]| {
                    let mut span = |side: usize, seen: usize| {
                        let start = rng
                            .as_mut()
                            .map_or((side - seen) / 2, |rng| rng.below(side - seen + 1));
                        start..start + seen
                    };
                    for (out, row) in bytes.chunks_exact_mut(size * pixels.size()).zip(rows.clone())
                    {
                        let rows = span(shape.image_shape.height, shape.crop[0]);
                        copy(
                            image,
                            row,
                            &Crop { rows, cols: span(shape.image_shape.width, shape.crop[1]) },
                            out,
                        );
                    }
                };
                let Some(Cnn { conv, dense, norm }) = cnn else {
                    return tape.constant_with(rows.len(), size, |out| {
                        widen_in_place(out, size / shape.image_shape.planes, pixels, &mut fill)
                    });
                };
                let features = conv.reading(pixels).forward_through(dense, tape, rows.len(), fill);
                norm.as_ref().map_or_else(|| features.relu(), |norm| norm.apply(features))
            },
        );
        each.reduce(Var::concat)
    }

    /// Runs the memory over packed sequences, as [`kestrel_nn::Cell::unroll`] does. Returns each row's features,
    /// which are what the actor has `seen`, then each h, then what only critics see, and the state after it.
    pub(crate) fn remember<'t>(
        &self,
        seen: Var<'t>,
        initial: Var<'t>,
        counts: &[usize],
    ) -> [Var<'t>; 2] {
        let (all, shared) = (seen.shape()[1], seen.shape()[1] - self.critic_width);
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

/// Has `fill` write a pixel for each of `out` at its start, in planes of this `area`, and then spreads them out.
fn widen_in_place(out: &mut [f32], area: usize, pixels: &Pixels, fill: impl FnOnce(&mut [u8])) {
    let len = out.len();
    fill(&mut bytemuck::cast_slice_mut(out)[..len * pixels.size()]);
    for (start, plane) in (0..len / area).rev().map(|at| (at * area, at % pixels.planes.len())) {
        for i in (start..start + area).rev() {
            let x = if pixels.is_float { out[i] } else { out[i / 4].to_ne_bytes()[i % 4].into() };
            out[i] = pixels.input(plane, x);
        }
    }
}

impl State for EncoderNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        for (i, cnn) in self.cnns.iter_mut().enumerate() {
            let Some(Cnn { conv, dense, norm }) = cnn else { continue };
            visitor.part(&format!("images.{i}.conv"), &mut conv.block().clone());
            visitor.part(&format!("images.{i}.dense"), dense);
            norm.iter_mut().for_each(|norm| visitor.part(&format!("images.{i}.norm"), norm));
        }
        let count = self.memories.len();
        for (index, memory) in self.memories.iter_mut().enumerate() {
            visitor.part(&EncoderShape::memory_name(index, count), memory);
        }
    }
}
