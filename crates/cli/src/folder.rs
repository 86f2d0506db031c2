//! The directories of runs: what a new one is called, and what a command does about those under its own.

use std::path::{Path, PathBuf};

use kestrel_report::{Found, PLAN, find_runs, is_run};
use kestrel_rl::host::CHECKPOINT;
use kestrel_rl::{Error, Result};

use crate::output::{note, quoted};

/// The runs in and under `dir` that can continue. It names those that it leaves out.
pub(crate) fn runs_to_resume(dir: &Path) -> Vec<PathBuf> {
    if !dir.is_dir() {
        return Vec::new();
    }
    let Found { runs, mut omissions } = find_runs(dir, false);
    let can_go_on = |run: &PathBuf| [CHECKPOINT, PLAN].iter().any(|file| run.join(file).is_file());
    let (runs, others): (Vec<_>, Vec<_>) = runs.into_iter().partition(can_go_on);
    // If there is nothing else, the error says what `dir` lacks.
    let others = others.iter().filter(|run| *run != dir || !runs.is_empty());
    omissions
        .extend(others.map(|run| format!("{} is left out: it has no {CHECKPOINT}", quoted(run))));
    omissions.iter().for_each(|text| note(format_args!("warning: {text}")));
    runs
}

/// Such as `2 runs, such as DIR/seed-1`, if `dir` has any.
fn runs_under(dir: &Path) -> Option<String> {
    let runs: Vec<_> = find_runs(dir, false).runs.into_iter().filter(|run| run != dir).collect();
    let first = quoted(runs.first()?);
    Some(match runs.len() {
        1 => format!("the run {first}"),
        count => format!("{count} runs, such as {first}"),
    })
}

/// For a command that takes one policy: says which, if the directory of a run holds others too.
pub(crate) fn note_other_runs(path: &Path) {
    if let Some(others) = is_run(path).then(|| runs_under(path)).flatten() {
        note(format_args!(
            "note: this is the run in {} itself, which also holds {others}",
            quoted(path)
        ));
    }
}

/// Refuses to make a folder of runs a run too, whose name would then stand for both.
pub(crate) fn refuse_runs_under(dir: &Path) -> Result<()> {
    match (!is_run(dir)).then(|| runs_under(dir)).flatten() {
        Some(others) => Err(Error::Invalid(format!(
            "{} holds {others}; give a new directory as --out, such as one within it",
            quoted(dir)
        ))),
        None => Ok(()),
    }
}

/// Refuses a link on the way from `folder` to `run`, through which the run would be written elsewhere.
pub(crate) fn refuse_links(folder: &Path, run: &Path) -> Result<()> {
    match run.ancestors().take_while(|dir| *dir != folder).find(|dir| dir.is_symlink()) {
        Some(link) => Err(Error::Invalid(format!(
            "{} is a link, and no run is written through one; remove it, or choose another --out",
            quoted(link)
        ))),
        None => Ok(()),
    }
}

pub(crate) fn dir_name(algo: &str, env: &str) -> String {
    let is_odd = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
    format!("{algo}-{}", env.replace(is_odd, "_"))
}

/// Makes `runs/ALGO-ENV{suffix}`, with a number after it if that is taken.
pub(crate) fn new_dir(algo: &str, env: &str, suffix: &str) -> Result<PathBuf> {
    let name = dir_name(algo, env) + suffix;
    let mut dir = Path::new("runs").join(&name);
    let _ = std::fs::create_dir("runs");
    for number in 2_u64.. {
        match std::fs::create_dir(&dir) {
            Ok(()) => break,
            Err(_) if dir.symlink_metadata().is_ok() => {
                dir.set_file_name(format!("{name}-{number}"))
            }
            Err(error) => {
                let dir = dir.display();
                return Err(Error::Invalid(format!("cannot make {dir}: {error}; choose --out")));
            }
        }
    }
    Ok(dir)
}
