//! `--data`, and the flags that say how to read it.

use std::path::{Path, PathBuf};

use clap::Args;
use kestrel_rl::{Columns, Dataset, Envs, Error, Result};
use serde::{Deserialize, Serialize};

use crate::envs::envs;
use crate::host::Host;

/// The id of a Minari data set, if `path` stands for one.
pub(crate) fn minari_id(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("minari:")
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Data {
    /// A log to learn from
    #[arg(long, alias = "prefill", value_name = "FILE.npz|FILE.csv|minari:ID")]
    #[serde(alias = "prefill")]
    data: Option<PathBuf>,
    /// The log's columns for obs, actions, rewards, episode and so on [default: those of these names]
    #[arg(long, value_name = "ROLE=A,B", value_parser = pair, requires = "data")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<(String, String)>,
    /// Without ENV, the bounds of all actions, or of each [default: those in the log]
    #[arg(long, value_name = "LOW:HIGH", value_parser = range, value_delimiter = ',')]
    #[arg(allow_hyphen_values = true, requires = "data", conflicts_with = "env")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    action_range: Vec<[f64; 2]>,
}

impl Data {
    /// The environments of a name with the data, if there are either.
    pub(crate) fn with_env(&self, name: Option<&str>, host: &dyn Host) -> Result<Envs> {
        self.beside(name.map(|name| envs(name, host)).transpose()?, host)
    }

    /// The same for `envs` that have been made.
    pub(crate) fn beside(&self, envs: Option<Envs>, host: &dyn Host) -> Result<Envs> {
        match (envs, self.open(host)?) {
            (Some(envs), Some(data)) => Ok(envs.with_data(data)),
            (Some(envs), None) => Ok(envs),
            (None, Some(data)) => Ok(data.into()),
            (None, None) => {
                Err(Error::Invalid("name an environment, or give a log with --data".into()))
            }
        }
    }

    fn open(&self, host: &dyn Host) -> Result<Option<Dataset>> {
        let Some(path) = &self.data else { return Ok(None) };
        let columns =
            self.columns.iter().try_fold(Columns::default(), |columns, (role, names)| {
                // A comma in brackets is a part of a name, as in `Flow (m3/h, mean)`.
                let mut depth = 0;
                let names = names.split(|c| {
                    depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
                    c == ',' && depth <= 0
                });
                let names = names.map(str::trim).filter(|name| !name.is_empty());
                columns.with(role, &names.collect::<Vec<_>>())
            })?;
        let data = match minari_id(path) {
            Some(id) => host.read_minari(id, &columns)?,
            None => Dataset::open(path, &columns)?,
        };
        Ok(Some(data.with_action_ranges(&self.action_range)))
    }

    /// The same, as any directory finds it.
    pub(crate) fn absolute(&self) -> Self {
        let absolute = |path: &PathBuf| {
            let whole = std::path::absolute(path).ok().filter(|_| minari_id(path).is_none());
            whole.unwrap_or_else(|| path.clone())
        };
        Self { data: self.data.as_ref().map(absolute), ..self.clone() }
    }

    /// What a run is named after if it has no environment.
    pub(crate) fn name(&self) -> String {
        let stem = self.data.as_deref().and_then(Path::file_stem);
        stem.unwrap_or_default().to_string_lossy().into()
    }
}

pub(crate) fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("use KEY=VALUE, such as gamma=0.98")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn range(text: &str) -> std::result::Result<[f64; 2], &'static str> {
    let ends =
        text.split_once(':').and_then(|(low, high)| Some([low.parse().ok()?, high.parse().ok()?]));
    let is_valid = |&[low, high]: &[f64; 2]| low < high && (high - low).is_finite();
    ends.filter(is_valid).ok_or("use two finite numbers that rise, such as 0:100")
}
