//! Files that are replaced whole: written as a draft, which then takes the file's name.
//!
//! Each writer has a draft of its own, and locks it. So of two that write to one path the later wins, and
//! a draft that nobody has locked was left by a process that was killed.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const PREFIX: &str = "kestrel-";
const SUFFIX: &str = ".partial";

/// Writes a file so that `path` is always either the old or the new. A link there is replaced, not followed.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
    let attempt = || {
        fs::create_dir_all(folder)?;
        remove_stale_drafts(folder, |_| false);
        let (draft, file) = new_draft(folder)?;
        let mut buffered = BufWriter::new(&file);
        write(&mut buffered)
            .and_then(|()| buffered.flush())
            .and_then(|()| file.sync_all())
            .and_then(|()| fs::rename(&draft, path))
            // The first error is the one to report.
            .inspect_err(|_| _ = fs::remove_file(&draft))?;
        // The new name survives a loss of power once its directory is synced, where a system can do that.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    };
    attempt().map_err(Error::unwritable(path))
}

fn new_draft(folder: &Path) -> io::Result<(PathBuf, File)> {
    loop {
        // A forked process has its parent's random keys.
        let number = RandomState::new().hash_one(std::process::id());
        let draft = folder.join(format!("{PREFIX}{number:016x}{SUFFIX}"));
        let file = File::create_new(&draft)?;
        // Before it was locked, another writer may have taken it for a stale one.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && draft.exists() {
            return Ok((draft, file));
        }
    }
}

/// Removes the drafts in `folder` that nobody is writing: those of [`write_whole`], and `NAME.partial` for
/// each name that `is_ours`.
pub(crate) fn remove_stale_drafts(folder: &Path, is_ours: impl Fn(&str) -> bool) {
    let is_number = |text: &str| text.len() == 16 && u64::from_str_radix(text, 16).is_ok();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let Some(stem) = name.to_str().and_then(|name| name.strip_suffix(SUFFIX)) else { continue };
        if (stem.strip_prefix(PREFIX).is_some_and(is_number) || is_ours(stem))
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(draft) = File::open(entry.path())
            && draft.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_writers_the_later_wins_and_only_a_killed_ones_draft_is_removed() {
        let dir = tempfile::tempdir().unwrap();
        let (path, stale) = (dir.path().join("file"), new_draft(dir.path()).unwrap().0);
        fs::write(dir.path().join("kestrel-notes.partial"), "mine").unwrap();
        write_whole(&path, |file| {
            file.write_all(b"the first ").and_then(|()| file.flush())?;
            write_whole(&path, |file| file.write_all(b"the second writer's text")).unwrap();
            file.write_all(b"writer's")
        })
        .unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "the first writer's");
        assert!(!stale.exists() && fs::read_dir(&dir).unwrap().count() == 2);
    }
}
