//! From the settings of the encoder to its shape, with layers for each part that has any.

use std::ops::Range;

use kestrel_env::{Group, Kind, Layout};

use super::critic_only;
use super::paths::{check_known, is_under, paths};
use crate::algo::{Cnn, Data, Encoding, Needs, Run};
use crate::model::{EncoderShape, Encoders, Layer, PartShape, Placed, Recurrent};
use crate::{Result, error::invalid};

/// Refuses a name that no agent's observation has.
pub(super) fn check_names(encoding: &Encoding, layout: &Layout) -> Result<()> {
    let Encoders::Parts(parts) = &encoding.encoders else { return Ok(()) };
    check_known("encoders", parts.keys(), layout, "give its layers as one list")
}

/// The encoder for a row of the `whole` layout, or of one of its groups.
pub(super) fn shape(
    run: &Run,
    needs: Needs,
    whole: &Layout,
    group: Option<&Group>,
) -> Result<EncoderShape> {
    let (encoding, layout) = (&run.encoding, group.map_or(whole, |group| &group.layout));
    let placed = Placed::all(layout, encoding.reads_float_images());
    let mut parts = named(encoding, group.map_or(whole, |group| &group.first(whole).layout))?;
    let is_named = |parts: &[PartShape], leaf| parts.iter().any(|part| part.leaves.contains(&leaf));
    for (leaf, own) in placed.iter().enumerate() {
        let layers = match own.leaf.kind() {
            _ if is_named(&parts, leaf) => continue,
            Kind::Sequence => Layer::for_sequence(),
            _ if own.image.is_some() && encoding.cnn == Cnn::Impala => {
                let last = if encoding.layer_norm { Layer::LayerNorm } else { Layer::Relu };
                [Layer::impala(), vec![Layer::Dense { units: encoding.features_dim }, last]]
                    .concat()
            }
            _ => continue,
        };
        let name = paths(&layout.spaces().observation).swap_remove(leaf).0;
        parts.push(PartShape { is_default: true, ..part(encoding, name, leaf..leaf + 1, layers) });
    }
    parts.sort_by_key(|part| part.leaves.start);

    let has_layers = |image| {
        (0..).zip(&placed).any(|(leaf, own)| own.image == Some(image) && is_named(&parts, leaf))
    };
    let crop = |side| needs.crop.map_or(side, |crop| crop.of(side));
    let mut shape =
        encoding.shape(layout, crop, has_layers).map_err(|cause| invalid!("{cause}"))?;
    shape.scales_images &= run.normalize_obs;
    if !encoding.critic_only.is_empty() {
        shape.critic_only = critic_only::leaves(encoding, whole, group)?;
    }
    shape.parts = parts;
    let lowered = shape.lowered(layout);
    let lowered = lowered.map_err(|(index, cause)| {
        invalid!("encoders, for {}: {cause}", shape.parts[index].title())
    })?;
    for (part, lowered) in shape.parts.iter_mut().zip(lowered) {
        part.width = lowered.width;
        let is_critic_only = |leaf| shape.critic_only.contains(&leaf);
        if !is_critic_only(part.leaves.start)
            && part.leaves.clone().chain(part.mask).any(is_critic_only)
            || is_critic_only(part.leaves.start) && !part.leaves.clone().all(is_critic_only)
        {
            return Err(invalid!(
                "critic_only hides some of what the layers of {} take; hide all of that, or none",
                part.title()
            ));
        }
    }
    shape.is_unshared &= shape.has_layers();
    Ok(shape)
}

fn part(encoding: &Encoding, name: String, leaves: Range<usize>, layers: Vec<Layer>) -> PartShape {
    PartShape {
        name,
        leaves,
        mask: None,
        layers,
        is_default: false,
        channel_order: encoding.channel_order,
        width: 0,
    }
}

