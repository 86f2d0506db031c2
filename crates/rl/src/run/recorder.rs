//! A run directory.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Row;
use super::best::BEST;
use super::journal::Journal;
use super::records::config::{Config, ConfigFile};
use super::tensorboard::{self, EventFile};
use crate::policy::CHECKPOINT;
use crate::policy::LATEST;
use crate::whole_file::{remove_stale_drafts, write_whole};
use crate::{Error, Result, error::invalid};

pub(super) const CONFIG: &str = "config.toml";
pub(super) const METRICS: &str = "metrics.jsonl";
/// What the command keeps of a run that has yet to start.
pub(super) const PLAN: &str = "plan.json";
const LOCK: &str = ".lock";
/// The most work that a crash can cost, unless a checkpoint takes over a twentieth of this.
pub(super) const AT_RISK: Duration = Duration::from_secs(60);

/// Whether `dir` holds a file that a run would write.
pub fn holds_run(dir: &Path) -> bool {
    // A run that was killed before its first checkpoint has left only empty metrics.
    let has_metrics = dir.join(METRICS).metadata().is_ok_and(|file| file.len() > 0);
    has_metrics || [CONFIG, CHECKPOINT, LATEST, BEST].iter().any(|file| dir.join(file).exists())
}

pub(super) struct Recorder {
    pub(super) dir: PathBuf,
    /// The rows of the history that are in the files.
    pub(super) rows: usize,
    /// When a checkpoint is due, however few steps have passed.
    pub(super) save_by: Instant,
    /// Whether the latest call of `learn` has put off its checkpoint.
    pub(super) owes_checkpoint: bool,
    /// The bytes of the checkpoints that calls of `learn` have ended with.
    pub(super) piece_bytes: u64,
    /// Whether one of those calls has reached the run's `steps`.
    pub(super) has_ended: bool,
    pub(super) config: ConfigFile,
    /// The bytes of the latest row of metrics.
    last_len: usize,
    metrics: Journal,
    events: EventFile,
    _lock: Lock,
}

impl Recorder {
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

        // A run that was killed has logged more than its checkpoint knows.
        let path = dir.join(METRICS);
        write_whole(&path, |file| history.iter().try_for_each(|row| file.write_all(&line(row)?)))?;
        let metrics = Journal::open(&path).map_err(Error::unwritable(&path))?;
        let last_len = history.last().and_then(|row| line(row).ok()).map_or(0, |line| line.len());
        let rows = history.len();
        let events = EventFile::create(dir, history)?;
        // The process may change its directory while the run goes on.
        let dir = std::path::absolute(dir).map_err(Error::unwritable(dir))?;
        Ok(Self {
            config: ConfigFile::new(&dir, known),
            owes_checkpoint: false,
            piece_bytes: 0,
            has_ended: false,
            dir,
            rows,
            last_len,
            save_by: Instant::now() + AT_RISK,
            metrics,
            events,
            _lock: lock,
        })
    }

    pub(super) fn add(&mut self, row: Row) -> Result<()> {
        let fault = Error::unwritable(&self.dir);
        let line = line(&row).map_err(&fault)?;
        self.events.add(row).and_then(|()| self.metrics.add(&line)).map_err(fault)?;
        (self.rows, self.last_len) = (self.rows + 1, line.len());
        Ok(())
    }

    /// Writes the `end` of a history, from its row `first` on. Its last row is still open, or has had more added
    /// to it, and the next takes its place. TensorBoard cannot take a row back, and so gets it only `with_events`.
    pub(super) fn show(
        &mut self,
        first: usize,
        mut end: Vec<Row>,
        with_events: bool,
    ) -> Result<()> {
        if first + end.len() == self.rows {
            self.metrics.take_back(self.last_len);
            self.rows -= 1;
        }
        let rows = end.split_off(self.rows - first);
        let lines = rows.iter().map(line).collect::<io::Result<Vec<_>>>();
        let written = lines.and_then(|lines| self.metrics.add_for_now(&lines.concat()));
        let mut events = rows.into_iter().filter(|_| with_events);
        written
            .and_then(|()| events.try_for_each(|row| self.events.add_open(row)))
            .map_err(Error::unwritable(&self.dir))
    }
}

fn line(row: &Row) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(row)?;
    line.push(b'\n');
    Ok(line)
}

/// A locked file, and the process that locked it.
pub struct Lock(File, u32);

impl Drop for Lock {
    /// A forked child shares the open file, so closing it would not be enough.
    fn drop(&mut self) {
        if self.1 == std::process::id() {
            let _ = self.0.unlock();
        }
    }
}

/// Keeps every other process out of a run directory.
pub fn lock(dir: &Path) -> Result<Lock> {
    let path = dir.join(LOCK);
    let open = || {
        fs::create_dir_all(dir)?;
        if path.symlink_metadata().is_ok_and(|own| !own.is_file()) {
            fs::remove_file(&path)?;
        }
        // It is not truncated, since it may be a hard link.
        File::options().write(true).create(true).truncate(false).open(&path)
    };
    let file = open().map_err(|error| {
        invalid!("cannot keep a run in {}: {error}; choose another directory", dir.display())
    })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(invalid!(
            "{} is in use by another process or agent; let it finish or close it, or choose another directory",
            dir.display()
        )),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => {
            let names = [CONFIG, METRICS, CHECKPOINT, LATEST, BEST];
            remove_stale_drafts(dir, |name| names.contains(&name) || tensorboard::is_ours(name));
            Ok(Lock(file, std::process::id()))
        }
    }
}
