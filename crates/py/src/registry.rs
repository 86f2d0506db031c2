//! What the package asks about algorithms, settings and names.

use std::path::PathBuf;

use kestrel_rl::host::{AUTO, REGISTRY, Setting, ValueKind, builtin, same_name, write_whole};
use kestrel_rl::{Preset, Settings};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::errors::raised;
use crate::settings::set_all;

/// Every algorithm with its settings, as JSON.
#[pyfunction]
pub(crate) fn registry() -> PyResult<String> {
    let entries = REGISTRY.iter().map(|entry| {
        let settings = Settings::new(entry.name)?;
        Ok(json!({
            "name": entry.name,
            "class": entry.type_name(),
            "about": entry.about,
            "actions": entry.actions.to_string(),
            "combines_with": entry.combines_with(),
            "sets_goals": entry.needs().sets_goals,
            "trains_teams": entry.needs_team(),
            "needs_data": entry.is_offline(),
            "needs_images": entry.needs().contrasts_images,
            "settings": settings.described().iter().map(describe).collect::<Vec<_>>(),
        }))
    });
    Ok(entries.collect::<kestrel_rl::Result<Value>>().map_err(raised)?.to_string())
}

fn describe(setting: &Setting) -> Value {
    let null = setting.null.as_ref().map(|word| match word.as_str() {
        "none" => " | None".to_owned(),
        word => format!(" | Literal[{word:?}] | None"),
    });
    let kind = match annotation(&setting.kind) {
        _ if setting.name == "eval_env" => "Environment".into(),
        number if setting.takes_schedule() => number + " | Callable[[float], float]",
        other => other,
    };
    json!({
        "name": setting.name,
        "doc": setting.doc,
        "allowed": setting.allowed(),
        "default": setting.default,
        "shown": setting.to_toml(&setting.default),
        "annotation": kind + &null.unwrap_or_default(),
        "is_live": setting.is_live(),
    })
}

fn annotation(kind: &ValueKind) -> String {
    match kind {
        ValueKind::Switch => "bool".into(),
        ValueKind::Count => "int".into(),
        ValueKind::Number => "float".into(),
        ValueKind::Choice(words) => format!("Literal{words:?}"),
        ValueKind::Text => "str".into(),
        ValueKind::List(item) => format!("Sequence[{}]", annotation(item)),
        ValueKind::Layers => "Encoders".into(),
        ValueKind::Table => "Mapping[str, Any]".into(),
    }
}

/// The registry's spelling of an algorithm's name.
#[pyfunction]
pub(crate) fn algorithm_name(name: &str) -> PyResult<&'static str> {
    Ok(if same_name(name, AUTO) { AUTO } else { Settings::new(name).map_err(raised)?.algorithm() })
}

#[pyfunction]
pub(crate) fn parse_count(text: &str) -> Option<u64> {
    kestrel_rl::host::parse_count(text)
}

#[pyfunction]
pub(crate) fn is_atari(name: &str) -> bool {
    kestrel_rl::host::is_atari(name)
}

/// Writes what `kestrel config` would print.
#[pyfunction]
pub(crate) fn write_config(
    algo: &str,
    env: Option<&str>,
    preset: Option<&str>,
    changes: &str,
    path: PathBuf,
) -> PyResult<()> {
    let mut settings = Settings::new(algo).map_err(raised)?;
    settings.apply(Preset::Named(preset.unwrap_or("none"))).map_err(raised)?;
    set_all(&mut settings, changes)?;
    settings.follow_reward_units().map_err(raised)?;
    write_whole(&path, |file| file.write_all(settings.to_toml(env).as_bytes())).map_err(raised)
}

#[pyfunction]
pub(crate) fn preset_of_format_1(algo: &str, name: &str) -> PyResult<String> {
    Settings::new(algo).and_then(|settings| settings.preset_of_format_1(name)).map_err(raised)
}

#[pyfunction]
pub(crate) fn is_builtin(name: &str) -> bool {
    builtin(name).is_some()
}

#[pyfunction]
pub(crate) fn nearest_builtin(name: &str) -> String {
    kestrel_rl::host::nearest_builtin(name)
}

#[pyfunction]
pub(crate) fn imports_module(name: &str) -> bool {
    kestrel_cli::imports_module(name)
}
