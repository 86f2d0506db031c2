//! How many runs fit in memory side by side.

use kestrel_rl::{Agent, Error, Result};

use crate::output::note;

pub(crate) fn gib(bytes: f64) -> String {
    format!("{:.1} GiB", bytes / f64::from(1 << 30))
}

/// How many of the `jobs`, which need so many bytes each, go at a time on these `cores`. Cores that the
/// user `has_chosen` are refused if memory would leave some idle.
pub(crate) fn at_once(
    jobs: &str,
    mut needs: Vec<f64>,
    cores: usize,
    has_chosen: bool,
) -> Result<usize> {
    needs.sort_by(|a, b| b.total_cmp(a));
    needs.truncate(cores);
    let (limit, mut total) = (Agent::memory_limit(), 0.0);
    let fitting = needs.iter().filter(|&need| {
        total += need;
        total <= limit
    });
    // Whether one fits alone is its own check.
    let (most, count) = (fitting.count().max(1), needs.len());
    if most < count {
        let [total, limit] = [total, limit].map(gib);
        let cause = format!(
            "{count} {jobs} side by side need about {total} of memory, and {limit} are available"
        );
        if has_chosen {
            return Err(Error::Invalid(format!("{cause}; lower --threads to {most}")));
        }
        note(format_args!("note: {cause}, so they go {most} at a time"));
    }
    Ok(most)
}
