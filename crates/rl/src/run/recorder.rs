//! A run directory.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Row;
use super::best::BEST;
use super::journal::Journal;
use super::tensorboard::EventFile;
use crate::policy::CHECKPOINT;
use crate::policy::LATEST;
use crate::tensor_file::write_whole;
use crate::{Error, Result, error::invalid};

pub(super) const CONFIG: &str = "config.toml";
pub(super) const METRICS: &str = "metrics.jsonl";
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
    /// The bytes of the latest row of metrics.
    last_len: usize,
    metrics: Journal,
    events: EventFile,
    _lock: Lock,
}

impl Recorder {
    /// Takes `dir` for this run alone, and writes its `history` there. A run that is there already
    /// is refused, unless this one `continues` it.
    pub(super) fn open(dir: &Path, continues: bool, history: Vec<Row>) -> Result<Self> {
        let refuse_run = || match !continues && holds_run(dir) {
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
        let events = EventFile::create(dir, history).map_err(Error::unwritable(dir))?;
        // The process may change its directory while the run goes on.
        let dir = std::path::absolute(dir).map_err(Error::unwritable(dir))?;
        Ok(Self {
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

    /// Writes the end of a `history` whose last row is still open, or has had more added to it. The next
    /// row takes its place. TensorBoard cannot take a row back, and so gets it only `with_events`.
    pub(super) fn show(&mut self, mut history: Vec<Row>, with_events: bool) -> Result<()> {
        if history.len() == self.rows {
            self.metrics.take_back(self.last_len);
            self.rows -= 1;
        }
        let rows = history.split_off(self.rows);
        let lines = rows.iter().map(line).collect::<io::Result<Vec<_>>>();
        let written = lines.and_then(|lines| self.metrics.add_for_now(&lines.concat()));
        let mut events = rows.into_iter().filter(|_| with_events);
        written
            .and_then(|()| events.try_for_each(|row| self.events.add(row)))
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
    let file = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK)));
    let file = file.map_err(|error| {
        invalid!("cannot keep a run in {}: {error}; choose another directory", dir.display())
    })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(invalid!(
            "{} is in use by another process or agent; let it finish or close it, or choose another directory",
            dir.display()
        )),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(Lock(file, std::process::id())),
    }
}
