//! All that starts a run. One that has yet to start keeps it in its directory, so that `resume` can.

use std::path::{Path, PathBuf};

use kestrel_rl::host::write_whole;
use kestrel_rl::{Agent, Envs, Error, Preset, Result, Settings};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::Data;

pub(crate) const FILE: &str = kestrel_report::PLAN;
const FORMAT_VERSION: u64 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    format_version: u64,
    algo: String,
    pub(crate) env: Option<String>,
    preset: Option<String>,
    /// What `auto` has chosen, in a preset's place.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    auto: Map<String, Value>,
    /// Those that lie over the preset.
    settings: Map<String, Value>,
    #[serde(flatten)]
    pub(crate) start: Start,
}

/// What a run starts from, apart from its settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) init_from: Option<PathBuf>,
    #[serde(flatten)]
    pub(crate) data: Data,
}

impl Start {
    /// Checks all the input, and writes nothing.
    pub(crate) fn agent(&self, settings: Settings, envs: Envs) -> Result<Agent> {
        match &self.init_from {
            Some(path) => Agent::from_weights(path, settings, envs),
            None => Agent::new(settings, envs),
        }
    }
}

impl Plan {
    pub(crate) fn new(settings: &Settings, env: Option<&str>, start: &Start) -> Result<Self> {
        let absolute = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| std::path::absolute(path).unwrap_or_else(|_| path.clone()))
        };
        Ok(Self {
            format_version: FORMAT_VERSION,
            algo: settings.algorithm().into(),
            env: env.map(Into::into),
            preset: settings.preset().map(Into::into),
            auto: settings.auto_choices()?.unwrap_or_default(),
            settings: settings.chosen(),
            start: Start { init_from: absolute(&start.init_from), data: start.data.absolute() },
        })
    }

    pub(crate) fn write(&self, dir: &Path) -> Result<()> {
        write_whole(&dir.join(FILE), |file| Ok(serde_json::to_writer_pretty(file, self)?))
    }

    pub(crate) fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let read = || -> std::result::Result<Self, Box<dyn std::error::Error>> {
            let all: Value = serde_json::from_slice(&std::fs::read(&path)?)?;
            if all["format_version"].as_u64() > Some(FORMAT_VERSION) {
                return Err("its format is newer; install a newer Kestrel".into());
            }
            let mut plan: Self = serde_json::from_value(all)?;
            if let Some(name) = plan.preset.as_mut().filter(|_| plan.format_version == 1) {
                *name = Settings::new(&plan.algo)?.preset_of_format_1(name)?;
            }
            Ok(plan)
        };
        read().map_err(|error| Error::unreadable(&path, error))
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::new(&self.algo)?;
        settings.apply(Preset::Named(self.preset.as_deref().unwrap_or("none")))?;
        settings.inherit_all(&self.auto)?;
        for (key, value) in &self.settings {
            settings.set(key, value.clone())?;
        }
        Ok(settings)
    }
}
