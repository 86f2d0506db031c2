//! The encoder: normalised quantities, then each image's features, then the memory's.

use kestrel_env::{DType, ObsNormalizer};

use super::graph::{Value, concat};
use super::layers::Layers;
use super::ports::Observed;
use crate::Policy;
use crate::model::{Activation, CameraShape, Picture};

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
    let &Observed { vector: raw, ref images, mask, state } = observed;
    let vector =
        raw.map(|raw| policy.encoder.normalizer.as_ref().map_or(raw, |n| normalize(n, raw)));
    let images = images.iter().enumerate().map(|(index, &image)| see(policy, layers, index, image));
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

fn normalize<'g>(normalizer: &ObsNormalizer, raw: Value<'g>) -> Value<'g> {
    let [shift, scale] = normalizer
        .shift_and_scale()
        .map(|row| raw.graph.row(DType::Float32, row.iter().map(|&x| x.into())));
    ((raw - shift) * scale).within(ObsNormalizer::CLIP)
}

fn see<'g>(policy: &Policy, layers: &Layers<'g>, index: usize, image: Value<'g>) -> Value<'g> {
    let (shape, name) = (&policy.about.encoder, format!("encoder.images.{index}"));
    let camera @ CameraShape { picture, crop, filters } = &shape.cameras[index];
    let &Picture { planes, height, width, interleaved } = picture;
    let middle = |side: usize, seen: usize| (side - seen) / 2..(side - seen) / 2 + seen;
    let mut x = image
        .float()
        .reshape(&[planes / interleaved, height * width, interleaved])
        .transpose(&[0, 1, 3, 2])
        .reshape(&[planes, height, width])
        .slice(2, middle(height, crop[0]))
        .slice(3, middle(width, crop[1]))
        / layers.graph.number(policy.layout.images()[index].max.into());
    let outputs = camera.counts().expect("it was built")[2] as usize;
    if filters.is_empty() {
        return x.reshape(&[outputs]);
    }
    for (layer, &[.., stride]) in filters.iter().enumerate() {
        x = layers.conv(&format!("{name}.conv.{layer}"), stride, x);
    }
    let flat = x.transpose(&[0, 2, 3, 1]).reshape(&[outputs]);
    let dense = layers.stack(&format!("{name}.dense"), Activation::Relu, flat);
    if shape.layer_norm { layers.layer_norm(&format!("{name}.norm"), dense) } else { dense.relu() }
}
