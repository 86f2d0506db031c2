//! A part of the observation with layers of its own: where its values lie, and how they are read.

use std::ops::Range;

use kestrel_env::{DType, Items, Kind, Layout, Leaf, append};
use kestrel_nn::{self as nn, Pixels, Size};
use serde::{Deserialize, Serialize};

use super::layer::Layer;
use super::lowering::{Form, Lowering, Segment};
use super::{ChannelOrder, CnnShape, ImageShape, VectorFeatures};

/// How a policy's file describes one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PartShape {
    /// Its keys, which are none for a whole observation.
    pub(crate) name: String,
    /// Its leaves, by their places.
    pub(crate) leaves: Range<usize>,
    /// The leaf that its mask names.
    pub(crate) mask: Option<usize>,
    pub(crate) layers: Vec<Layer>,
    /// Whether those follow from other settings than `encoders`.
    pub(crate) is_default: bool,
    pub(crate) channel_order: ChannelOrder,
    /// The features that it gives.
    pub(crate) width: usize,
}

impl PartShape {
    /// How a message names it.
    pub(crate) fn title(&self) -> String {
        if self.name.is_empty() {
            "the observation".into()
        } else {
            format!("the part {:?}", self.name)
        }
    }
}

/// A leaf, and its place among a row's pixels or else in its vector.
pub(crate) struct Placed<'a> {
    pub(crate) leaf: &'a Leaf,
    pub(crate) range: Range<usize>,
    /// Its place among the images, if it is one.
    pub(crate) image: Option<usize>,
}

impl<'a> Placed<'a> {
    pub(crate) fn all(layout: &'a Layout, float_images: bool) -> Vec<Self> {
        let (mut ends, mut images) = ([0; 2], layout.images(float_images).enumerate().peekable());
        let place = |(_, leaf): (String, &'a Leaf)| {
            let range = append(&mut ends[usize::from(leaf.is_image())], leaf.size());
            let image =
                images.next_if(|(_, own)| (own.is_bytes, &own.range) == (leaf.is_image(), &range));
            Self { leaf, range, image: image.map(|(index, _)| index) }
        };
        layout.spaces().observation.leaves("").unwrap_or_default().into_iter().map(place).collect()
    }
}

/// Where a part's input comes from.
pub(crate) enum Source {
    /// An image by its place, and how its pixels are read, unless that is as any image's are.
    Image(usize, Option<Pixels>),
    /// Columns of the vector, with discrete values one-hot.
    Features(VectorFeatures),
    /// Columns of the vector, and what is added to them to count from 0.
    Codes(Range<usize>, f32),
}

/// Where the rows of a set have their flags.
#[derive(Clone)]
pub(crate) enum Flags {
    /// In these columns of the vector.
    Apart(Range<usize>),
    /// In this column of each row, where it is the second number if the row is absent.
    Within(usize, f32),
}

/// All that follows from a [`PartShape`].
pub(crate) struct Part {
    pub(crate) source: Source,
    /// That of its padded input.
    pub(crate) input: Form,
    /// What that is multiplied by.
    pub(crate) factor: Option<f32>,
    /// Whether it is an image of brightnesses, which may be shifted.
    pub(crate) is_shiftable_image: bool,
    pub(crate) flags: Option<Flags>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) width: usize,
    /// The codes of its embedding, if its values might lie beyond them.
    pub(super) codes: Option<usize>,
    /// What the normalizer does with its columns, unless it takes each by itself.
    pub(super) items: Vec<Items>,
}

/// The first of some `layers` that cares for the shape of its input.
fn first_shaping(layers: &[Layer]) -> Option<&Layer> {
    use Layer::*;
    Layer::all_of(layers).into_iter().find(|layer| {
        !matches!(
            layer,
            Relu | Tanh
                | Silu
                | Gelu
                | Elu
                | LeakyRelu
                | Dropout { .. }
                | Residual { .. }
                | Pretrained { .. }
                | Mask { .. }
        )
    })
}

