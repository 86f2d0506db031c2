//! What makes features of one image, or of one part with layers of its own.

use std::sync::Arc;

use kestrel_env::Rng;
use kestrel_nn::{Activation, Block, Conv, Init, Pixels, Stack, Tape, Var};

use super::layer_norm::LayerNorm;
use super::part::Source;
use super::part_network::PartNetwork;
use super::shift::shift_at_random;
use super::{CnnShape, Crop, EncoderShape};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(crate) struct Cnn {
    conv: Conv,
    dense: Stack,
    norm: Option<LayerNorm>,
}

/// Each has its place among the images, or among the parts. `clone` shares the parameters.
#[derive(Clone)]
pub(crate) enum Branch {
    /// The pixels are the features.
    Pixels(usize),
    Cnn(usize, Cnn),
    Part(usize, PartNetwork),
}

/// How a batch that is fitted varies what it shows.
#[derive(Clone)]
pub(crate) struct Variation {
    /// It draws the crops, the shifts and dropout's masks.
    pub(crate) rng: Rng,
    pub(crate) shifts: bool,
    /// Whether layers are in training mode.
    pub(crate) is_training: bool,
}

/// Some rows of observations, as branches take them.
pub(super) struct Given<'a, 't, Rows, Copy> {
    pub(super) tape: &'t Tape,
    pub(super) shape: &'a EncoderShape,
    pub(super) rows: Rows,
    /// Their vectors, normalized, if they have any.
    pub(super) columns: Option<Var<'t>>,
    pub(super) pixels: &'a [Arc<Pixels>],
    /// `copy(image, row, crop, out)` writes a rectangle of each plane.
    pub(super) copy: Copy,
}

impl<Rows, Copy> Given<'_, '_, Rows, Copy>
where
    Rows: ExactSizeIterator<Item = usize> + Clone,
    Copy: Fn(usize, usize, &Crop, &mut [u8]),
{
    /// Writes an `image` of each row: its middle, or with a `variation` any crop.
    fn fill(
        &self,
        image: usize,
        mut variation: Option<&mut Variation>,
        may_shift: bool,
        bytes: &mut [u8],
    ) {
        let CnnShape { image_shape, crop, .. } = &self.shape.cnn_shapes[image];
        for (out, row) in
            bytes.chunks_exact_mut(bytes.len() / self.rows.len()).zip(self.rows.clone())
        {
            let mut span = |side: usize, seen: usize| {
                let start = variation
                    .as_mut()
                    .map_or((side - seen) / 2, |own| own.rng.below(side - seen + 1));
                start..start + seen
            };
            let rows = span(image_shape.height, crop[0]);
            (self.copy)(image, row, &Crop { rows, cols: span(image_shape.width, crop[1]) }, out);
            if let Some(Variation { rng, shifts: true, .. }) = &mut variation
                && may_shift
            {
                shift_at_random(out, *crop, self.pixels[image].size(), rng);
            }
        }
    }
}

impl Branch {
    /// That of an `image` without layers of its own. `init` takes the gain of a last layer.
    pub(super) fn of_image(
        shape: &EncoderShape,
        image: usize,
        init: impl Fn(f32) -> Init,
        rng: &mut Rng,
    ) -> Self {
        let (own, width) = (&shape.cnn_shapes[image], shape.features_dim);
        if own.filters.is_empty() {
            return Self::Pixels(image);
        }
        let conv = Conv::new(own.input(), &own.filters().collect::<Vec<_>>(), init(1.0), rng);
        let dense = Stack::new(&[conv.outputs(), width], Activation::Relu, init(2_f32.sqrt()), rng);
        Self::Cnn(image, Cnn { conv, dense, norm: shape.layer_norm.then(|| LayerNorm::new(width)) })
    }

    pub(crate) fn part(&self) -> Option<&PartNetwork> {
        if let Self::Part(_, own) = self { Some(own) } else { None }
    }

