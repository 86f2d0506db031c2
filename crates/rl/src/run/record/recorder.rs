//! When the files of a run are written.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use kestrel_env::Snapshot;

use super::checkpoint::{Parts, RunState};
use super::config_file::Config;
use super::file_names::{ABANDONED, BEST, CONFIG, METRICS, PREVIOUS, is_other_checkpoint};
use super::metrics::Metrics;
use super::run_dir::RunDir;
use crate::policy::{CHECKPOINT, LATEST};
use crate::run::evaluate::BestPolicy;
use crate::run::intervals::has_passed;
use crate::run::train::Training;
use crate::tensor_file::TensorFile;
use crate::{Error, Policy, Result, error::invalid};

/// Until their checkpoints add up to this, every call of `learn` ends with one.
const FREE_BYTES: u64 = 8 << 20;

/// The checkpoint that a run was loaded from.
struct LoadedFrom {
    /// The file, and when it was written.
    stamp: (PathBuf, SystemTime),
    /// What the run's clock said.
    time: u64,
    /// What its `config.toml` held, as far as the run has taken it in.
    config: Config,
}

fn stamp(path: &Path) -> Option<(PathBuf, SystemTime)> {
    Some((path.canonicalize().ok()?, path.metadata().ok()?.modified().ok()?))
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) metrics: Metrics,
    dir: Option<RunDir>,
    loaded_from: Option<LoadedFrom>,
    /// The clock's time at the latest checkpoint.
    saved_at: u64,
    /// Whether the user has logged something since.
    pub(crate) has_unsaved_log: bool,
}

impl Recorder {
    pub(crate) fn dir(&self) -> Option<&Path> {
        self.dir.as_ref().map(|dir| &*dir.path)
    }

    /// Keeps a run directory from here on. One that holds a run is refused, unless this one was loaded
    /// from one of its checkpoints.
    pub(crate) fn open_dir(&mut self, path: &Path, parts: &mut Parts) -> Result<()> {
        self.write_deferred_checkpoint(parts)?;
        let is_there = |own: &&LoadedFrom| {
            let name = own.stamp.0.file_name().unwrap_or_default();
            let name = if is_other_checkpoint(&own.stamp.0) { name } else { CHECKPOINT.as_ref() };
            stamp(&path.join(name)).as_ref() == Some(&own.stamp)
        };
        let (loaded, time) = (self.loaded_from.as_ref().filter(is_there), parts.training.time());
        let latest = loaded.filter(|own| !is_other_checkpoint(&own.stamp.0));
        let known = match (loaded, latest) {
            // The file of settings is that of another checkpoint, and so shows no edits of this one's.
            (Some(LoadedFrom { config, .. }), None) => {
                config.with_edits(&path.join(CONFIG)).ok().flatten().or(Some(config.clone()))
            }
            _ => latest.map(|own| own.config.clone()),
        };
        let is_saved = latest.is_some_and(|loaded| loaded.time == time);
        let history = self.metrics.table.rows(0, &parts.training.log).collect();
        let mut dir = RunDir::open(path, known, history)?;
        (dir.checkpoint_time, dir.policy_time) = (latest.map(|latest| latest.time), time);
        if latest.is_none() {
            let mut names = (1_u64..).map(|number| format!("{ABANDONED}{number}.safetensors"));
            dir.keep_checkpoint_as(
                &names.find(|name| !path.join(name).exists()).unwrap_or_default(),
            )?;
        }
        parts.evaluator.best_policy = Some(BestPolicy::open(dir.path.join(BEST)));
        self.dir = Some(dir);
        self.write_open_row(parts.training, false)?;
        if is_saved { self.write_config(parts) } else { self.write_checkpoint(parts) }
    }

    /// Lets go of the run directory.
    pub(crate) fn close_dir(&mut self, parts: &mut Parts) {
        (self.dir, parts.evaluator.best_policy) = (None, None);
    }

    /// The same in a forked process, where closing it would unlock it for the parent too.
    pub(crate) fn leave_to_parent(&mut self, parts: &mut Parts) {
        let Some(dir) = self.dir.take() else { return };
        let path = dir.path.display();
        let warning = format!("this process is a fork, and writes nothing to its parent's {path}");
        parts.training.warnings.add(warning);
        parts.evaluator.best_policy = None;
        std::mem::forget(dir);
    }

    // When to write.

    /// Writes the row and the checkpoint that are due. This comes just before the next step, so
    /// they hold all that happened at this one.
    #[inline]
    pub(crate) fn before_step(&mut self, now: Instant, parts: &mut Parts) -> Result<()> {
        let (interval, time) = (parts.training.run.checkpoint_every, parts.training.time());
        let is_late = self.dir.as_ref().is_some_and(|dir| now >= dir.save_by);
        let is_save_due = has_passed(interval, self.saved_at, time) || (is_late && interval > 0);
        self.close_due_row(parts.training)?;
        self.keep_policy(parts.training)?;
        if is_save_due { self.write_checkpoint(parts) } else { Ok(()) }
    }

