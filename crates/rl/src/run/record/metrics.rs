//! When what is logged becomes a row of metrics.

use serde::{Deserialize, Serialize};

use super::metric_table::{MetricTable, Row, UPDATES};
use crate::run::evaluate::Evaluation;
use crate::run::intervals::has_passed;
use crate::run::train::Training;

/// What a checkpoint keeps of it, beside the table.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct MetricsState {
    /// The time spent in training, without set-up, evaluations and callbacks.
    pub(crate) train_seconds: f64,
    /// The clock's time at the latest row.
    logged_at: u64,
    /// Whether an evaluation waits for a row.
    #[serde(rename = "has_news")]
    has_new_evaluation: bool,
}

#[derive(Default)]
pub(crate) struct Metrics {
    pub(super) table: MetricTable,
    pub(crate) state: MetricsState,
    /// The scores of an evaluation at a pause, which are shown until the run continues.
    pub(crate) provisional: Vec<(String, f64)>,
}

impl Metrics {
    /// Logs a scheduled evaluation, which then gets a row at once.
    pub(crate) fn add_evaluation(&mut self, evaluation: &Evaluation, training: &mut Training) {
        // A run that is resumed at its end has had this evaluation's row already.
        if self.state.logged_at < training.time() {
            evaluation.metrics().iter().for_each(|(name, value)| training.log.add(name, *value));
            self.state.has_new_evaluation = true;
        }
    }

    /// The number of rows that are complete.
    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.table.len()
    }

    /// The rows from the `first` on, and last what has been logged since the latest of them.
    pub(crate) fn rows_from(&self, first: usize, training: &Training) -> Vec<Row> {
        let mut rows: Vec<_> = self.table.rows(first, &training.log).collect();
        let Row { step, seconds, metrics } = self.open_row(training);
        match rows.last_mut() {
            _ if metrics.is_empty() => {}
            Some(last) if self.state.logged_at == training.time() && last.step == step => {
                last.metrics.retain(|(name, _)| metrics.iter().all(|(newer, _)| newer != name));
                last.metrics.extend(metrics);
            }
            _ => rows.push(Row { step, seconds, metrics }),
        }
        rows
    }

    /// A metric's value in the last row, or while there is none, what it has been so far.
    pub(crate) fn latest(&self, name: &str, training: &Training) -> Option<f64> {
        let rows = self.rows_from(self.table.len().saturating_sub(1), training);
        rows.iter()
            .flat_map(|row| &row.metrics)
            .find(|(own, _)| own == name)
            .map(|&(_, value)| value)
    }

    /// What has been logged since the latest row.
    pub(super) fn open_row(&self, training: &Training) -> Row {
        let clock = &training.counters.clock;
        let mut metrics = [training.log.pending(), self.provisional.clone()].concat();
        if clock.offline_steps > 0 && !metrics.is_empty() {
            metrics.push((UPDATES.into(), clock.updates as f64));
        }
        Row::new(clock.steps, self.state.train_seconds, metrics)
    }

    #[inline]
    pub(super) fn is_row_due(&self, training: &Training) -> bool {
        self.state.has_new_evaluation
            || has_passed(training.run.log_every, self.state.logged_at, training.time())
    }

    /// Moves what has been logged to the table. If this time has its row already, that waits for the
    /// next, and it returns false.
    pub(super) fn close_row(&mut self, training: &mut Training) -> bool {
        let (clock, log) = (training.counters.clock, &mut training.log);
        if std::mem::replace(&mut self.state.logged_at, clock.time()) == clock.time() {
            return false;
        }
        // Offline updates take no steps, so their rows need another axis.
        if clock.offline_steps > 0 {
            log.add(UPDATES, clock.updates as f64);
        }
        self.state.has_new_evaluation = false;
        self.table.add_row(clock.steps, self.state.train_seconds, log);
        true
    }
}
