//! A run directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Row;
use super::best::BEST;
use super::tensorboard::EventFile;
use crate::policy::LATEST;
use crate::tensor_file::write_whole;
use crate::{Error, Result, error::invalid};

pub(super) const CHECKPOINT: &str = "checkpoint.safetensors";
pub(super) const CONFIG: &str = "config.toml";
pub(super) const METRICS: &str = "metrics.jsonl";
const LOCK: &str = ".lock";
/// The most work that a crash can cost, unless a checkpoint takes over a twentieth of this.
pub(super) const AT_RISK: Duration = Duration::from_secs(60);

/// Whether `dir` holds a file that a run would write.
pub fn holds_run(dir: &Path) -> bool {
    [CONFIG, METRICS, CHECKPOINT, LATEST, BEST].iter().any(|file| dir.join(file).exists())
}

pub(super) struct Recorder {
    pub(super) dir: PathBuf,
    /// The rows of the history that are in the files.
    pub(super) rows: usize,
    /// When a checkpoint is due, however few steps have passed.
    pub(super) save_by: Instant,
    metrics: File,
    events: EventFile,
    _lock: File,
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
        refuse_run()?;
        let lock = lock(dir)?;
        refuse_run()?;

        // A run that was killed has logged more than its checkpoint knows.
        let path = dir.join(METRICS);
        write_whole(&path, |file| history.iter().try_for_each(|row| file.write_all(&line(row)?)))?;
        let metrics = File::options().append(true).open(&path).map_err(Error::unwritable(&path))?;
        let rows = history.len();
        let first_step = history.last().filter(|_| continues).map_or(0, |row| row.step + 1);
        let mut events = EventFile::create(dir, first_step).map_err(Error::unwritable(dir))?;
        if !continues {
            history
                .into_iter()
                .try_for_each(|row| events.add(row))
                .map_err(Error::unwritable(dir))?;
        }
        // The process may change its directory while the run goes on.
        let dir = std::path::absolute(dir).map_err(Error::unwritable(dir))?;
        Ok(Self { dir, rows, save_by: Instant::now() + AT_RISK, metrics, events, _lock: lock })
    }

    pub(super) fn add(&mut self, row: Row) -> Result<()> {
        self.rows += 1;
        let written = line(&row).and_then(|line| self.metrics.write_all(&line));
        written.and_then(|()| self.events.add(row)).map_err(Error::unwritable(&self.dir))
    }
}

fn line(row: &Row) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(row)?;
    line.push(b'\n');
    Ok(line)
}

fn lock(dir: &Path) -> Result<File> {
    let file = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK)));
    let file = file.map_err(|error| {
        invalid!("cannot keep a run in {}: {error}; choose another directory", dir.display())
    })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(invalid!(
            "{} is in use by another agent; let it finish or close it, or choose another directory",
            dir.display()
        )),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}
