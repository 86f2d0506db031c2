//! The encoder: the normalised vector, then each image's features, then the memory's.

use kestrel_env::{DType, ObsNormalizer, Origin};
use kestrel_nn::Pixels;

use super::graph::{Value, concat};
use super::layers::Layers;
use super::ports::Observed;
use crate::Policy;
use crate::model::{CnnShape, ImageShape, Piece};

/// What a model acts on.
pub(super) struct Seen<'g> {
    pub(super) features: Value<'g>,
    /// The vector part, before it is normalised.
    pub(super) raw: Option<Value<'g>>,
    pub(super) mask: Option<Value<'g>>,
    /// The model's own part of the state.
    pub(super) state: Option<Value<'g>>,
}

/// Returns the memory afterwards too, if there is any.
pub(super) fn encode<'g>(
    policy: &Policy,
    layers: &Layers<'g>,
    observed: &Observed<'g>,
) -> (Seen<'g>, Option<Value<'g>>) {
    let &Observed { ref vector, ref images, mask, state } = observed;
    let raw = narrow(policy.encoder.normalizer.as_ref(), vector, policy.layout.shape().vector);
    let vector = raw.and_then(|raw| {
        spread(
            policy,
            policy.encoder.normalizer.as_ref().map_or(raw, |own| normalize(own, raw, policy)),
        )
    });
    let mut of_bytes = images.iter();
    let images =
        policy.about.encoder.images(&policy.layout).map(|(_, image)| match image.is_bytes {
            true => of_bytes.next().expect("each is an input").float(),
            false => raw.expect("the image is in it").cols(image.range.clone()),
        });
    let images = images.enumerate().map(|(index, image)| see(policy, layers, index, image));
    let mut features =
        concat(vector.into_iter().chain(images)).expect("an observation is never empty");

    let (shape, remembered, all) =
        (&policy.about.encoder, policy.memory_size(), policy.state_size());
    let memory = state.filter(|_| remembered > 0).map(|state| {
        let [h, after] = layers.cell(shape.recurrent, shape.units(), features, state);
        features = features.beside(h);
        after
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
    normalizer.columns().enumerate().for_each(|(place, column)| row[column] = own(place));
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

fn normalize<'g>(normalizer: &ObsNormalizer, raw: Value<'g>, policy: &Policy) -> Value<'g> {
    let row = |other: f32, own: &dyn Fn(usize) -> f32| {
        let width = policy.layout.shape().vector;
        raw.graph.row(DType::Float32, by_column(normalizer, width, other.into(), |i| own(i).into()))
    };
    let ([shift, scale], clip) = (normalizer.shift_and_scale(), ObsNormalizer::CLIP);
    let scaled = (raw - row(0.0, &|i| shift[i])) * row(1.0, &|i| scale[i]);
    scaled.min(row(f32::MAX, &|_| clip)).max(row(f32::MIN, &|_| -clip))
}

/// The numbers themselves, and each discrete value one-hot.
fn spread<'g>(policy: &Policy, columns: Value<'g>) -> Option<Value<'g>> {
    let vector = &policy.encoder.vector;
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

fn see<'g>(policy: &Policy, layers: &Layers<'g>, index: usize, image: Value<'g>) -> Value<'g> {
    let (shape, name) = (&policy.about.encoder, format!("encoder.images.{index}"));
    let cnn_shape @ CnnShape { image_shape, crop, filters } = &shape.cnn_shapes[index];
    let &ImageShape { planes, height, width, interleaved } = image_shape;
    let middle = |side: usize, seen: usize| (side - seen) / 2..(side - seen) / 2 + seen;
    let mut x = image
        .reshape(&[planes / interleaved, height * width, interleaved])
        .transpose(&[0, 1, 3, 2])
        .reshape(&[planes, height, width])
        .slice(2, middle(height, crop[0]))
        .slice(3, middle(width, crop[1]));
    let Pixels { planes: ranges, clip, .. } = &*policy.encoder.pixels[index];
    let [shift, scale] = [0, 1].map(|i| {
        let each = ranges.iter().map(|range| range[i].into());
        layers.graph.constant(DType::Float32, &[planes, 1, 1], each)
    });
    x = ((x - shift) * scale).within(*clip);
    let outputs = cnn_shape.counts().expect("it was built")[2] as usize;
    if filters.is_empty() {
        return x.reshape(&[outputs]);
    }
    for (layer, &[.., stride]) in filters.iter().enumerate() {
        x = layers.conv(&format!("{name}.conv.{layer}"), stride, x);
    }
    let flat = x.transpose(&[0, 2, 3, 1]).reshape(&[outputs]);
    let dense = layers.stack(&format!("{name}.dense"), flat);
    if shape.layer_norm {
        layers.layer_norm(1, &format!("{name}.norm"), dense)
    } else {
        dense.relu()
    }
}
