//! The runs that a folder holds.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::metrics;
use crate::text::clean;

/// The file of a run that has yet to start.
pub const PLAN: &str = "plan.json";
pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";
pub(crate) const POLICIES: [&str; 3] = ["policy.safetensors", "best.safetensors", CHECKPOINT];

/// What a walk through a folder has met.
#[derive(Default)]
pub struct Found {
    /// The directories of runs, whole or not, with `seed-2` before `seed-10`.
    pub runs: Vec<PathBuf>,
    /// A note on each place that was not looked into.
    pub omissions: Vec<String>,
}

/// Whether `dir` holds any part of a run. A `config.toml` alone is none, since anybody may name a file so.
pub fn is_run(dir: &Path) -> bool {
    POLICIES.iter().chain(&[metrics::FILE, PLAN]).any(|file| dir.join(file).is_file())
}

/// The runs in and under `dir`. Whoever is to write to them does not follow links, which may lead anywhere.
pub fn find_runs(dir: &Path, follows_links: bool) -> Found {
    let all = WalkDir::new(dir).follow_links(follows_links).sort_by(|a, b| {
        natord::compare(&a.file_name().to_string_lossy(), &b.file_name().to_string_lossy())
    });
    let mut found = Found::default();
    let left_out =
        |path: &Path, cause: &str| clean(&format!("{} is left out: {cause}", path.display()));
    for entry in all {
        match entry {
            Ok(entry) if entry.depth() == 0 || entry.file_type().is_dir() => {
                found.runs.extend(Some(entry.into_path()).filter(|dir| is_run(dir)));
            }
            Ok(entry) if entry.path_is_symlink() && entry.path().is_dir() => {
                let cause = "it is a link; name it to follow it";
                found.omissions.push(left_out(entry.path(), cause));
            }
            Ok(_) => {}
            // What is no error of the system's is a loop of links, which hides nothing.
            Err(error) => found.omissions.extend(
                (error.path().zip(error.io_error()))
                    .map(|(path, cause)| left_out(path, &cause.to_string())),
            ),
        }
    }
    found
}