    /// Those that learn.
    pub(super) fn blocks(&self) -> impl Iterator<Item = &Block> {
        let cnn = if let Self::Cnn(_, cnn) = self { Some(cnn) } else { None };
        let of_cnn = cnn.into_iter().flat_map(|Cnn { conv, dense, norm }| {
            [conv.block(), dense.block()].into_iter().chain(norm.iter().flat_map(LayerNorm::blocks))
        });
        of_cnn.chain(self.part().into_iter().flat_map(PartNetwork::blocks))
    }

    /// An independent copy of what learns.
    pub(super) fn duplicate(&self) -> Self {
        match self {
            Self::Pixels(_) => self.clone(),
            Self::Cnn(image, Cnn { conv, dense, norm }) => {
                let norm = norm.as_ref().map(LayerNorm::duplicate);
                Self::Cnn(*image, Cnn { conv: conv.duplicate(), dense: dense.duplicate(), norm })
            }
            Self::Part(index, own) => Self::Part(*index, own.duplicate()),
        }
    }

    /// What the names of its parameters start with.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Pixels(image) | Self::Cnn(image, _) => format!("images.{image}"),
            Self::Part(index, _) => format!("parts.{index}"),
        }
    }

    pub(super) fn encode<'t>(
        &self,
        given: &Given<
            '_,
            't,
            impl ExactSizeIterator<Item = usize> + Clone,
            impl Fn(usize, usize, &Crop, &mut [u8]),
        >,
        mut variation: Option<&mut Variation>,
    ) -> Var<'t> {
        let (&Given { tape, shape, columns, pixels, .. }, rows) = (given, given.rows.len());
        let network = match *self {
            Self::Pixels(image) => {
                let [height, width, planes] = shape.cnn_shapes[image].input();
                return tape.constant_with(rows, height * width * planes, |out| {
                    widen_in_place(out, height * width, &pixels[image], |bytes| {
                        given.fill(image, variation, true, bytes)
                    })
                });
            }
            Self::Cnn(image, Cnn { ref conv, ref dense, ref norm }) => {
                let fill = |bytes: &mut [u8]| given.fill(image, variation, true, bytes);
                let features =
                    conv.reading(&pixels[image]).forward_through(dense, tape, rows, fill);
                return norm.as_ref().map_or_else(|| features.relu(), |norm| norm.apply(features));
            }
            Self::Part(_, ref network) => network,
        };
        let (len, all) = (network.part.input.len(), || columns.expect("the part is in the vector"));
        let input = match &network.part.source {
            &Source::Image(image, ref own) => {
                let pixels = own.as_ref().unwrap_or(&pixels[image]);
                let size = len * pixels.size();
                let planes = tape.constant_with(rows, size.div_ceil(size_of::<f32>()), |out| {
                    given.fill(
                        image,
                        variation.as_deref_mut(),
                        network.part.is_shiftable_image,
                        &mut bytemuck::cast_slice_mut(out)[..rows * size],
                    );
                });
                tape.constant_from([planes], [rows, len], |[planes], out| {
                    let images = bytemuck::cast_slice(planes).chunks(size);
                    out.chunks_mut(len)
                        .zip(images)
                        .for_each(|(out, image)| pixels.interleave(image, out));
                })
            }
            Source::Features(own) => own.of_columns(all()),
            Source::Codes(own, shift) => all().cols(own.clone()) + *shift,
        };
        let input = network.part.factor.map_or(input, |factor| factor * input);
        network.forward(
            input,
            columns,
            variation.filter(|own| own.is_training).map(|own| &mut own.rng),
        )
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

impl State for Branch {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.under(&self.name(), |visitor| match self {
            Self::Pixels(_) => {}
            Self::Cnn(_, Cnn { conv, dense, norm }) => {
                visitor.part("conv", &mut conv.block().clone());
                visitor.part("dense", dense);
                norm.iter_mut().for_each(|norm| visitor.part("norm", norm));
            }
            Self::Part(_, own) => own.visit(visitor),
        });
    }
}