/// The parts that `encoders` names, for each agent that has them.
fn named(encoding: &Encoding, layout: &Layout) -> Result<Vec<PartShape>> {
    let lists: Vec<_> = match &encoding.encoders {
        Encoders::Whole(layers) => vec![("", layers)],
        Encoders::Parts(parts) => parts.iter().map(|(name, layers)| (&name[..], layers)).collect(),
    };
    let agents: Vec<_> = match layout.members() {
        [] => vec![layout],
        team => team.iter().map(|own| &own.layout).collect(),
    };
    let (mut parts, mut first) = (Vec::<PartShape>::new(), 0);
    for paths in agents.into_iter().map(|own| paths(&own.spaces().observation)) {
        let leaves = |name: &str| {
            let is_meant = |(path, _): &(String, usize)| name.is_empty() || is_under(path, name);
            Some(
                first + paths.iter().position(is_meant)?
                    ..first + paths.iter().rposition(is_meant)? + 1,
            )
        };
        for &(name, layers) in
            lists.iter().filter(|(name, layers)| !name.is_empty() || !layers.is_empty())
        {
            let Some(own) = leaves(name) else { continue };
            if let Some(other) = parts
                .iter()
                .find(|other| other.leaves.start < own.end && own.start < other.leaves.end)
            {
                return Err(invalid!(
                    "encoders names both {:?} and {name:?}, which lies within it; keep one",
                    other.name
                ));
            }
            let mask = match layers.first() {
                Some(Layer::Mask { part: Some(mask), .. }) => {
                    let found = leaves(mask)
                        .filter(|found| found.len() == 1 && !own.contains(&found.start));
                    let refusal = || {
                        invalid!(
                            "encoders has the mask {mask:?}, which is no other array of the observation; name one, or a column"
                        )
                    };
                    Some(found.ok_or_else(refusal)?.start)
                }
                _ => None,
            };
            parts.push(PartShape { mask, ..part(encoding, name.into(), own, layers.clone()) });
        }
        first += paths.len();
    }
    let is_mask = |part: &&PartShape| {
        parts.iter().any(|other| other.mask.is_some_and(|leaf| part.leaves.contains(&leaf)))
    };
    if let Some(part) = parts.iter().find(is_mask) {
        return Err(invalid!(
            "encoders has layers for {}, which holds another part's mask; leave those out",
            part.title()
        ));
    }
    Ok(parts)
}

/// What keeps the algorithm of this `name` from the layers of an `encoder`, with the remedy.
pub(super) fn misfit(
    name: &str,
    needs: Needs,
    data: Data,
    encoder: &EncoderShape,
) -> Option<String> {
    let has = |test: fn(&Layer) -> bool| {
        let trained = encoder.parts.iter().flat_map(|part| &part.layers);
        let mut trained =
            trained.filter(|layer| !matches!(layer, Layer::Pretrained { frozen: true, .. }));
        trained.any(|layer| Layer::all_of(std::slice::from_ref(layer)).into_iter().any(test))
    };
    let has_batch_norm = has(|layer| *layer == Layer::BatchNorm);
    let (is_rollout, has_memory) =
        (matches!(data, Data::Rollout { .. }), encoder.recurrent != Recurrent::None);
    Some(match () {
        () if is_rollout && has(|layer| matches!(layer, Layer::Dropout { p } if *p > 0.0)) => format!(
            "{name} takes no dropout in encoders, since the policy that it fitted would not be the one that acted; leave \
             that out, or give from_torch a module with dropout=0, or frozen=True"
        ),
        () if has_batch_norm && (is_rollout || !(needs.takes_batch_norm || data.is_offline())) => {
            format!("{name} takes no batch_norm in encoders, which needs a new batch from replay for each step, fitted in training mode; use layer_norm, or give from_torch frozen=True")
        }
        () if has_batch_norm && (has_memory || data.sequence_length_and_batch_size().1 == 1) => {
            "batch_norm in encoders needs a batch of several separate steps, and no memory; use layer_norm, or give from_torch frozen=True".into()
        }
        () if encoder.is_unshared && has_memory => {
            "a memory is shared by the actor and the critics, and so is all before it; leave share_features_extractor out".into()
        }
        () => return None,
    })
}
