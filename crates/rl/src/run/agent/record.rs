//! An agent's metrics and files.

use std::path::Path;

use super::parts::Agent;
use crate::policy::CHECKPOINT;
use crate::run::record::file_names::PLAN;
use crate::run::record::{Recorder, Row};
use crate::{Result, error::invalid};

impl Agent {
    /// Adds a number of your own to the metrics.
    pub fn log(&mut self, name: &str, value: f64) -> Result<()> {
        if ["", "step", "seconds"].contains(&name) {
            return Err(invalid!("a metric cannot be named {name:?}; choose another name"));
        } else if !value.is_finite() {
            return Err(invalid!("{name} is {value}; log a finite number"));
        }
        self.training.log.add(name, value);
        self.recorder.has_unsaved_log = true;
        Ok(())
    }

    /// Every row of metrics, and last what has been logged since the latest of them.
    pub fn history(&self) -> Vec<Row> {
        self.recorder.metrics.rows_from(0, &self.training)
    }

    /// Keeps a run directory from here on: settings, metrics, policies and checkpoints. One that
    /// holds a run is refused, unless the agent was loaded from its latest checkpoint.
    pub fn record_to(&mut self, dir: impl AsRef<Path>) -> Result<()> {
        let dir = dir.as_ref();
        if dir.join(PLAN).exists() && !dir.join(CHECKPOINT).exists() {
            return Err(invalid!(
                "{} holds a run already, which has yet to start; choose another directory, or resume that run",
                dir.display()
            ));
        }
        self.record_as_planned(dir)
    }

    /// The same, for the run that `dir` may hold the plan of.
    #[doc(hidden)]
    pub fn record_as_planned(&mut self, dir: &Path) -> Result<()> {
        self.record(|recorder, parts| recorder.open_dir(dir, parts))
    }

    /// Lets go of the run directory, and writes nothing more there.
    #[doc(hidden)]
    pub fn leave_dir(&mut self) {
        self.record(Recorder::close_dir);
    }

    /// Writes the whole training state to one file, or into `path` if that is a directory.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.record(|recorder, parts| recorder.save(path.as_ref(), parts))
    }

    /// Writes only what is needed to act, for [`crate::Policy::load`].
    pub fn save_policy(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.recorder.save_policy(path.as_ref(), &mut self.training.policy)
    }

    /// As [`crate::Policy::export`].
    pub fn export(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.policy().export(path)
    }

    /// Writes what has happened since the last checkpoint, if the run directory is still there.
    #[doc(hidden)]
    pub fn flush(&mut self) -> Result<()> {
        self.record(Recorder::flush_if_changed)
    }
}
