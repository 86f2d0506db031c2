//! A run's `config.toml`, which both the run and its user write.
//!
//! Where the file differs from what the run last knew it to hold, the user has edited it. Loading the run
//! applies such edits, and until then they stay in the file.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file_names::CONFIG;
use crate::algo::Unused;
use crate::remarks::Remarks;
use crate::settings::{Setting, Settings};
use crate::whole_file::write_whole;
use crate::{Error, Result};

/// The name that is stored for no preset.
pub(crate) const NO_PRESET: &str = "none";
const DAMAGED: &str = "config.toml.damaged";

/// What the file holds.
#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) settings: Settings,
    pub(crate) remarks: Remarks,
}

impl Config {
    /// What has no effect is written as its default, since any other value would be refused.
    pub(crate) fn of(own: &Settings, unused: &Unused, env: Option<&str>) -> Result<Self> {
        let mut settings = own.clone();
        settings.restore(&own.values)?;
        for setting in own.described() {
            if unused.iter().any(|(key, _)| *key == setting.name) {
                settings.inherit(&setting.name, &setting.default)?;
            }
        }
        let (env, preset) = (env.map(Into::into), own.preset().map(Into::into));
        Ok(Self { settings, remarks: Remarks { env, preset, ..Remarks::default() } })
    }

    /// The file at `path` laid over this, so that what it leaves out is no edit. It is `None` if the file
    /// cannot hold any: it is missing or damaged, or a link to something else.
    pub(crate) fn with_edits(&self, path: &Path) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let mut settings = self.settings.clone();
        let mut remarks = match settings.read_with_remarks(path) {
            Ok(remarks) => remarks,
            Err(_) if path.is_symlink() || Settings::is_damaged(path) => return Ok(None),
            Err(error) => return Err(error),
        };
        remarks.env = remarks.env.or_else(|| self.remarks.env.clone());
        remarks.preset = remarks.preset.or_else(|| self.remarks.preset.clone());
        Ok(Some(Self { settings, remarks }))
    }

    /// Its settings, without comments.
    pub(crate) fn bare_toml(&self) -> String {
        let line = |setting: &Setting| {
            let value = self.settings.get(&setting.name)?;
            Some(format!("{} = {}\n", setting.name, setting.to_toml(value)))
        };
        self.settings.described().iter().filter_map(line).collect()
    }

    /// The settings in which this differs from `before`.
    pub(crate) fn changes<'a>(&'a self, before: &Self) -> Vec<(&'a str, &'a Value)> {
        let all = self.settings.values.iter().map(|(key, value)| (key.as_str(), value));
        all.filter(|&(key, value)| Some(value) != before.settings.get(key)).collect()
    }
}

pub(super) struct ConfigFile {
    path: PathBuf,
    /// What the run has last read there or written, without the edits that it has yet to apply.
    known: Option<Config>,
    is_written: bool,
}

impl ConfigFile {
    pub(super) fn new(dir: &Path, known: Option<Config>) -> Self {
        Self { path: dir.join(CONFIG), known, is_written: false }
    }

    /// Brings the file up to `ours`, apart from what the user has edited. Returns a warning about that.
    pub(super) fn update(&mut self, ours: Config) -> Result<Option<String>> {
        let (known, path) = (self.known.as_ref().unwrap_or(&ours), self.path.display());
        let theirs = match known.with_edits(&self.path) {
            Ok(theirs) => theirs,
            Err(error) => {
                return Ok(Some(format!(
                    "{error}\nThe file is left as it is; fix it, or delete it"
                )));
            }
        };
        let is_current = self.is_written
            && theirs.is_some()
            && ours.changes(known).is_empty()
            && ours.remarks == known.remarks;

        let (mut merged, mut warning) = (ours.clone(), None);
        if let Some(theirs) = theirs {
            let mut edits = Vec::new();
            for (key, value) in theirs.changes(known) {
                merged.settings.resolve(key, value.clone());
                edits.push(key.to_owned());
            }
            if theirs.remarks.env != known.remarks.env {
                merged.remarks.env = theirs.remarks.env;
                edits.push("env".into());
            }
            merged.remarks.env_label = merged
                .remarks
                .env_label
                .or(theirs.remarks.env_label.filter(|_| ours.remarks.env.is_none()));
            (merged.remarks.preset, merged.remarks.comments) =
                (theirs.remarks.preset, theirs.remarks.comments);
            warning = (!edits.is_empty()).then(|| {
                let edits = edits.join(", ");
                format!("the edit of {edits} in {path} applies once the run is resumed or loaded")
            });
        } else if self.path.is_file() && !self.path.is_symlink() {
            let aside = self.path.with_file_name(DAMAGED);
            fs::rename(&self.path, &aside).map_err(Error::unwritable(&aside))?;
            warning = Some(format!("{path} is damaged and was not read; it is kept as {DAMAGED}"));
        }
        if !is_current {
            let text = merged.settings.write(&merged.remarks, true);
            write_whole(&self.path, |file| file.write_all(text.as_bytes()))?;
            (self.known, self.is_written) = (Some(ours), true);
        }
        Ok(warning)
    }
}
