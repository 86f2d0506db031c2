//! The first weights of pretrained layers.
//!
//! Their file is in the safetensors format. In the order of their names, it has each layer's tensors as
//! `parameters` gives them.

use std::sync::Arc;

use safetensors::{Dtype, SafeTensors};

use crate::model::{PartNetwork, PartShape};
use crate::run::train::Training;
use crate::{Parameter, Result, error::invalid};

type Held = [(String, Arc<[u8]>)];

/// Sets them in a new agent. Files that are `held` take the place of those on disk.
pub(super) fn load(training: &mut Training, held: &Held) -> Result<()> {
    let (policy, mut all) = (&training.policy, Vec::new());
    for (group, networks) in policy.networks.iter().enumerate() {
        let (start, encoder) = (policy.name_of_networks(group), &networks.encoder.network);
        for ((name, _), (index, network)) in
            encoder.named_branches().filter(|(_, own)| own.part().is_some()).zip(encoder.parts())
        {
            all.extend(of_part(
                &format!("{start}{name}"),
                &encoder.shape.parts[index],
                network,
                held,
            )?);
        }
    }
    if all.is_empty() { Ok(()) } else { training.set_parameters(&all) }
}

/// The parameters of a part, whose names start with `name`.
fn of_part(
    name: &str,
    shape: &PartShape,
    network: &PartNetwork,
    held: &Held,
) -> Result<Vec<Parameter>> {
    let (segments, mut all): (Vec<_>, _) = (network.segments().enumerate().collect(), Vec::new());
    for run in segments.chunk_by(|a, b| a.1.0.pretrained == b.1.0.pretrained) {
        let Some((file, number)) = &run[0].1.0.pretrained else { continue };
        let refusal = |cause| {
            invalid!("encoders, for {}: layer {number} (pretrained) {cause}", shape.title())
        };
        let mut given = read(file, held).map_err(refusal)?.into_iter();
        for (place, (segment, stack)) in run {
            let mut wanted = Vec::new();
            stack.block().update(|own, shape, _| {
                wanted.push((format!("{name}.{place}.{own}"), shape.to_vec()))
            });
            for (name, wanted) in wanted {
                let own = given.next().ok_or_else(|| {
                    refusal(format!("has more tensors than {file}; convert the module again"))
                })?;
                if own.shape != wanted {
                    return Err(refusal(format!(
                        "has the tensor {} of the shape {:?}, but with {} as its input needs {wanted:?}, where outputs come last; give it observations \
                         of the shape that it was made for, or check channel_order",
                        own.name.trim_start_matches(char::is_numeric).trim(),
                        own.shape,
                        segment.input
                    )));
                }
                all.push(Parameter { name, ..own });
            }
        }
        if given.next().is_some() {
            return Err(refusal(format!(
                "has fewer tensors than {file}; convert the module again"
            )));
        }
    }
    Ok(all)
}

fn read(file: &str, held: &Held) -> std::result::Result<Vec<Parameter>, String> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        format!(
            "cannot read its weights from {file}: {cause}; have from_torch write them to a path, or take a run's with init_from"
        )
    };
    let bytes = match held.iter().find(|(name, _)| name == file) {
        Some((_, bytes)) => bytes.clone(),
        None => std::fs::read(file).map_err(|error| unreadable(&error))?.into(),
    };
    let mut tensors =
        SafeTensors::deserialize(&bytes).map_err(|error| unreadable(&error))?.tensors();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let each = tensors.into_iter().map(|(name, tensor)| {
        let values =
            tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into());
        let is_f32 = tensor.dtype() == Dtype::F32;
        is_f32
            .then(|| Parameter::new(name, tensor.shape(), values.collect()))
            .ok_or_else(|| unreadable(&"they are not of float32"))
    });
    each.collect()
}

/// The contents of such a file.
pub fn pack_weights(tensors: &[Parameter]) -> Result<Vec<u8>> {
    let bytes =
        |own: &Parameter| own.values.iter().flat_map(|&x| (x as f32).to_le_bytes()).collect();
    let bytes: Vec<Vec<u8>> = tensors.iter().map(bytes).collect();
    let views = tensors.iter().zip(&bytes).map(|(own, bytes)| {
        safetensors::tensor::TensorView::new(Dtype::F32, own.shape.clone(), bytes)
            .map(|view| (&own.name, view))
    });
    let packed = views
        .collect::<std::result::Result<Vec<_>, _>>()
        .and_then(|views| safetensors::serialize(views, None));
    packed.map_err(|error| invalid!("the weights cannot be stored: {error}"))
}
