//! From layers as somebody typed them to the value of `encoders`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::names::{nearest, same_name};
use crate::model::Layer;

const MAX_DEPTH: usize = 8;

/// Each type of layer, with its keys.
const TYPES: [(&str, &[&str]); 26] = {
    const CONV: &[&str] = &["channels", "kernel_size", "stride", "padding", "dilation"];
    const POOL: &[&str] = &["kernel_size", "stride", "padding"];
    [
        ("dense", &["units"]),
        ("conv1d", CONV),
        ("conv2d", CONV),
        ("max_pool1d", POOL),
        ("max_pool2d", POOL),
        ("avg_pool1d", POOL),
        ("avg_pool2d", POOL),
        ("global_max_pool", &[]),
        ("global_avg_pool", &[]),
        ("global_sum_pool", &[]),
        ("flatten", &[]),
        ("transpose", &[]),
        ("layer_norm", &[]),
        ("batch_norm", &[]),
        ("dropout", &["p"]),
        ("embedding", &["size", "count"]),
        ("attention", &["heads"]),
        ("residual", &["layers", "shortcut"]),
        ("mask", &["part", "column"]),
        ("pretrained", &["layers", "weights", "frozen", "divisor"]),
        ("relu", &[]),
        ("tanh", &[]),
        ("silu", &[]),
        ("gelu", &[]),
        ("elu", &[]),
        ("leaky_relu", &[]),
    ]
};

/// The same `encoders`, spelled in one way. An error is a sentence that can follow the setting's name.
pub(super) fn coerce(encoders: &Value) -> Result<Value, String> {
    match encoders {
        Value::Null => Ok(json!({})),
        Value::String(word) if same_name(word, "none") => Ok(json!({})),
        Value::Object(parts) if !is_layer(parts) => {
            let mut all = Map::new();
            add_parts("", parts, 0, &mut all)?;
            all.sort_keys();
            Ok(all.into())
        }
        whole => Ok(Some(list(whole, 0).map_err(|cause| format!(": {cause}"))?)
            .filter(|own| *own != json!([]))
            .unwrap_or(json!({}))),
    }
}

/// A part may be called `type` too, but then holds more than one word.
fn is_layer(table: &Map<String, Value>) -> bool {
    table.iter().any(|(key, value)| same_name(key, "type") && value.is_string())
}

/// A table within the table holds parts within a part, as TOML's keys with dots make it.
fn add_parts(
    start: &str,
    parts: &Map<String, Value>,
    depth: usize,
    all: &mut Map<String, Value>,
) -> Result<(), String> {
    for (key, own) in parts {
        let name = format!("{start}{key}");
        match own {
            Value::Object(inner)
                if !is_layer(inner)
                    && depth < MAX_DEPTH
                    && inner.values().all(|own| !own.is_number()) =>
            {
                add_parts(&format!("{name}."), inner, depth + 1, all)?;
            }
            Value::Number(_) | Value::Bool(_) => {
                return Err(format!(
                    " has {name:?} as a part, which is {own}; give it layers, or move that setting above [encoders]"
                ));
            }
            _ => {
                let layers = list(own, 0).map_err(|cause| format!(", for {name:?}: {cause}"))?;
                if all.insert(name.clone(), layers).is_some() {
                    return Err(format!(" names {name:?} twice; keep one"));
                }
            }
        }
    }
    Ok(())
}

fn list(layers: &Value, depth: usize) -> Result<Value, String> {
    if depth > MAX_DEPTH {
        return Err(format!(
            "layers lie over {MAX_DEPTH} deep within each other; use fewer blocks"
        ));
    }
    let each = layers.as_array().map_or(std::slice::from_ref(layers), Vec::as_slice);
    (1..)
        .zip(each)
        .map(|(number, own)| layer(own, depth).map_err(|cause| format!("layer {number} {cause}")))
        .collect()
}

fn layer(given: &Value, depth: usize) -> Result<Value, String> {
    let table = match given {
        Value::String(word) => Map::from_iter([("type".into(), word.trim().into())]),
        Value::Object(table) if is_layer(table) => table.clone(),
        other => {
            let shown = other.to_string();
            return Err(format!(
                "is {shown:.80}; use a word such as \"relu\", or a table such as {{ type = \"dense\", units = 64 }}"
            ));
        }
    };
    let word = table
        .iter()
        .find_map(|(key, value)| value.as_str().filter(|_| same_name(key, "type")))
        .unwrap_or_default();
    let Some(&(name, keys)) = TYPES
        .iter()
        .find(|(name, _)| same_name(&name.replace('_', ""), &word.replace(['_', '-'], "")))
    else {
        let word = format!("{word:.80}");
        let advice = match word.to_lowercase().as_str() {
            "linear" => "use dense".into(),
            "impala" | "nature" | "small" => format!("set cnn to {word}"),
            text if text.starts_with(['[', '{']) => {
                "put each word within quotes, as in [{type=\"dense\", units=32}, \"relu\"]".into()
            }
            _ => nearest(&word, TYPES.map(|(name, _)| name)),
        };
        return Err(format!("is {word:?}, which is no layer; {advice}"));
    };
    let mut spelled = Map::from_iter([("type".into(), name.into())]);
    for (key, value) in
        table.iter().filter(|(key, value)| !same_name(key, "type") && !value.is_null())
    {
        let Some(&key) = keys.iter().find(|own| same_name(own, key)) else {
            let advice = if keys.is_empty() {
                "it has none".into()
            } else {
                format!("it has {}", keys.join(", "))
            };
            return Err(format!("({name}) has no key {:?}; {advice}", format!("{key:.80}")));
        };
        let value = match (key, value.as_f64()) {
            ("layers" | "shortcut", _) => {
                list(value, depth + 1).map_err(|cause| format!("({name}), within it {cause}"))?
            }
            ("part", Some(_)) => {
                return Err(format!(
                    "(mask) has the part {value}; name it in quotes, or give a column"
                ));
            }
            ("padding", _) if value.is_string() => {
                return Err(format!(
                    "({name}) has the padding {value}; give pixels, which for \"same\" are half of an odd kernel"
                ));
            }
            (_, Some(x)) if key != "p" && x.fract() == 0.0 && x >= 0.0 => (x as u64).into(),
            _ => value.clone(),
        };
        spelled.insert(key.into(), value);
    }
    let typed = Layer::deserialize(Value::from(spelled)).map_err(|error| {
        let cause = error.to_string().replace("usize", "a whole number").replace("f64", "a number");
        format!("({name}) cannot be read: {cause:.200}; it has {}", keys.join(", "))
    })?;
    Ok(json!(typed))
}
