//! What a checkpoint holds, and under which names.

use std::path::Path;

use kestrel_env::Snapshot;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::config_file::{Config, NO_PRESET};
use super::metrics::{Metrics, MetricsState};
use crate::Result;
use crate::run::collect::{Collector, CollectorState};
use crate::run::evaluate::{Evaluator, EvaluatorState};
use crate::run::train::Training;
use crate::settings::unused;
use crate::state::{State, Visitor};
use crate::tensor_file::{self, Format, TensorFile};

/// The parts of a run that the recorder saves.
pub(crate) struct Parts<'a> {
    pub(crate) training: &'a mut Training,
    pub(crate) collector: &'a mut Collector,
    pub(crate) evaluator: &'a mut Evaluator,
}

impl Parts<'_> {
    /// What `config.toml` holds unless it is edited.
    pub(super) fn config(&self) -> Result<Config> {
        let Training { settings, run, policy, .. } = &*self.training;
        let rows = policy.networks.iter().map(|own| (&own.layout, &*own.encoder.network.shape));
        let unused = unused(run, self.training.trainer(), &policy.layout, rows);
        let mut config = Config::of(settings, &unused, policy.env_name())?;
        config.remarks.env_label =
            self.collector.envs.label().filter(|_| policy.env_name().is_none());
        config.remarks.data.clone_from(&self.collector.state.data);
        Ok(config)
    }
}

/// The small values of every part but training, which a checkpoint holds as one.
#[derive(Serialize, Deserialize)]
struct RunStats {
    #[serde(flatten)]
    collector: CollectorState,
    #[serde(flatten)]
    metrics: MetricsState,
    saved_at: u64,
    #[serde(flatten)]
    evaluator: EvaluatorState,
    #[serde(rename = "is_planned")]
    has_total_steps: bool,
}

/// The whole state of a run.
pub(super) struct RunState<'a, 'p> {
    parts: &'a mut Parts<'p>,
    metrics: &'a mut Metrics,
    saved_at: &'a mut u64,
    // These are read apart from the rest, or used only under conditions.
    settings: Map<String, Value>,
    snapshots: Option<Vec<Snapshot>>,
    /// Named texts, which a file may lack.
    texts: Vec<(&'static str, String)>,
}

impl<'a, 'p> RunState<'a, 'p> {
    pub(super) fn new(
        parts: &'a mut Parts<'p>,
        metrics: &'a mut Metrics,
        saved_at: &'a mut u64,
    ) -> Self {
        Self { parts, metrics, saved_at, settings: Map::new(), snapshots: None, texts: Vec::new() }
    }

    pub(super) fn write(mut self, path: &Path) -> Result<()> {
        let settings = &self.parts.training.settings;
        self.snapshots = self.parts.collector.snapshots();
        self.settings = settings.values.clone();
        let preset = settings.preset().unwrap_or(NO_PRESET).into();
        let config = self.parts.config()?;
        self.texts = vec![("preset", preset), ("config", config.bare_toml())];
        self.texts.extend(config.remarks.env_label.map(|label| ("env_label", label)));
        tensor_file::write(path, Format::Checkpoint, &mut self)
    }

    /// Replaces it by what `file` holds, and returns the environments' state if that was saved.
    pub(super) fn read(mut self, file: &TensorFile) -> Result<Option<Vec<Snapshot>>> {
        file.restore(&mut self).map(|()| self.snapshots)
    }
}

impl State for RunState<'_, '_> {
    fn visit(&mut self, visitor: &mut Visitor) {
        let Parts { training, collector, evaluator } = self.parts;
        visitor.value("settings", &mut self.settings);
        self.texts.iter_mut().for_each(|(name, text)| visitor.value(name, text));

        let mut stats = RunStats {
            collector: collector.state.clone(),
            metrics: self.metrics.state,
            saved_at: *self.saved_at,
            evaluator: evaluator.state.clone(),
            has_total_steps: training.has_total_steps,
        };
        visitor.value("ledger", &mut stats);
        RunStats {
            collector: collector.state,
            metrics: self.metrics.state,
            saved_at: *self.saved_at,
            evaluator: evaluator.state,
            has_total_steps: training.has_total_steps,
        } = stats;

        visitor.value("snapshots", &mut self.snapshots);
        collector.visit(visitor);
        visitor.part("history", &mut self.metrics.table);
        training.visit(visitor);
    }
}
