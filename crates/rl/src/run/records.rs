//! An agent's metrics, and when its run directory is written.

pub(super) mod config;

use std::path::Path;
use std::time::Instant;

use config::Config;

use super::history::UPDATES;
use super::learning::has_passed;
use super::recorder::{AT_RISK, PLAN, Recorder};
use super::{Agent, Row};
use crate::policy::{CHECKPOINT, LATEST};
use crate::settings::unused;
use crate::{Error, Result, error::invalid};

/// Until their checkpoints add up to this, every call of `learn` ends with one.
const FREE_BYTES: u64 = 8 << 20;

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
        self.history_from(0)
    }

    fn history_from(&self, first: usize) -> Vec<Row> {
        let mut rows: Vec<_> = self.history.rows(first, &self.core.log).collect();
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
        let mut metrics = [self.core.log.pending(), self.passing.clone()].concat();
        if self.core.books.clock.offline_steps > 0 && !metrics.is_empty() {
            metrics.push((UPDATES.into(), self.updates() as f64));
        }
        Row::new(self.steps(), self.ledger.train_seconds, metrics)
    }

    /// Brings the run directory up to date. Unless the run `has_ended`, a row that is not due stays open,
    /// and is in the files only until the run goes on.
    pub(super) fn settle_records(&mut self, has_ended: bool) -> Result<()> {
        let shown = self.settle_rows(has_ended);
        self.write_checkpoint().and(shown)
    }

    /// The same after a call of `learn` that went well. When many short calls follow each other, most put
    /// off the checkpoint, which holds all of replay, and write only the metrics and the policy.
    pub(super) fn settle_piece(&mut self, has_ended: bool) -> Result<()> {
        let shown = self.settle_rows(has_ended);
        let (time, saved_at) = (self.core.books.clock.time(), self.ledger.saved_at);
        let Some(recorder) = &mut self.recorder else { return self.write_checkpoint().and(shown) };
        let is_first_end = has_ended && !std::mem::replace(&mut recorder.has_ended, true);
        // As each of these waits for half as many steps again, they are few, and the last outweighs the rest.
        let is_due = time >= saved_at.saturating_add(saved_at / 2)
            || has_passed(self.core.run.checkpoint_every, saved_at, time)
            || Instant::now() >= recorder.save_by;
        let is_wanted = is_first_end || self.ledger.verdict.is_some() || shown.is_err();
        if is_due || is_wanted || recorder.piece_bytes < FREE_BYTES || self.core.is_suspect {
            let path = recorder.dir.join(CHECKPOINT);
            let written = self.write_checkpoint();
            let bytes = path.metadata().map_or(0, |file| file.len());
            self.recorder.iter_mut().for_each(|recorder| recorder.piece_bytes += bytes);
            return written.and(shown);
        }
        recorder.owes_checkpoint = true;
        self.core.policy.save(recorder.dir.join(LATEST))?;
        self.write_config()
    }

    /// Writes the checkpoint that the latest call of `learn` has put off, if the run directory is still there.
    #[doc(hidden)]
    pub fn write_owed_checkpoint(&mut self) -> Result<()> {
        match &self.recorder {
            Some(own) if own.owes_checkpoint && own.dir.is_dir() => self.write_checkpoint(),
            _ => Ok(()),
        }
    }

    fn settle_rows(&mut self, has_ended: bool) -> Result<()> {
        let is_whole = self.core.books.due == 0 && !self.owes_evaluation();
        if has_ended || (is_whole && self.is_row_due()) {
            self.close_row()?;
        }
        self.show_open_row(true)
    }

    fn show_open_row(&mut self, with_events: bool) -> Result<()> {
        let recorder = self.recorder.as_ref().filter(|_| !self.open_row().metrics.is_empty());
        let Some(first) = recorder.map(|own| own.rows.saturating_sub(1)) else { return Ok(()) };
        let rows = self.history_from(first);
        self.recorder.as_mut().map_or(Ok(()), |recorder| recorder.show(first, rows, with_events))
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
        self.write_owed_checkpoint()?;
        let origin = self.origin.as_ref().filter(|origin| origin.is(&dir.join(CHECKPOINT)));
        let is_saved = origin.is_some_and(|origin| origin.time == self.core.books.clock.time());
        let history = self.history.rows(0, &self.core.log).collect();
        self.recorder = Some(Recorder::open(dir, origin.map(|own| own.config.clone()), history)?);
        self.ledger.best.read(dir);
        self.show_open_row(false)?;
        if is_saved { self.write_config() } else { self.write_checkpoint() }
    }

    /// Writes what has happened since the last checkpoint, if the run directory is still there.
    #[doc(hidden)]
    pub fn catch_up(&mut self) -> Result<()> {
        let is_kept = self.recorder.as_ref().is_some_and(|recorder| recorder.dir.is_dir());
        let has_more = self.ledger.saved_at < self.core.books.clock.time();
        match is_kept {
            true if has_more || self.has_unsaved_log => self.settle_records(false),
            true => self.write_owed_checkpoint(),
            false => Ok(()),
        }
    }

    /// What `config.toml` holds unless it is edited.
    pub(super) fn config(&self) -> Result<Config> {
        let core = &self.core;
        let unused = unused(&core.run, &*core.trainer, &core.policy.layout);
        let mut config = Config::of(&core.settings, &unused, core.policy.env_name())?;
        config.remarks.env_label = self.factory.as_ref().and_then(|factory| factory.label());
        Ok(config)
    }

    pub(super) fn write_config(&mut self) -> Result<()> {
        let config = self.recorder.is_some().then(|| self.config()).transpose()?;
        let Some((recorder, config)) = self.recorder.as_mut().zip(config) else { return Ok(()) };
        recorder.config.update(config)?.into_iter().for_each(|warning| self.warn(warning));
        Ok(())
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
            recorder.owes_checkpoint = false;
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
            log.add(UPDATES, clock.updates as f64);
        }
        self.ledger.has_news = false;
        self.history.close_row(clock.steps, self.ledger.train_seconds, log);
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        self.history.rows(recorder.rows, log).try_for_each(|row| recorder.add(row))
    }
}

impl Drop for Agent {
    /// Only [`Agent::close`] can report a failure.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.write_owed_checkpoint();
        }
    }
}