    /// Brings the run directory up to date. A row that is not due stays open, and is in the files only
    /// until the run continues.
    pub(crate) fn flush(&mut self, parts: &mut Parts) -> Result<()> {
        let rows = self.flush_rows(false, parts);
        self.write_checkpoint(parts).and(rows)
    }

    /// The same after a call of `learn` that went well, with which the run `has_ended` or is paused. When many
    /// short calls follow each other, most put off the checkpoint, which holds all of replay, and write only
    /// the metrics and the policy.
    pub(crate) fn after_learn(&mut self, has_ended: bool, parts: &mut Parts) -> Result<()> {
        let rows = self.flush_rows(has_ended, parts);
        let (time, saved_at) = (parts.training.time(), self.saved_at);
        let Some(dir) = &mut self.dir else { return self.write_checkpoint(parts).and(rows) };
        let is_first_end = has_ended && !std::mem::replace(&mut dir.has_ended, true);
        // As each of these waits for half as many steps again, they are few, and the last outweighs the rest.
        let is_due = time >= saved_at.saturating_add(saved_at / 2)
            || has_passed(parts.training.run.checkpoint_every, saved_at, time)
            || Instant::now() >= dir.save_by;
        let has_stopped = parts.evaluator.state.early_stopping.reason().is_some();
        let is_wanted = is_first_end || has_stopped || rows.is_err();
        if is_due
            || is_wanted
            || dir.bytes_after_learn < FREE_BYTES
            || parts.training.may_be_corrupt
        {
            let path = dir.path.join(CHECKPOINT);
            let written = self.write_checkpoint(parts);
            let bytes = path.metadata().map_or(0, |file| file.len());
            self.dir.iter_mut().for_each(|dir| dir.bytes_after_learn += bytes);
            return written.and(rows);
        }
        dir.has_deferred_checkpoint = true;
        parts.training.policy.save(dir.path.join(LATEST))?;
        self.write_config(parts)
    }

    /// Writes the checkpoint that the latest call of `learn` has put off, if the run directory is still there.
    pub(crate) fn write_deferred_checkpoint(&mut self, parts: &mut Parts) -> Result<()> {
        match &self.dir {
            Some(dir) if dir.has_deferred_checkpoint && dir.path.is_dir() => {
                self.write_checkpoint(parts)
            }
            _ => Ok(()),
        }
    }

    /// Writes what has happened since the last checkpoint, if the run directory is still there.
    pub(crate) fn flush_if_changed(&mut self, parts: &mut Parts) -> Result<()> {
        let is_changed = self.saved_at < parts.training.time() || self.has_unsaved_log;
        match self.dir().is_some_and(Path::is_dir) {
            true if is_changed => self.flush(parts),
            true => self.write_deferred_checkpoint(parts),
            false => Ok(()),
        }
    }

    /// Writes the policy under a name of its own, if `keep_policy_every` says so.
    #[inline]
    fn keep_policy(&mut self, training: &mut Training) -> Result<()> {
        let (interval, time) = (training.run.keep_policy_every, training.time());
        let Some(dir) = self.dir.as_mut().filter(|_| !training.may_be_corrupt) else {
            return Ok(());
        };
        if !has_passed(interval, std::mem::replace(&mut dir.policy_time, time), time) {
            return Ok(());
        }
        training.policy.save(dir.path.join(format!("policy-{time:09}.safetensors")))
    }

    // Metrics.

    fn flush_rows(&mut self, has_ended: bool, parts: &mut Parts) -> Result<()> {
        self.close_row_at_stop(has_ended, parts)?;
        self.write_open_row(parts.training, true)?;
        self.keep_policy(parts.training)
    }

