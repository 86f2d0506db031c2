//! Starts runs as there is room for them, wherever they run, and shows what they report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kestrel_rl::Result;

use super::display::Display;
use crate::host::{RunEvent, Runners};
use crate::interrupt;
use crate::output::say;
use crate::tell_parent::{PROGRESS, RESULT};

/// Resumes each of `dirs` with `flags`, and prints their results in that order. Returns the exit status.
pub(super) fn run(
    folder: &Path,
    dirs: &[PathBuf],
    flags: &[String],
    runners: &mut dyn Runners,
) -> Result<u8> {
    interrupt::listen();
    let names = dirs.iter().map(|dir| {
        let within = dir.strip_prefix(folder).ok().filter(|_| dir != folder);
        within.unwrap_or(dir).display().to_string()
    });
    let mut display = Display::new(names.collect());
    let (mut waiting, mut running) = (0..dirs.len(), BTreeSet::new());
    let (mut results, mut statuses) = (BTreeMap::<usize, String>::new(), Vec::new());
    loop {
        let is_interrupted = interrupt::check().is_err();
        if is_interrupted {
            runners.stop()?;
        }
        let capacity = if is_interrupted { 0 } else { runners.capacity() - running.len() };
        for run in waiting.by_ref().take(capacity) {
            match runners.start(run, &dirs[run], flags) {
                Ok(()) => _ = running.insert(run),
                Err(error) => {
                    display.end(run, Some(format!("cannot start: {error}")));
                    statuses.push(1);
                }
            }
        }
        if running.is_empty() && (is_interrupted || waiting.is_empty()) {
            break;
        }

        for (run, event) in runners.poll(Duration::from_millis(10))? {
            match event {
                RunEvent::Line(line) => {
                    let result = read(line.trim_end(), run, running.contains(&run), &mut display);
                    results.extend(result.map(|result| (run, result.into())));
                }
                RunEvent::End(code, how) => {
                    running.remove(&run);
                    statuses.push(end(code, how, run, &mut display));
                }
            }
        }
        let first_running = running.first().copied().unwrap_or(waiting.start);
        while let Some(result) = results.first_entry().filter(|own| *own.key() < first_running) {
            display.aside(|| say(result.remove()))?;
        }
        display.refresh();
    }
    display.finish();
    let is_cut = !waiting.is_empty() || statuses.contains(&interrupt::STATUS);
    Ok(match statuses.iter().all(|status| *status == statuses[0]) {
        _ if is_cut => interrupt::STATUS,
        true => statuses[0],
        false => 1,
    })
}

/// Shows a run's line, or returns the result that it holds.
fn read<'a>(line: &'a str, run: usize, is_running: bool, display: &mut Display) -> Option<&'a str> {
    let (printed, told) = line.split_at(line.find('\u{1e}').unwrap_or(line.len()));
    if !printed.is_empty() {
        display.note(run, printed);
    }
    let progress = told.strip_prefix(PROGRESS).and_then(|rest| rest.split_once(' '));
    if let Some((fraction, text)) = progress.filter(|_| is_running) {
        display.advance(run, fraction.parse().unwrap_or(0.0), text);
    }
    told.strip_prefix(RESULT)
}

/// Shows a run's end, and returns the status that it counts as.
fn end(code: Option<i32>, how: String, run: usize, display: &mut Display) -> u8 {
    // A run that had yet to listen for Ctrl-C dies of it, and has lost nothing.
    if code.map_or(interrupt::check().is_err(), |code| code == i32::from(interrupt::STATUS)) {
        display.pause(run);
        return interrupt::STATUS;
    }
    display.end(run, (code != Some(0)).then_some(how));
    match code {
        Some(code @ (0 | 2)) => code as u8,
        _ => 1,
    }
}
