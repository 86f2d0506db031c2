//! Settings as TOML.

use std::fmt::Write;
use std::path::Path;

use serde_json::Value;
use toml::Spanned;
use toml::de::DeTable;

use super::coerce::to_json;
use super::{Setting, Settings, ValueKind, lenient, same_name};
use crate::migration::{frames_to_steps, settings_of_format_1, settings_of_format_2};
use crate::remarks::Remarks;
use crate::{Error, Result, error::invalid};

/// The table that says where a file came from. It holds no settings.
const ABOUT: &str = "about";
const FORMAT_VERSION: i64 = 3;
/// That of the `metrics.jsonl` beside a run's file.
const METRICS_VERSION: i64 = 1;
/// No setting's name is near it, and the nearest to a longer one would take long to find.
const LONGEST_KEY: usize = 200;

impl Settings {
    /// Sets the keys of a TOML file, such as a run's `config.toml`.
    pub fn read(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        if let Some(version) = self.read_with_remarks(path.as_ref())?.earlier_format {
            let of_format_1 = (version == 1).then(|| settings_of_format_1(&self.values));
            for (key, value) in
                of_format_1.into_iter().flatten().chain(settings_of_format_2(self.algorithm()))
            {
                if self.get(key).is_some() && !self.is_chosen(key) {
                    self.resolve(key, value);
                }
            }
        }
        Ok(self)
    }

    /// The same, and returns what else the file says.
    pub(crate) fn read_with_remarks(&mut self, path: &Path) -> Result<Remarks> {
        let (text, table) = parsed(path)?;
        let places = DeTable::parse(&text).map(Spanned::into_inner).unwrap_or_default();

        let mut changed = self.clone();
        // The first key that is no setting ends this, so it has few turns however long the file.
        for (index, (key, value)) in table.iter().enumerate() {
            let place = places.get_key_value(key.as_str());
            let typed = place.and_then(|(_, value)| lenient::doubtful(&text, value.span()));
            let result = match table.keys().take(index).find(|earlier| same_name(earlier, key)) {
                Some(earlier) => {
                    Err(invalid!("{earlier} and {key} are the same setting; keep one"))
                }
                None if key == ABOUT => self.check_origin(value),
                None if key.len() > LONGEST_KEY => {
                    Err(invalid!("{key:.40}... is no setting; remove it"))
                }
                None => {
                    changed.set(key, typed.map_or_else(|| to_json(value), Value::from)).map(drop)
                }
            };
            result.map_err(|error| {
                let before = &text[..place.map_or(0, |(place, _)| place.span().start)];
                let line = before.matches('\n').count() + 1;
                Error::unreadable(path, format!("line {line}: {error}"))
            })?;
        }
        let version = table.get(ABOUT).and_then(|about| about.get("format_version")?.as_integer());
        if version == Some(1) && table.contains_key("env_kwargs") {
            frames_to_steps(&mut changed.values);
        }
        *self = changed;

        let about = |key| Some(table.get(ABOUT)?.get(key)?.as_str()?.to_owned());
        let comments = lenient::comments(&text).into_iter();
        Ok(Remarks {
            earlier_format: version.filter(|&version| version < FORMAT_VERSION),
            env: about("env"),
            env_label: about("env_label"),
            data: about("data"),
            preset: about("preset"),
            comments: comments.map(|(key, comment)| (key.into(), comment.into())).collect(),
        })
    }

    /// Whether the file has bytes that no editor would have left in a setting.
    pub(crate) fn is_damaged(path: &Path) -> bool {
        lenient::read(path).is_err_and(|error| error.kind() == std::io::ErrorKind::InvalidData)
    }

    /// Names the preset that stored values came from.
    pub(crate) fn restore_preset(&mut self, name: Option<String>) {
        self.preset = name;
    }

    fn check_origin(&self, about: &toml::Value) -> Result<()> {
        if self.is_run_alone {
            return Ok(());
        }
        let about = about.as_table().ok_or_else(|| invalid!("{ABOUT} is no table; remove it"))?;
        let is_setting = |key: &&String| self.values.keys().any(|name| same_name(name, key));
        if let Some(key) = about.keys().find(is_setting) {
            return Err(invalid!("{key} stands under [{ABOUT}]; move it above that line"));
        }
        let known = [
            "format_version",
            "metrics_version",
            "kestrel_version",
            "algo",
            "env",
            "env_label",
            "data",
            "preset",
        ];
        if about.get("format_version").and_then(toml::Value::as_integer) > Some(FORMAT_VERSION) {
            return Err(invalid!("the file's format is newer; install a newer Kestrel"));
        } else if let Some(key) = about.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(self.unknown_setting(&format!("{key:.LONGEST_KEY$}")));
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
        let (env, preset) = (env.map(Into::into), self.preset.clone());
        self.write(&Remarks { env, preset, ..Remarks::default() }, false)
    }

    /// The same. The file of a run also names the format of its metrics.
    pub(crate) fn write(&self, remarks: &Remarks, is_of_run: bool) -> String {
        let mut about = toml::Table::new();
        about.insert("format_version".into(), FORMAT_VERSION.into());
        about.extend(is_of_run.then(|| ("metrics_version".into(), METRICS_VERSION.into())));
        let texts = [
            ("kestrel_version", Some(env!("CARGO_PKG_VERSION"))),
            ("algo", Some(self.algorithm())),
            ("env", remarks.env.as_deref()),
            ("env_label", remarks.env_label.as_deref()),
            ("data", remarks.data.as_deref()),
            ("preset", remarks.preset.as_deref()),
        ];
        about.extend(texts.iter().filter_map(|&(key, text)| Some((key.into(), text?.into()))));

        let kept = |key: &str| -> String {
            let own = remarks.comments.iter().filter(|(at, _)| same_name(at, key));
            own.flat_map(|(_, comment)| [comment, "\n"]).collect()
        };
        let mut text = format!("{}{ABOUT} = {}\n", kept(ABOUT), toml::Value::Table(about));
        for setting in self.described() {
            let doc = || comment(&format!("{} Takes {}.", setting.doc, setting.allowed()));
            let above = Some(kept(&setting.name)).filter(|own| !own.is_empty()).unwrap_or_else(doc);
            let value = setting.to_toml(&self.values[&setting.name]);
            let _ = writeln!(text, "\n{above}{} = {value}", setting.name);
        }
        text + &kept("")
    }
}

/// A file as valid TOML, and its table.
fn parsed(path: &Path) -> Result<(String, toml::Table)> {
    let text = lenient::read(path).map_err(|error| Error::unreadable(path, error))?;
    let table = text.parse::<toml::Table>();
    Ok((text, table.map_err(|error| Error::unreadable(path, error.to_string().trim_end()))?))
}

/// Any TOML file as JSON, on the terms of a file of settings.
pub fn read_toml(path: &Path) -> Result<Value> {
    parsed(path).map(|(_, table)| to_json(&toml::Value::Table(table)))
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
