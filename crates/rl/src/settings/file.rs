//! Settings as TOML.

use std::fmt::Write;
use std::path::Path;

use serde_json::Value;
use toml::Spanned;
use toml::de::DeTable;

use super::{Setting, Settings, ValueKind, lenient, same_name};
use crate::{Error, Result, error::invalid};

/// The table that says where a file came from. It holds no settings.
const ABOUT: &str = "about";
const FORMAT_VERSION: i64 = 1;
/// That of the `metrics.jsonl` beside a run's file.
const METRICS_VERSION: i64 = 1;

impl Settings {
    /// Sets the keys of a TOML file, such as a run's `config.toml`.
    pub fn read(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        let path = path.as_ref();
        let unreadable =
            |cause: &dyn ToString| Error::unreadable(path, cause.to_string().trim_end());
        let text = lenient::read(path).map_err(|error| unreadable(&error))?;
        let table: toml::Table = text.parse().map_err(|error| unreadable(&error))?;
        let places = DeTable::parse(&text).map(Spanned::into_inner).unwrap_or_default();

        let mut changed = self.clone();
        for (index, (key, value)) in table.iter().enumerate() {
            let place = places.iter().find(|(place, _)| place.get_ref() == key);
            let typed = place.and_then(|(_, value)| lenient::doubtful(&text, value.span()));
            let result = match table.keys().take(index).find(|earlier| same_name(earlier, key)) {
                Some(earlier) => {
                    Err(invalid!("{earlier} and {key} are the same setting; keep one"))
                }
                None if key == ABOUT => self.check_origin(value),
                None => {
                    changed.set(key, typed.map_or_else(|| to_json(value), Value::from)).map(drop)
                }
            };
            result.map_err(|error| {
                let before = &text[..place.map_or(0, |(place, _)| place.span().start)];
                unreadable(&format!("line {}: {error}", before.matches('\n').count() + 1))
            })?;
        }
        *self = changed;
        Ok(self)
    }

    fn check_origin(&self, about: &toml::Value) -> Result<()> {
        let about = about.as_table().ok_or_else(|| invalid!("{ABOUT} is no table; remove it"))?;
        let is_setting = |key: &&String| self.values.keys().any(|name| same_name(name, key));
        if let Some(key) = about.keys().find(is_setting) {
            return Err(invalid!("{key} stands under [{ABOUT}]; move it above that line"));
        }
        let known =
            ["format_version", "metrics_version", "kestrel_version", "algo", "env", "preset"];
        if about.get("format_version").and_then(toml::Value::as_integer) > Some(FORMAT_VERSION) {
            return Err(invalid!("the file's format is newer; install a newer Kestrel"));
        } else if let Some(key) = about.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(super::names::unknown_setting(self, key));
        }
        match about.get("algo").and_then(toml::Value::as_str) {
            Some(other) if !same_name(other, self.algorithm()) => Err(invalid!(
                "the file is for {other}, not {}; remove [{ABOUT}] to use it anyway",
                self.algorithm()
            )),
            _ => Ok(()),
        }
    }

    /// Every setting as commented TOML, which [`Settings::read`] reads back. `env` is noted in it.
    pub fn to_toml(&self, env: Option<&str>) -> String {
        self.write(env, false)
    }

    /// The same. The file of a run also names the format of its metrics.
    pub(crate) fn write(&self, env: Option<&str>, is_of_run: bool) -> String {
        let mut about = toml::Table::new();
        about.insert("format_version".into(), FORMAT_VERSION.into());
        about.extend(is_of_run.then(|| ("metrics_version".into(), METRICS_VERSION.into())));
        let texts = [
            ("kestrel_version", Some(env!("CARGO_PKG_VERSION"))),
            ("algo", Some(self.algorithm())),
            ("env", env),
            ("preset", self.preset()),
        ];
        about.extend(texts.iter().filter_map(|&(key, text)| Some((key.into(), text?.into()))));

        let mut text = format!("{ABOUT} = {}\n", toml::Value::Table(about));
        for setting in self.described() {
            let line = format!("{} Takes {}.", setting.doc, setting.allowed());
            let value = setting.to_toml(&self.values[&setting.name]);
            let _ = writeln!(text, "\n{}{} = {value}", comment(&line), setting.name);
        }
        text
    }
}

/// Any TOML file as JSON, on the terms of a file of settings.
pub fn read_toml(path: &Path) -> Result<Value> {
    let table =
        lenient::read(path).and_then(|text| text.parse().map_err(|error| format!("{error}")));
    let table = table.map_err(|cause| Error::unreadable(path, cause.trim_end()))?;
    Ok(to_json(&toml::Value::Table(table)))
}

impl Setting {
    /// A value of this setting, as TOML.
    pub fn to_toml(&self, value: &Value) -> String {
        match (value, &self.null) {
            (Value::Null, Some(word)) => toml::Value::from(word.as_str()).to_string(),
            (Value::Number(x), _) if self.kind == ValueKind::Number => x.to_string(),
            // TOML has no null, so a table that holds one is written as a string of JSON.
            _ => toml::Value::try_from(value)
                .unwrap_or_else(|_| value.to_string().into())
                .to_string(),
        }
    }
}

fn comment(text: &str) -> String {
    let mut lines = vec![String::from("#")];
    for word in text.split(' ') {
        if lines.last().is_some_and(|line| line.len() + word.len() >= 96) {
            lines.push("#".into());
        }
        lines.last_mut().into_iter().for_each(|line| line.extend([" ", word]));
    }
    lines.join("\n") + "\n"
}

/// JSON has no NaN or infinity, so those become text, which every numeric setting refuses.
pub(super) fn to_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(x) => (*x).into(),
        toml::Value::Float(x) if x.is_finite() => (*x).into(),
        toml::Value::Boolean(on) => (*on).into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        toml::Value::Table(table) => table.iter().map(|(k, v)| (k.clone(), to_json(v))).collect(),
        other => other.to_string().into(),
    }
}
