//! What the commands print, and how.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

pub(crate) use kestrel_report::number as format_number;
use kestrel_rl::{Error, Evaluation, Result};
use serde_json::Value;

/// Such as `, cost_mean 1.20, discounted_cost 0.5100`, or nothing if there was no success or cost to tell of.
pub(crate) fn extras(evaluation: &Evaluation) -> String {
    evaluation
        .optional_metrics()
        .map(|(name, value)| format!(", {name} {}", format_number(value)))
        .collect()
}

/// A path as a shell takes it.
pub(crate) fn quoted(path: &Path) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-=,".contains(c);
    let text = path.display().to_string();
    if text.chars().all(is_plain) { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// An object, with the evaluation's figures about success, cost and about each agent, if it has any.
pub(crate) fn scored(evaluation: &Evaluation, mut object: Value) -> Value {
    evaluation.optional_metrics().for_each(|(name, value)| object[name] = value.into());
    evaluation
        .agent_means()
        .for_each(|(name, mean)| object["agent_return_means"][name] = mean.into());
    object
}

/// Prints a line of results. A reader that has gone, such as `head`, is no error.
pub(crate) fn say(line: impl Display) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        Err(source) if source.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::unwritable(Path::new("the standard output"))(source))
        }
        _ => Ok(()),
    }
}

/// Prints a line for the person watching, in one piece. A run continues if nobody is.
pub(crate) fn note(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub(crate) fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}
