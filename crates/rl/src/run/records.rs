//! An agent's metrics, and when its run directory is written.

use std::path::Path;
use std::time::Instant;

use super::learning::has_passed;
use super::recorder::{AT_RISK, CONFIG, Recorder};
use super::{Agent, Row};
use crate::policy::CHECKPOINT;
use crate::settings::unused;
use crate::tensor_file::write_whole;
use crate::{Error, Result, error::invalid};

impl Agent {
    /// Adds a number of your own to the metrics.
    pub fn log(&mut self, name: &str, value: f64) -> Result<()> {
        if ["", "step", "seconds"].contains(&name) {
            return Err(invalid!("a metric cannot be named {name:?}; choose another name"));
        } else if !value.is_finite() {
            return Err(invalid!("{name} is {value}; log a finite number"));
        }
        self.core.log.add(name, value);
        self.has_unsaved_log = true;
        Ok(())
    }

    /// Every row of metrics, and last what has been logged since the latest of them.
    pub fn history(&self) -> Vec<Row> {
        let mut rows: Vec<_> = self.history.rows(0, &self.core.log).collect();
        let Row { step, seconds, metrics } = self.open_row();
        match rows.last_mut() {
            _ if metrics.is_empty() => {}
            Some(last)
                if self.ledger.logged_at == self.core.books.clock.time() && last.step == step =>
            {
                last.metrics.retain(|(name, _)| metrics.iter().all(|(newer, _)| newer != name));
                last.metrics.extend(metrics);
            }
            _ => rows.push(Row { step, seconds, metrics }),
        }
        rows
    }

    fn open_row(&self) -> Row {
        let metrics = [self.core.log.pending(), self.passing.clone()].concat();
        Row::new(self.steps(), self.ledger.train_seconds, metrics)
    }

    /// Brings the run directory up to date. Unless the run `has_ended`, a row that is not due stays open,
    /// and is in the files only until the run goes on.
    pub(super) fn settle_records(&mut self, has_ended: bool) -> Result<()> {
        let is_whole = self.core.books.due == 0 && !self.owes_evaluation();
        let closed =
            if has_ended || (is_whole && self.is_row_due()) { self.close_row() } else { Ok(()) };
        let shown = closed.and_then(|()| self.show_open_row(true));
        self.write_checkpoint().and(shown)
    }

    fn show_open_row(&mut self, with_events: bool) -> Result<()> {
        let history = (self.recorder.is_some() && !self.open_row().metrics.is_empty())
            .then(|| self.history());
        self.recorder
            .as_mut()
            .zip(history)
            .map_or(Ok(()), |(recorder, rows)| recorder.show(rows, with_events))
    }

    #[inline]
    fn is_row_due(&self) -> bool {
        let time = self.core.books.clock.time();
        self.ledger.has_news || has_passed(self.core.run.log_every, self.ledger.logged_at, time)
    }

    /// Keeps a run directory from here on: settings, metrics, policies and checkpoints. One that
    /// holds a run is refused, unless the agent was loaded from its latest checkpoint.
    pub fn record_to(&mut self, dir: impl AsRef<Path>) -> Result<()> {
        let dir = dir.as_ref();
        let origin = self.origin.as_ref().filter(|origin| origin.is(&dir.join(CHECKPOINT)));
        let is_saved = origin.is_some_and(|origin| origin.time == self.core.books.clock.time());
        let history = self.history.rows(0, &self.core.log).collect();
        self.recorder = Some(Recorder::open(dir, origin.is_some(), history)?);
        self.ledger.best.read(dir);
        self.show_open_row(false)?;
        if is_saved { self.write_config() } else { self.write_checkpoint() }
    }

    /// Writes what has happened since the last checkpoint, if the run directory is still there.
    #[doc(hidden)]
    pub fn catch_up(&mut self) -> Result<()> {
        let is_kept = self.recorder.as_ref().is_some_and(|recorder| recorder.dir.is_dir());
        let has_more = self.ledger.saved_at < self.core.books.clock.time();
        if is_kept && (has_more || self.has_unsaved_log) {
            self.settle_records(false)?;
        }
        Ok(())
    }

    pub(super) fn write_config(&self) -> Result<()> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        // What has no effect is written as its default, since any other value would be refused.
        let mut settings = self.core.settings.clone();
        for (key, _) in unused(&self.core.run, &*self.core.trainer, &self.core.policy.layout) {
            let described =
                self.core.settings.described().iter().find(|setting| setting.name == key);
            described.inspect(|setting| settings.resolve(key, setting.default.clone()));
        }
        let text = settings.write(self.core.policy.env_name(), true);
        write_whole(&recorder.dir.join(CONFIG), |file| file.write_all(text.as_bytes()))
    }

    pub(super) fn write_checkpoint(&mut self) -> Result<()> {
        (self.ledger.saved_at, self.has_unsaved_log) = (self.core.books.clock.time(), false);
        let recorder = self.recorder.as_ref().filter(|_| !self.core.is_suspect);
        let Some(dir) = recorder.map(|recorder| recorder.dir.clone()) else { return Ok(()) };
        let start = Instant::now();
        std::fs::create_dir_all(&dir).map_err(Error::unwritable(&dir))?;
        self.save(dir)?;
        if let Some(recorder) = &mut self.recorder {
            recorder.save_by = Instant::now() + AT_RISK.max(20 * start.elapsed());
        }
        self.write_config()
    }

    /// Writes the row and the checkpoint that are due. This comes just before the next step, so
    /// they hold all that happened at this one.
    #[inline]
    pub(super) fn keep_records(&mut self, now: Instant) -> Result<()> {
        let (run, time) = (&self.core.run, self.core.books.clock.time());
        let is_late = self.recorder.as_ref().is_some_and(|recorder| now >= recorder.save_by);
        let is_save_due = has_passed(run.checkpoint_every, self.ledger.saved_at, time)
            || (is_late && run.checkpoint_every > 0);
        if self.is_row_due() {
            self.close_row()?;
        }
        if is_save_due { self.write_checkpoint() } else { Ok(()) }
    }

    /// What is logged at a time that has its row already waits for the next.
    fn close_row(&mut self) -> Result<()> {
        let (clock, log) = (self.core.books.clock, &mut self.core.log);
        if std::mem::replace(&mut self.ledger.logged_at, clock.time()) == clock.time() {
            return Ok(());
        }
        // Offline updates take no steps, so their rows need another axis.
        if clock.offline_steps > 0 {
            log.add("train/updates", clock.updates as f64);
        }
        self.ledger.has_news = false;
        self.history.close_row(clock.steps, self.ledger.train_seconds, log);
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        self.history.rows(recorder.rows, log).try_for_each(|row| recorder.add(row))
    }
}
