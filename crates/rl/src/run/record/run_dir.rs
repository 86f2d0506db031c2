//! A run directory, while one run holds it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use super::config_file::{Config, ConfigFile};
use super::file_names::{LOCK, holds_run};
use super::lock::{Lock, lock};
use super::metric_files::MetricFiles;
use super::metric_table::Row;
use crate::policy::CHECKPOINT;
use crate::whole_file::write_whole;
use crate::{Error, Result, error::invalid};

/// The most work that a crash can cost, unless a checkpoint takes over a twentieth of this.
const MAX_UNSAVED_TIME: Duration = Duration::from_secs(60);

pub(super) struct RunDir {
    pub(super) path: PathBuf,
    pub(super) config: ConfigFile,
    pub(super) metrics: MetricFiles,
    /// When a checkpoint is due, however few steps have passed.
    pub(super) save_by: Instant,
    /// Whether the latest call of `learn` has put off its checkpoint.
    pub(super) has_deferred_checkpoint: bool,
    /// The bytes of the checkpoints that calls of `learn` have ended with.
    pub(super) bytes_after_learn: u64,
    /// Whether one of those calls has reached the run's `steps`.
    pub(super) has_ended: bool,
    /// The clock's time in its checkpoint, if that is this run's.
    pub(super) checkpoint_time: Option<u64>,
    /// The time at which it was last asked whether to keep a policy.
    pub(super) policy_time: u64,
    _lock: Lock,
}

impl RunDir {
    /// Takes `dir` for this run alone, and writes its `history` there. A run that is there already
    /// is refused, unless this one was loaded from it, with the `known` config.
    pub(super) fn open(dir: &Path, known: Option<Config>, history: Vec<Row>) -> Result<Self> {
        let refuse_run = || match known.is_none() && holds_run(dir) {
            true => Err(invalid!(
                "{} holds a run already; choose another directory, or resume that run",
                dir.display()
            )),
            false => Ok(()),
        };
        if !dir.join(LOCK).exists() {
            refuse_run()?;
        }
        let lock = lock(dir)?;
        refuse_run()?;

        let metrics = MetricFiles::create(dir, history)?;
        // The process may change its directory while the run continues.
        let path = std::path::absolute(dir).map_err(Error::unwritable(dir))?;
        Ok(Self {
            config: ConfigFile::new(&path, known),
            path,
            metrics,
            save_by: Instant::now() + MAX_UNSAVED_TIME,
            has_deferred_checkpoint: false,
            bytes_after_learn: 0,
            has_ended: false,
            checkpoint_time: None,
            policy_time: 0,
            _lock: lock,
        })
    }

    /// Gives its checkpoint, if it has one, this `name` too. A new one takes only the first name.
    pub(super) fn keep_checkpoint_as(&self, name: &str) -> Result<()> {
        let (checkpoint, kept) = (self.path.join(CHECKPOINT), self.path.join(name));
        if !checkpoint.symlink_metadata().is_ok_and(|file| file.is_file()) {
            return Ok(());
        }
        let _ = fs::remove_file(&kept);
        // Some file systems have no hard links.
        fs::hard_link(&checkpoint, &kept).or_else(|_| {
            write_whole(&kept, |file| io::copy(&mut fs::File::open(&checkpoint)?, file).map(drop))
        })
    }

    /// Notes a checkpoint, which `took` so long to write.
    pub(super) fn mark_saved(&mut self, took: Duration) {
        self.save_by = Instant::now() + MAX_UNSAVED_TIME.max(20 * took);
        self.has_deferred_checkpoint = false;
    }
}
