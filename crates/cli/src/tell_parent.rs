//! What a run of a grid reports to the process that started it, in lines of its standard output.

use kestrel_rl::Result;

use crate::output::say;

/// Start the lines that are for the parent. An environment may print there too.
pub(crate) const PROGRESS: &str = "\u{1e}progress ";
pub(crate) const RESULT: &str = "\u{1e}result ";

pub(crate) fn progress(fraction: f64, text: &str) {
    let _ = say(format_args!("{PROGRESS}{fraction} {text}"));
}

pub(crate) fn result(line: impl std::fmt::Display) -> Result<()> {
    say(format_args!("{RESULT}{line}"))
}
