//! The encoder: the normalized vector, then each branch's features, then the memory's. What only critics see is left out.

use kestrel_env::{DType, ObsNormalizer, Origin};
use kestrel_nn::Pixels;

use super::graph::{Value, concat};
use super::inputs::Observed;
use super::layers::Layers;
use super::parts;
use crate::model::{
    Branch, CnnShape, Encoder, EncoderShape, ImageShape, PartNetwork, Piece, Source, VectorFeatures,
};
use crate::policy::Networks;

/// What a model acts on.
pub(super) struct Seen<'g> {
    pub(super) features: Value<'g>,
    /// The vector part, before it is normalized.
    pub(super) raw: Option<Value<'g>>,
    pub(super) mask: Option<Value<'g>>,
    /// The model's own part of the state.
    pub(super) state: Option<Value<'g>>,
}

/// Returns the memory afterwards too, if there is any.
pub(super) fn encode<'g>(
    networks: &Networks,
    layers: &Layers<'g>,
    observed: &Observed<'g>,
) -> (Seen<'g>, Option<Value<'g>>) {
    let &Observed { ref vector, ref images, mask, state } = observed;
    let raw = narrow(networks.encoder.normalizer.as_ref(), vector, networks.layout.shape().vector);
    let Encoder { normalizer, network, .. } = &networks.encoder;
    let columns =
        raw.map(|raw| normalizer.as_ref().map_or(raw, |own| normalize(own, raw, networks)));
    let all = || columns.expect("the part is in the vector");
    let (shape, width) = (&network.shape, networks.encoder.vector.width());
    let vector = columns.and_then(|all| spread(&networks.encoder.vector, all));
    let runs = vector.iter().flat_map(|all| {
        network.sides[0]
            .runs
            .iter()
            .map(|run| if run.len() == width { *all } else { all.cols(run.clone()) })
    });
    let planes = |index: usize, pixels: Option<&Pixels>| {
        let mut each = shape.images(&networks.layout).map(|(_, image)| image);
        let earlier = each.by_ref().take(index).filter(|image| image.is_bytes).count();
        let given = match each.next().expect("it is an image") {
            image if image.is_bytes => images[earlier].expect("the actor sees it").float(),
            image => raw.expect("the image is in it").cols(image.range.clone()),
        };
        planes(given, &shape.cnn_shapes[index], pixels.unwrap_or(&networks.encoder.pixels[index]))
    };
    let branches = network.named_branches().take(network.sides[0].branches.len());
    let parts = runs.chain(branches.map(|(name, branch)| match branch {
        &(Branch::Pixels(index) | Branch::Cnn(index, _)) => {
            see(layers, &name, shape, index, planes(index, None))
        }
        Branch::Part(_, PartNetwork { part, .. }) => {
            let input = match &part.source {
                Source::Image(index, pixels) => {
                    planes(*index, pixels.as_ref()).transpose(&[0, 2, 3, 1])
                }
                Source::Features(own) => spread(own, all()).expect("it holds values"),
                Source::Codes(own, shift) => {
                    all().cols(own.clone()) + layers.graph.number((*shift).into())
                }
            };
            parts::encode(layers, &name, part, input, all)
        }
    }));
    let mut features = concat(parts).expect("an actor sees something");

    let (remembered, all) = (networks.memory_size(), networks.state_size());
    let memory = state.filter(|_| remembered > 0).and_then(|state| {
        let (seen, inputs, size) =
            (features, shape.remembered(&networks.layout), shape.state_size());
        concat(inputs.iter().enumerate().map(|(index, parts)| {
            let parts = parts.iter().filter(|part| !part.is_empty());
            let own = concat(parts.map(|part| seen.cols(part.clone()))).expect("it sees something");
            let name = EncoderShape::memory_name(index, inputs.len());
            let before = state.cols(index * size..(index + 1) * size);
            let [h, after] = layers.cell(&name, shape.recurrent, shape.units(), own, before);
            features = features.beside(h);
            after
        }))
    });
    let state = state.filter(|_| all > remembered).map(|state| state.cols(remembered..all));
    (Seen { features, raw, mask, state }, memory)
}

/// A row with an entry for each of `width` columns: a continuous one's own, and otherwise `other`.
fn by_column(
    normalizer: &ObsNormalizer,
    width: usize,
    other: f64,
    own: impl Fn(usize) -> f64,
) -> Vec<f64> {
    let mut row = vec![other; width];
    normalizer.columns().for_each(|(place, column)| row[column] = own(place));
    row
}

