//! A run directory: its settings and its metrics.

use std::path::Path;

use toml::{Table, Value};

use crate::description;
use crate::finding::{CHECKPOINT, PLAN, POLICIES};
use crate::metrics::{self, Metrics};
use crate::series::mean;
use crate::text::clean;

const CONFIG: &str = "config.toml";
/// The newest formats of settings and of metrics.
const VERSIONS: [(&str, i64); 2] = [("format_version", 3), ("metrics_version", 1)];
pub(crate) const EVALUATED: &str = "eval/return_mean";

pub(crate) struct Run {
    /// Its directory, as it was named.
    pub(crate) name: String,
    pub(crate) env: String,
    /// What there is to go by, if the environment has no name.
    pub(crate) unnamed: Option<Unnamed>,
    /// `algo`, `preset`, every setting, and `folder`, as text.
    pub(crate) attributes: Vec<(String, String)>,
    pub(crate) metrics: Metrics,
}

/// All that a run directory says of an environment without a name.
#[derive(Clone, PartialEq)]
pub(crate) struct Unnamed {
    /// Such as its class.
    pub(crate) label: Option<String>,
    spaces: Option<serde_json::Value>,
}

impl Unnamed {
    fn read(dir: &Path, label: Option<String>) -> Self {
        let spaces = |file| description::value(&dir.join(file), "/values/policy/spaces");
        Self { label, spaces: POLICIES.into_iter().find_map(spaces) }
    }
}

impl Run {
    pub(crate) fn read(dir: &Path) -> Result<Self, String> {
        if dir.join(PLAN).exists() && !dir.join(CONFIG).exists() {
            return Err("it has not started".into());
        }
        let unreadable = |file: &str, cause: &str| format!("its {file} cannot be read ({cause})");
        let text = std::fs::read_to_string(dir.join(CONFIG));
        let text = text.map_err(|error| unreadable(CONFIG, &error.to_string()))?;
        let config = text.trim_start_matches('\u{feff}').parse::<Table>();
        let mut config = config.map_err(|error| unreadable(CONFIG, error.message()))?;
        let about = config.remove("about").unwrap_or(Value::Boolean(false));
        let algo = about.get("algo").ok_or(format!("its {CONFIG} is not that of a run"))?;
        if VERSIONS
            .iter()
            .any(|(key, newest)| about.get(key).and_then(Value::as_integer) > Some(*newest))
        {
            return Err("its format is newer; install a newer Kestrel".into());
        }

        // The file may have been edited since, which changes nothing that the run has done.
        let trained = description::value(&dir.join(CHECKPOINT), "/values/config");
        if let Some(mut trained) = trained.and_then(|text| text.as_str()?.parse::<Table>().ok()) {
            trained.extend(config.remove_entry("steps"));
            config = trained;
        }

        let preset = about.get("preset").map_or("none".into(), shown);
        let mut attributes = vec![("algo".into(), shown(algo)), ("preset".into(), preset)];
        attributes.extend(about.get("data").map(|data| ("data".into(), shown(data))));
        for (key, value) in &config {
            match value {
                Value::Table(own) => attributes.extend(
                    own.iter().map(|(name, x)| (clean(&format!("{key}.{name}")), shown(x))),
                ),
                _ => attributes.push((clean(key), shown(value))),
            }
        }
        let folder = dir.parent().filter(|parent| *parent != Path::new(""));
        let folder = folder.unwrap_or(Path::new("."));
        attributes.push(("folder".into(), clean(&folder.to_string_lossy())));

        let metrics = Metrics::read(&dir.join(metrics::FILE));
        Ok(Self {
            name: clean(&dir.to_string_lossy()),
            env: about.get("env").map(shown).unwrap_or_default(),
            unnamed: (about.get("env").is_none())
                .then(|| Unnamed::read(dir, about.get("env_label").map(shown))),
            metrics: metrics.map_err(|error| unreadable(metrics::FILE, &error.to_string()))?,
            attributes,
        })
    }

    pub(crate) fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// Whether it has learned from a log alone, so that its steps are updates.
    pub(crate) fn is_offline(&self) -> bool {
        self.attribute("holdout_fraction").is_some()
    }

    fn number(&self, key: &str) -> Option<f64> {
        self.attribute(key)?.parse().ok()
    }

    /// The last evaluation. Any other metric is noisier, and counts by its last tenth.
    pub(crate) fn score(&self, metric: &str) -> Option<f64> {
        let series = self.metrics.get(metric)?;
        let tail = &series.points[series.points.len() - series.points.len().div_ceil(10)..];
        let point = if metric.starts_with("eval/") { Some(series.ends[1]) } else { mean(tail) };
        point.map(|point| point.value)
    }

    /// Whether it has had its steps, or a rule has stopped it.
    pub(crate) fn is_finished(&self) -> bool {
        let has_reached = |value: Option<f64>, key| {
            value.zip(self.number(key)).is_some_and(|(x, goal)| x >= goal)
        };
        let unbeaten = self.metrics.get(EVALUATED).map(|evaluations| {
            let best =
                evaluations.points.iter().fold(f64::NEG_INFINITY, |best, own| own.value.max(best));
            evaluations
                .points
                .iter()
                .skip_while(|own| own.value < best)
                .skip(1)
                .map(|own| own.rows as f64)
                .sum()
        });
        // Offline updates count as the steps that would have led to them.
        let [steps, envs, updates] =
            ["train_freq", "n_envs", "gradient_steps"].map(|key| self.number(key).unwrap_or(1.0));
        let steps_per_update = if updates < 0.0 { 1.0 } else { steps * envs / updates };
        let offline_steps = self.metrics.offline_updates * steps_per_update;
        has_reached(Some(self.metrics.steps + offline_steps), "steps")
            || has_reached(self.score(EVALUATED), "stop_at_return")
            || has_reached(unbeaten, "stop_patience")
    }
}

fn shown(value: &Value) -> String {
    clean(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}