    /// Closes the row that is due where a run `has_ended` or is paused.
    pub(crate) fn close_row_at_stop(&mut self, has_ended: bool, parts: &mut Parts) -> Result<()> {
        let Parts { training, collector, evaluator } = parts;
        let is_whole =
            !training.has_updates_due() && !evaluator.schedule(collector.status(training)).is_due();
        if has_ended || (is_whole && self.metrics.is_row_due(training)) {
            self.close_row(training)?;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn close_due_row(&mut self, training: &mut Training) -> Result<()> {
        if self.metrics.is_row_due(training) { self.close_row(training) } else { Ok(()) }
    }

    fn close_row(&mut self, training: &mut Training) -> Result<()> {
        let is_closed = self.metrics.close_row(training);
        let Some(dir) = self.dir.as_mut().filter(|_| is_closed) else { return Ok(()) };
        let mut rows = self.metrics.table.rows(dir.metrics.rows, &training.log);
        rows.try_for_each(|row| dir.metrics.append(row)).map_err(Error::unwritable(&dir.path))
    }

    fn write_open_row(&mut self, training: &Training, with_events: bool) -> Result<()> {
        let dir = self.dir.as_mut().filter(|_| !self.metrics.open_row(training).metrics.is_empty());
        let Some(dir) = dir else { return Ok(()) };
        let first = dir.metrics.rows.saturating_sub(1);
        let rows = self.metrics.rows_from(first, training);
        dir.metrics
            .append_provisional(first, rows, with_events)
            .map_err(Error::unwritable(&dir.path))
    }

    // Checkpoints.

    /// Writes a checkpoint to the run directory, if there is one and the state can be trusted.
    pub(crate) fn write_checkpoint(&mut self, parts: &mut Parts) -> Result<()> {
        (self.saved_at, self.has_unsaved_log) = (parts.training.time(), false);
        let path = self.dir().filter(|_| !parts.training.may_be_corrupt);
        let Some(path) = path.map(Path::to_owned) else { return Ok(()) };
        let start = Instant::now();
        std::fs::create_dir_all(&path).map_err(Error::unwritable(&path))?;
        let time = self.saved_at;
        if let Some(dir) = &mut self.dir
            && dir.checkpoint_time.replace(time).is_some_and(|before| before < time)
        {
            dir.keep_checkpoint_as(PREVIOUS)?;
        }
        self.save(&path, parts)?;
        self.dir.iter_mut().for_each(|dir| dir.mark_saved(start.elapsed()));
        self.write_config(parts)
    }

    /// Writes the whole state to one file, or with the policy into `path` if that is a directory.
    pub(crate) fn save(&mut self, path: &Path, parts: &mut Parts) -> Result<()> {
        if path.is_dir() {
            self.save_checkpoint(&path.join(CHECKPOINT), parts)?;
            return parts.training.policy.save(path.join(LATEST));
        }
        self.save_checkpoint(path, parts)
    }

    pub(crate) fn save_policy(&self, path: &Path, policy: &mut Policy) -> Result<()> {
        self.refuse_other_runs(path).and_then(|()| policy.save(path))
    }

    /// Replaces the whole state by that of a checkpoint, whose run had this `config`. Returns the
    /// environments' state if that was saved.
    pub(crate) fn restore(
        &mut self,
        file: &TensorFile,
        config: Config,
        parts: &mut Parts,
    ) -> Result<Option<Vec<Snapshot>>> {
        let snapshots = RunState::new(parts, &mut self.metrics, &mut self.saved_at).read(file)?;
        // Counts from a damaged file are refused afterwards.
        let clock = parts.training.counters.clock;
        let time = clock.steps.saturating_add(clock.offline_steps);
        self.loaded_from = stamp(file.path()).map(|stamp| LoadedFrom { stamp, time, config });
        Ok(snapshots)
    }

    /// Whether what was read from a file fits together.
    pub(crate) fn is_valid(&self) -> bool {
        self.metrics.table.is_valid()
    }

    fn save_checkpoint(&mut self, path: &Path, parts: &mut Parts) -> Result<()> {
        self.refuse_other_runs(path)?;
        parts.training.fetch_from_gpu()?;
        // Were it older than the checkpoint after a crash, it would look edited.
        if path.ends_with(CHECKPOINT) && path.with_file_name(CONFIG).exists() {
            self.write_config(parts)?;
        }
        RunState::new(parts, &mut self.metrics, &mut self.saved_at).write(path)
    }

    fn write_config(&mut self, parts: &mut Parts) -> Result<()> {
        let Some(dir) = &mut self.dir else { return Ok(()) };
        let warning = dir.config.update(parts.config()?)?;
        parts.training.warnings.extend(warning);
        Ok(())
    }

    fn refuse_other_runs(&self, path: &Path) -> Result<()> {
        let dir = std::path::absolute(path.with_file_name(".")).unwrap_or_default();
        let own = self.dir().map(|own| own.canonicalize().ok());
        let is_run_file =
            [CHECKPOINT, PREVIOUS, LATEST, BEST, CONFIG].iter().any(|file| path.ends_with(file));
        let is_run = dir.join(CONFIG).exists() && dir.join(METRICS).exists();
        if is_run_file && is_run && own != Some(dir.canonicalize().ok()) {
            return Err(invalid!(
                "{} belongs to a run that this agent is not recording; save to another file",
                path.display()
            ));
        }
        Ok(())
    }
}