/// The vector in 32 bits. Some runtimes have no wider floats, so those are used only where they are needed.
fn narrow<'g>(
    normalizer: Option<&ObsNormalizer>,
    parts: &[Value<'g>],
    width: usize,
) -> Option<Value<'g>> {
    let Some(normalizer) = normalizer.filter(|own| own.has_origin()) else {
        return concat(parts.iter().map(|part| part.float()));
    };
    let wide = concat(parts.iter().map(|part| part.cast(DType::Float64)))?;
    // ONNX Runtime drops a subtraction of what is 0 in 32 bits, so the division comes first.
    let Origin { offset, unit, .. } = &normalizer.origin;
    let offset = by_column(normalizer, width, 0.0, |i| offset[i] / unit[i]);
    let [offset, unit] = [offset, by_column(normalizer, width, 1.0, |i| unit[i])]
        .map(|row| wide.graph.row(DType::Float64, row));
    let max = wide.graph.row(DType::Float64, [f32::MAX.into()]);
    let min = wide.graph.row(DType::Float64, [f32::MIN.into()]);
    Some((wide / unit - offset).min(max).max(min).float())
}

fn normalize<'g>(normalizer: &ObsNormalizer, raw: Value<'g>, networks: &Networks) -> Value<'g> {
    let row = |other: f32, own: &dyn Fn(usize) -> f32| {
        let width = networks.layout.shape().vector;
        raw.graph.row(DType::Float32, by_column(normalizer, width, other.into(), |i| own(i).into()))
    };
    let ([shift, scale], clip) = (normalizer.shift_and_scale(), ObsNormalizer::CLIP);
    let scaled = (raw - row(0.0, &|i| shift[i])) * row(1.0, &|i| scale[i]);
    scaled.min(row(f32::MAX, &|_| clip)).max(row(f32::MIN, &|_| -clip))
}

/// The numbers themselves, and each discrete value one-hot.
fn spread<'g>(vector: &VectorFeatures, columns: Value<'g>) -> Option<Value<'g>> {
    if vector.is_plain() {
        return Some(columns);
    }
    let is_discrete = |piece: &Piece| matches!(piece, Piece::Discrete { .. });
    let runs = vector.pieces().chunk_by(|a, b| is_discrete(a) && is_discrete(b));
    concat(runs.map(|run| {
        if let [Piece::Numbers(own)] = run {
            return columns.cols(own.clone());
        }
        let each = run.iter().flat_map(|piece| match *piece {
            Piece::Discrete { column, options } => {
                (1..=options).map(move |option| (column, option))
            }
            Piece::Numbers(_) => unreachable!("they stand alone"),
        });
        let options = columns.graph.row(DType::Float32, each.clone().map(|(_, own)| own as f64));
        columns.gather(each.map(|(column, _)| column)).equals(options).float()
    }))
}

/// The part of an `image` that is looked at, as `[batch, planes, height, width]` of inputs.
fn planes<'g>(
    image: Value<'g>,
    CnnShape { image_shape, crop, .. }: &CnnShape,
    pixels: &Pixels,
) -> Value<'g> {
    let &ImageShape { planes, height, width, interleaved } = image_shape;
    let middle = |side: usize, seen: usize| (side - seen) / 2..(side - seen) / 2 + seen;
    let x = image
        .reshape(&[planes / interleaved, height * width, interleaved])
        .transpose(&[0, 1, 3, 2])
        .reshape(&[planes, height, width])
        .slice(2, middle(height, crop[0]))
        .slice(3, middle(width, crop[1]));
    let [shift, scale] = [0, 1].map(|i| {
        let each = pixels.planes.iter().map(|range| range[i].into());
        image.graph.constant(DType::Float32, &[planes, 1, 1], each)
    });
    ((x - shift) * scale).within(pixels.clip)
}

/// The features of the planes `x` of the image at this `index`, which has no layers of its own.
fn see<'g>(
    layers: &Layers<'g>,
    name: &str,
    shape: &EncoderShape,
    index: usize,
    mut x: Value<'g>,
) -> Value<'g> {
    let cnn_shape = &shape.cnn_shapes[index];
    let outputs = cnn_shape.counts().expect("it was built")[2] as usize;
    if cnn_shape.filters.is_empty() {
        return x.reshape(&[outputs]);
    }
    for (layer, filter) in cnn_shape.filters().enumerate() {
        x = layers.conv(&format!("{name}.conv.{layer}"), filter.window(), x).relu();
    }
    let flat = x.transpose(&[0, 2, 3, 1]).reshape(&[outputs]);
    let dense = layers.stack(&format!("{name}.dense"), flat);
    if shape.layer_norm {
        layers.layer_norm(1, &format!("{name}.norm"), dense)
    } else {
        dense.relu()
    }
}
