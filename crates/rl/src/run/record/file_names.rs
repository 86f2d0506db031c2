//! The files of a run directory.

use std::path::Path;

use crate::policy::{CHECKPOINT, LATEST};

pub(crate) const BEST: &str = "best.safetensors";
/// The checkpoint before the latest.
pub(crate) const PREVIOUS: &str = "previous-checkpoint.safetensors";
/// With a number after it, the latest checkpoint of a run that then went on from an earlier one.
pub(crate) const ABANDONED: &str = "abandoned-checkpoint-";
pub(crate) const CONFIG: &str = "config.toml";
pub(crate) const METRICS: &str = "metrics.jsonl";
/// What the command keeps of a run that has yet to start.
pub(crate) const PLAN: &str = "plan.json";
pub(crate) const LOCK: &str = ".lock";

/// Whether `dir` holds a file that a run would write.
pub fn holds_run(dir: &Path) -> bool {
    // A run that was killed before its first checkpoint has left only empty metrics.
    let has_metrics = dir.join(METRICS).metadata().is_ok_and(|file| file.len() > 0);
    has_metrics
        || [CONFIG, CHECKPOINT, PREVIOUS, LATEST, BEST].iter().any(|file| dir.join(file).exists())
}

/// Whether `path` has the name of a run's checkpoint, other than its latest.
pub fn is_other_checkpoint(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == PREVIOUS || name.starts_with(ABANDONED)
}