/// What is added to a `leaf`'s values to count them from 0, and the number of its codes, if it holds whole numbers.
fn codes(leaf: &Leaf, count: Option<usize>) -> Result<Option<(f64, usize)>, String> {
    let widest = |(low, high): (f64, f64), own: (f64, f64)| (low.min(own.0), high.max(own.1));
    let (low, high) = leaf.bounds().fold((f64::MAX, f64::MIN), widest);
    let is_sure = leaf.is_discrete() && leaf.bounds().all(|own| own.0 == low);
    Ok(match count {
        _ if leaf.dtype().is_float() => None,
        _ if leaf.is_discrete() && !is_sure => {
            return Err("its values start at several numbers; start them all at 0".into());
        }
        Some(count) if is_sure && (low < 0.0 || high >= count as f64) => {
            return Err(format!(
                "the embedding has {count} codes from 0, but the space has {low} to {high}; leave count out"
            ));
        }
        Some(count) => Some((0.0, count)),
        None => Some((-low, (high - low + 1.0) as usize)),
    })
}

impl Part {
    /// An error is a sentence that can follow the part's name.
    pub(crate) fn new(
        shape: &PartShape,
        layout: &Layout,
        placed: &[Placed],
        cnn_shapes: &[CnnShape],
    ) -> Result<Self, String> {
        let own = placed
            .get(shape.leaves.clone())
            .filter(|own| own.iter().any(|own| own.leaf.size() > 0));
        let (own, layers) = (own.ok_or("it holds no values; leave it out")?, &shape.layers[..]);
        let (Placed { leaf, range, image }, first) = (&own[0], first_shaping(layers));
        let columns = range.start..own[own.len() - 1].range.end;
        if own.len() > 1
            && own.iter().any(|own| {
                own.leaf.is_image() || own.image.is_some() || own.leaf.kind() == Kind::Sequence
            })
        {
            return Err("it holds an image or a sequence beside other parts; give each its layers by its own name".into());
        }
        let mask = layers.first().filter(|layer| matches!(layer, Layer::Mask { .. }));
        let (rest, is_sequence) =
            (&layers[usize::from(mask.is_some())..], leaf.kind() == Kind::Sequence);
        if is_sequence && matches!(first, Some(Layer::Embedding { .. })) {
            return Err(
                "the choices in a Sequence are one-hot, so a dense layer embeds them; use that"
                    .into(),
            );
        }
        let codes = match first {
            Some(&Layer::Embedding { count, .. }) if own.len() == 1 => codes(leaf, count)?,
            _ => None,
        };
        let is_raw = codes.is_some() || matches!(rest.first(), Some(Layer::Pretrained { .. }));
        let divisor = if let Some(&Layer::Pretrained { divisor, .. }) = rest.first() {
            divisor
        } else {
            None
        };
        let divides = |layer: &Layer| matches!(layer, Layer::Pretrained { divisor: Some(_), .. });
        if rest.iter().skip(1).any(divides)
            || divisor.is_some_and(|x| codes.is_some() || !(x as f32).is_normal())
        {
            return Err("only a first layer divides its input, by a number other than 0, and not for an embedding; leave that out of the module".into());
        }
        let is_flat = own.len() > 1 || (leaf.is_discrete() && codes.is_none());
        let is_planar = leaf.shape().len() > 2
            || matches!(first, Some(Layer::Conv2d(_) | Layer::MaxPool2d(_) | Layer::AvgPool2d(_)));

        let (mut is_channels_first, mut keeps_order) = (false, false);
        let (source, input) = match image.and_then(|index| Some((index, cnn_shapes.get(index)?))) {
            Some((index, cnn_shape)) if leaf.is_image() || is_planar => {
                let (grid, high) =
                    (cnn_shape.input(), leaf.bounds().next().map_or(1.0, |own| own.1));
                let range = match codes {
                    Some((shift, _)) => Some([-shift, 1.0 - shift]),
                    None if divisor.is_some()
                        || (is_raw && !(leaf.is_image() && high == 255.0)) =>
                    {
                        Some([0.0, 1.0])
                    }
                    None => (is_raw || !is_planar).then_some([0.0, high]),
                };
                let pixels = range.map(|range| {
                    Pixels::between(range.map(|x| x as f32), grid[2], !leaf.is_image())
                });
                keeps_order = !leaf.is_image() && cnn_shape.image_shape.interleaved > 1;
                (
                    Source::Image(index, pixels),
                    if is_planar { Form::Image(grid) } else { Form::Rows([grid[0], grid[1]]) },
                )
            }
            _ => {
                let features = VectorFeatures::new(layout, false).only(&columns);
                let form = match *leaf.shape() {
                    _ if is_flat => Form::Vector(features.width()),
                    [rows, features] => Form::Rows([rows, features]),
                    [_, _, _] if !matches!(first, None | Some(Layer::Flatten)) => {
                        let own = ImageShape::of(leaf.shape(), shape.channel_order);
                        is_channels_first = own.interleaved < own.planes;
                        Form::Image([own.height, own.width, own.planes])
                    }
                    _ => Form::Vector(leaf.size()),
                };
                // A row counts discrete values from 1.
                let start = if leaf.is_discrete() {
                    leaf.bounds().next().map_or(0.0, |own| own.0 - 1.0)
                } else {
                    0.0
                };
                let source =
                    codes.map(|(shift, _)| Source::Codes(columns.clone(), (shift + start) as f32));
                (source.unwrap_or(Source::Features(features)), form)
            }
        };

        if codes.is_some()
            && matches!(rest.first(), Some(Layer::Pretrained { .. }))
            && leaf.shape().len() > 2
        {
            let own = ImageShape::of(leaf.shape(), shape.channel_order);
            if own.interleaved < own.planes {
                return Err("a pretrained embedding takes its codes in their own order; set channel_order to last".into());
            }
        }
        let input = match input {
            Form::Vector(len) if mask.is_some() && !is_flat && leaf.shape().len() == 1 => {
                Form::Rows([len, 1])
            }
            form => form,
        };
        let absent = codes.map_or(0.0, |(shift, _)| shift as f32);
        let flags = match (mask, input) {
            (Some(_), _) if is_sequence => {
                return Err("a Sequence has a mask of its own; leave mask out".into());
            }
            (None, Form::Rows([_, features])) if is_sequence => {
                Some(Flags::Within(features - 1, 0.0))
            }
            (Some(mask), Form::Rows(sides)) => {
                Some(flags(mask, sides, shape.mask.and_then(|at| placed.get(at)), absent)?)
            }
            (Some(_), form) => {
                return Err(format!(
                    "layer 1 (mask) takes rows, but gets {form}; give it a Box with a row for each entity"
                ));
            }
            (None, _) => None,
        };

        let mut input = input;
        let mut lowering = match input {
            // The flag of a sequence's row is no feature of its item.
            Form::Rows([_, features]) if flags.is_some() => Lowering::new(
                Form::Set(features - usize::from(is_sequence)),
                codes.map(|own| own.1),
            ),
            Form::Image(grid @ [height, width, planes]) if is_channels_first => {
                input = Form::Rows([planes, height * width]);
                let mut lowering = Lowering::new(input, codes.map(|own| own.1));
                lowering.push_as(nn::Layer::Transpose, |grid| Form::Rows([grid[1], grid[2]]));
                lowering.reshape(Form::Image(grid));
                lowering
            }
            _ => Lowering::new(input, codes.map(|own| own.1)),
        };
        lowering.keeps_order = keeps_order;
        lowering.add_all(rest, 1 + layers.len() - rest.len())?;
        if matches!(lowering.form, Form::Set(_)) {
            return Err(format!(
                "its layers give {}; end them with a global pooling, such as global_max_pool",
                lowering.form
            ));
        }

        lowering.flatten()?;

        let is_continuous = leaf.is_numbers()
            && leaf.dtype() != DType::Bool
            && !matches!(source, Source::Image(..));
        let is_by_item = !is_channels_first && !matches!(first, Some(Layer::Transpose));
        let count = match (input, first) {
            _ if is_raw || (is_flat && own.len() == 1) => 0,
            _ if is_flat || !is_continuous => usize::MAX,
            (_, None | Some(Layer::Flatten)) => 1,
            (
                Form::Vector(len),
                Some(
                    Layer::Conv1d(_) | Layer::MaxPool1d(_) | Layer::AvgPool1d(_) | Layer::Transpose,
                ),
            ) => len,
            (Form::Rows(_), _) if is_planar && !is_channels_first => input.len(),
            (Form::Rows([_, columns]), _) if !is_by_item => columns,
            _ => input.len() / input.grid()[2],
        };
        let presence = flags.as_ref().map(|flags| match *flags {
            Flags::Apart(ref own) => [own.start, 1],
            Flags::Within(column, _) => [columns.start + column, input.grid()[2]],
        });
        let mut items = Vec::new();
        if count < usize::MAX && !leaf.is_image() {
            items.push(Items { columns, count, is_by_item, presence });
        }
        if let Some(Flags::Apart(columns)) = flags.clone() {
            items.push(Items { columns, count: 0, is_by_item, presence: None });
        }
        let is_shiftable_image =
            matches!((&source, input, codes), (Source::Image(..), Form::Image(_), None));
        let factor = divisor.map(|x| x.recip() as f32);
        let codes = codes.filter(|_| leaf.is_numbers() && flags.is_none()).map(|(_, count)| count);
        Ok(Self {
            source,
            input,
            factor,
            is_shiftable_image,
            flags,
            codes,
            width: lowering.form.len(),
            segments: lowering.segments,
            items,
        })
    }

