//! One process at a time in a run directory.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use super::file_names::{BEST, CONFIG, LOCK, METRICS};
use super::tensorboard;
use crate::policy::{CHECKPOINT, LATEST};
use crate::whole_file::remove_stale_drafts;
use crate::{Result, error::invalid};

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
