//! From format 2 to format 3.

use std::collections::HashMap;

use safetensors::tensor::TensorInfo;
use serde_json::{Map, Value, json};

use crate::tensor_file::TensorFile;

/// No setting has a longer list.
const MAX_DEPTH: usize = 256;

type Tensors = HashMap<String, TensorInfo>;

pub(super) fn migrate(file: &mut TensorFile) {
    complete_settings(file.values_mut());
    let Some(about) = file.values_mut().get_mut("policy") else { return };
    rename(about, "manner", "exploration_mode");
    for noise in ["/exploration_mode/kind", "/exploration_mode/action/kind"] {
        about.pointer_mut(noise).into_iter().for_each(|kind| replace(kind, "drift", "ou"));
    }
    if let Some(encoder) = about.get_mut("encoder") {
        rename(encoder, "cameras", "cnn_shapes");
        let cnns = encoder.get_mut("cnn_shapes").and_then(Value::as_array_mut);
        cnns.into_iter().flatten().for_each(|cnn| rename(cnn, "picture", "image_shape"));
    }
    let Some(model) = about.get_mut("architecture").filter(|model| model.is_object()) else {
        return;
    };
    migrate_architecture(model);
    if model["layer_norm"] == true && model["network"].is_object() {
        model["network"]["norm"] = json!("layer");
        let depth = model["network"]["net_arch"].as_array().map_or(0, Vec::len).min(MAX_DEPTH);
        join_normalized_layers(file.tensors_mut(), depth);
    }
}

/// The setting that format 2 lacks, and whose default would not suit its weights.
pub(crate) fn settings_of_format_2(algorithm: &str) -> Option<(&'static str, Value)> {
    match algorithm {
        "c51" | "rainbow" => Some(("return_bound", Value::Null)),
        // A preset would turn it on.
        "a2c" | "vpg" => Some(("squash_mean", false.into())),
        _ => None,
    }
}

fn complete_settings(values: &mut Map<String, Value>) {
    let algorithm = values.get("policy").and_then(|about| about["algo"].as_str());
    let Some((key, value)) = algorithm.and_then(settings_of_format_2) else { return };
    let places = values.iter_mut().filter_map(|(name, own)| match name.as_str() {
        "settings" => Some(own),
        "policy" => own.get_mut("settings"),
        _ => None,
    });
    for settings in places.filter_map(Value::as_object_mut) {
        settings.insert(key.into(), value.clone());
    }
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Some(object) = object.as_object_mut()
        && let Some(value) = object.remove(old)
    {
        object.insert(new.into(), value);
    }
}

fn replace(value: &mut Value, old: &str, new: &str) {
    if *value == old {
        *value = new.into();
    }
}

/// One `network` stood for the actor and its critics, of which there were one or two.
fn migrate_architecture(model: &mut Value) {
    let both = |network: &Value, has_two: bool| json!({"actor": network, "critic": network, "n_critics": 1 + u8::from(has_two)});
    let deterministic = |old: &Value| {
        let networks = both(&old["network"], old["twins"] == true);
        json!({"networks": networks, "has_cost": old["has_cost"], "has_ou_noise": old["drifts"]})
    };
    let added = match model["model"].as_str() {
        Some("q_ensemble") => json!({"aggregation": model["accord"]}),
        Some("actor_critic") => json!({"networks": both(model, false)}),
        Some("soft_actor_critic") => json!({"networks": both(&model["network"], true)}),
        Some("guided") => {
            json!({"model": "grac", "networks": both(&model["network"], model["twins"] == true)})
        }
        Some("deterministic" | "team") => deterministic(model),
        Some("hierarchy") => {
            let level = deterministic(&model["level"]);
            json!({"high": level["networks"], "low": level})
        }
        _ => Value::Null,
    };
    if let (Value::Object(model), Value::Object(added)) = (model, added) {
        model.extend(added);
    }
}

/// The tensors of a Q-network with layer norm, which had `3 depth + 1` blocks and is now one stack: the
/// number of each one's block, its name in that, and its name in the stack.
fn pieces(depth: usize) -> impl Iterator<Item = (usize, String, String)> {
    let dense = (0..=depth)
        .flat_map(|i| ["weight", "bias"].map(|own| (i, format!("0.{own}"), format!("{i}.{own}"))));
    let norms = (0..2 * depth).map(move |j| {
        let own = ["gain", "bias"][j % 2];
        (depth + 1 + j, own.to_owned(), format!("norm.{}.{own}", j / 2))
    });
    dense.chain(norms)
}