    /// The rows that one observation gives a `segment`, at the most.
    pub(crate) fn rows(&self, segment: &Segment) -> usize {
        if matches!(segment.input, Form::Set(_)) { self.input.grid()[1] } else { 1 }
    }

    pub(crate) fn size(&self) -> Size {
        let of = |segment: &Segment| {
            let size = Size::on(segment.input.grid(), &segment.layers).unwrap_or_default();
            Size { activations: size.activations * self.rows(segment) as f64, ..size }
        };
        self.segments
            .iter()
            .map(of)
            .fold(Size { weights: 0.0, activations: self.input.len() as f64 }, |a, b| a + b)
    }
}

/// Where a `mask` finds the flags of so many rows and features, if the leaf that it names is `apart`.
fn flags(
    mask: &Layer,
    [rows, features]: [usize; 2],
    apart: Option<&Placed>,
    absent: f32,
) -> Result<Flags, String> {
    match (mask, apart) {
        (&Layer::Mask { part: None, column: Some(column) }, _) if column < features => {
            Ok(Flags::Within(column, absent))
        }
        (Layer::Mask { part: None, column: Some(column) }, _) => Err(format!(
            "layer 1 (mask) takes column {column}, but gets {rows} rows of {features}; count columns from 0"
        )),
        (Layer::Mask { part: Some(name), column: None }, Some(Placed { leaf, range, image })) => {
            let is_flags = image.is_none() && matches!(leaf.kind(), Kind::Box | Kind::MultiBinary);
            match is_flags && leaf.size() == rows {
                true => Ok(Flags::Apart(range.clone())),
                false => Err(format!(
                    "layer 1 (mask) takes a flag for each of {rows} rows, but {name:?} is {leaf}; make that a MultiBinary({rows})"
                )),
            }
        }
        _ => Err("layer 1 (mask) takes a part or a column; give one of them".into()),
    }
}
