//! What each setting is, read from its config's JSON schema.

use serde_json::{Map, Value};

/// One key of an algorithm's config.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The key.
    pub name: String,
    /// Its doc comment, on one line.
    pub doc: String,
    /// The type of its values.
    pub kind: ValueKind,
    /// The word for having no value, `none` or `auto`, if it may have none.
    pub null: Option<String>,
    /// Its default.
    pub default: Value,
    pub(super) min: Option<f64>,
    pub(super) above: Option<f64>,
    pub(super) max: Option<f64>,
    pub(super) takes_minus_one: bool,
    pub(super) fixed: Fixed,
    /// Whether a number for it is in the units of reward, and so turns `normalize_reward` off.
    pub(super) is_in_reward_units: bool,
}

/// The type of a setting.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueKind {
    /// True or false.
    Switch,
    /// A whole number from 0.
    Count,
    /// A finite number.
    Number,
    /// One of some words.
    Choice(Vec<String>),
    /// Any text.
    Text,
    /// A list of another kind. The setting's range is each item's.
    List(Box<ValueKind>),
    /// Named values of any type.
    Table,
    /// A list of layers, or a table of such lists.
    Layers,
}

/// When a setting cannot change.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Fixed {
    Never,
    /// It can when a checkpoint is loaded.
    WhileRunning,
    Always,
    /// Not even for a new agent that starts from the same weights.
    ByWeights,
    /// Its mark is none of those, so its algorithm is refused.
    Invalid,
}

impl Fixed {
    fn marked(mark: &Value) -> Self {
        match (mark, mark.as_str()) {
            (Value::Null | Value::Bool(false), _) => Self::Never,
            (_, Some("while running")) => Self::WhileRunning,
            (Value::Bool(true), _) => Self::Always,
            (_, Some("by the weights")) => Self::ByWeights,
            _ => Self::Invalid,
        }
    }
}

impl Setting {
    /// Whether `Agent::set` can change it.
    pub fn is_live(&self) -> bool {
        self.fixed == Fixed::Never
    }
}

/// The settings, in the order of `defaults`.
pub(super) fn describe(schema: &Value, defaults: &Map<String, Value>) -> Vec<Setting> {
    let describe = |(name, default): (&String, &Value)| {
        let schema = &schema["properties"][name];
        let ranged = schema.get("items").unwrap_or(schema);
        let doc = schema["description"].as_str().unwrap_or_default();
        Setting {
            name: name.clone(),
            doc: doc.split_whitespace().collect::<Vec<_>>().join(" "),
            kind: kind(schema),
            null: has_type(schema, "null")
                .then(|| schema["null"].as_str().unwrap_or("none").into()),
            default: default.clone(),
            min: ranged["minimum"].as_f64(),
            above: ranged["exclusiveMinimum"].as_f64(),
            max: ranged["maximum"].as_f64(),
            takes_minus_one: schema["takes -1"] == true,
            fixed: Fixed::marked(&schema["fixed"]),
            is_in_reward_units: schema["in reward units"] == true,
        }
    };
    defaults.iter().map(describe).collect()
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"].as_array().is_some_and(|all| all.contains(&name.into()))
}

fn kind(schema: &Value) -> ValueKind {
    if let Some(options) = schema["oneOf"].as_array().or(schema["enum"].as_array()) {
        let words =
            options.iter().filter_map(|option| option.get("const").unwrap_or(option).as_str());
        return ValueKind::Choice(words.map(str::to_owned).collect());
    }
    match ["boolean", "integer", "number", "string", "array"].map(|name| has_type(schema, name)) {
        _ if schema["layers"] == true => ValueKind::Layers,
        [true, ..] => ValueKind::Switch,
        [_, true, ..] => ValueKind::Count,
        [_, _, true, ..] => ValueKind::Number,
        [.., true, _] => ValueKind::Text,
        [.., true] => ValueKind::List(Box::new(kind(&schema["items"]))),
        _ => ValueKind::Table,
    }
}