/// Renames the tensors of such a network and of its copies, and their moments in any optimizer.
fn join_normalized_layers(tensors: &mut Tensors, depth: usize) {
    const FIRST: &str = "hidden.0.dense.0.weight";
    let Some(first) = tensors.get(FIRST).map(|info| info.shape.clone()) else { return };
    let mut names = Vec::new();
    for network in tensors.keys().filter_map(|name| name.strip_suffix(FIRST)) {
        names.extend(pieces(depth).map(|(block, own, new)| {
            let old = match block.checked_sub(depth + 1) {
                Some(j) => format!("hidden.{}.norm.{own}", j / 2),
                None if block == depth => format!("q.{own}"),
                None => format!("hidden.{block}.dense.{own}"),
            };
            (format!("{network}{old}"), format!("{network}q.{new}"))
        }));
    }

    // A moment is named `{optimizer}.{block}.{first or second}.{tensor}`.
    let moments = tensors.keys().filter_map(|name| {
        let (owner, kind, own) = ["first", "second"].into_iter().find_map(|kind| {
            name.split_once(&format!(".{kind}.")).map(|(owner, own)| (owner, kind, own))
        })?;
        let (optimizer, block) = owner.rsplit_once('.')?;
        Some((name, optimizer, block.parse::<u32>().ok()? as usize, kind, own))
    });
    let mut starts: HashMap<&str, Vec<usize>> = HashMap::new();
    for (name, optimizer, start, kind, own) in moments.clone() {
        let is_there = |(block, own, _): (usize, String, String)| {
            tensors.contains_key(&format!("{optimizer}.{}.{kind}.{own}", start + block))
        };
        if (kind, own) == ("first", "0.weight")
            && tensors[name].shape == first
            && pieces(depth).all(is_there)
        {
            starts.entry(optimizer).or_default().push(start);
        }
    }
    for (name, optimizer, block, kind, own) in moments {
        let before =
            || starts.get(optimizer).into_iter().flatten().filter(|&&start| start <= block);
        let Some(&start) = before().max() else { continue };
        let joined = start.saturating_sub(3 * depth * (before().count() - 1));
        let new = match pieces(depth).find(|piece| (start + piece.0, &*piece.1) == (block, own)) {
            Some((.., new)) => format!("{joined}.{kind}.{new}"),
            None => format!("{}.{kind}.{own}", (joined + block - start).saturating_sub(3 * depth)),
        };
        names.push((name.clone(), format!("{optimizer}.{new}")));
    }

    let taken: Vec<_> =
        names.into_iter().filter_map(|(old, new)| Some((new, tensors.remove(&old)?))).collect();
    for (name, mut info) in taken {
        // A norm's tensors were rows of a matrix.
        if name.rsplit('.').nth(2) == Some("norm") && info.shape.starts_with(&[1]) {
            info.shape.remove(0);
        }
        tensors.insert(name, info);
    }
}

#[cfg(test)]
mod tests {
    use safetensors::Dtype;

    use super::*;

    /// An optimizer of an encoder's block, two networks with one hidden layer each, and one more block.
    #[test]
    fn the_moments_of_later_blocks_keep_their_places() {
        let network =
            [("0.weight", [3, 4]), ("0.weight", [4, 2]), ("gain", [1, 4]), ("bias", [1, 4])];
        let blocks =
            [&[("0.weight", [3, 4])][..], &network, &network, &[("log_std", [1, 2])]].concat();
        let mut tensors = Tensors::new();
        let mut add = |name: String, shape: &[usize], id| {
            let info =
                TensorInfo { dtype: Dtype::F32, shape: shape.into(), data_offsets: (id, id) };
            tensors.insert(name, info);
        };
        add("hidden.0.dense.0.weight".into(), &[3, 4], 99);
        for (block, (name, shape)) in blocks.iter().enumerate() {
            add(format!("adam.{block}.first.{name}"), shape, block);
            if *name == "0.weight" {
                add(format!("adam.{block}.first.0.bias"), &shape[1..], block);
            }
        }
        join_normalized_layers(&mut tensors, 1);
        for (name, id, shape) in [
            ("q.0.weight", 99, &[3, 4][..]),
            ("adam.0.first.0.weight", 0, &[3, 4]),
            ("adam.1.first.1.weight", 2, &[4, 2]),
            ("adam.1.first.norm.0.gain", 3, &[4]),
            ("adam.2.first.0.bias", 5, &[4]),
            ("adam.2.first.norm.0.bias", 8, &[4]),
            ("adam.3.first.log_std", 9, &[1, 2]),
        ] {
            assert_eq!(
                (tensors[name].data_offsets.0, &tensors[name].shape[..]),
                (id, shape),
                "{name}"
            );
        }
    }
}
