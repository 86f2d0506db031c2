//! A process for each run, as many at a time as there are cores to use.
//!
//! Processes, because Python environments share one interpreter lock within each, and so that a run
//! that crashes takes no other with it. Each is `kestrel resume`, which stops when its input closes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use kestrel_rl::Result;

use super::display::Display;
use crate::{Host, interrupt, say};

/// Start the lines of a run's standard output that are for its parent. An environment may print there too.
const PROGRESS: &str = "\u{1e}progress ";
const RESULT: &str = "\u{1e}result ";

/// What a run has to tell its parent.
pub(crate) mod tell_parent {
    use super::*;

    pub(crate) fn progress(fraction: f64, text: &str) {
        let _ = say(format_args!("{PROGRESS}{fraction} {text}"));
    }

    pub(crate) fn result(line: impl std::fmt::Display) -> Result<()> {
        say(format_args!("{RESULT}{line}"))
    }
}

enum Message {
    Line(String),
    /// One of the two pipes has ended.
    Closed,
}

struct Job {
    child: Child,
    open_pipes: u8,
    /// How often it has been found dead while a process of its own still held a pipe.
    lingered: u32,
}

/// Resumes each of `dirs` with `flags`, and prints their results in that order. Returns the exit status.
pub(super) fn run(
    folder: &Path,
    dirs: &[PathBuf],
    flags: &[OsString],
    cores: usize,
    host: &dyn Host,
) -> Result<u8> {
    let (at_once, (sender, messages)) = (cores.min(dirs.len()), channel());
    let start = |index: usize| -> std::io::Result<Job> {
        let mut command = host.command();
        command.args(["resume", "--as-child", "--threads", &(cores / at_once).to_string()]);
        command.args(flags).arg("--").arg(&dirs[index]);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn()?;
        forward(child.stdout.take().expect("it is piped"), index, sender.clone());
        forward(child.stderr.take().expect("it is piped"), index, sender.clone());
        Ok(Job { child, open_pipes: 2, lingered: 0 })
    };

    interrupt::listen();
    let names =
        dirs.iter().map(|dir| dir.strip_prefix(folder).unwrap_or(dir).display().to_string());
    let mut display = Display::new(names.collect());
    let (mut waiting, mut jobs) = (0..dirs.len(), BTreeMap::<usize, Job>::new());
    let (mut results, mut statuses) = (BTreeMap::<usize, String>::new(), Vec::new());
    loop {
        let is_interrupted = interrupt::check().is_err();
        if is_interrupted {
            jobs.values_mut().for_each(|job| drop(job.child.stdin.take()));
        }
        for index in waiting.by_ref().take(if is_interrupted { 0 } else { at_once - jobs.len() }) {
            match start(index) {
                Ok(job) => _ = jobs.insert(index, job),
                Err(error) => {
                    display.end(index, Some(format!("cannot start: {error}")));
                    statuses.push(1);
                }
            }
        }
        if jobs.is_empty() && (is_interrupted || waiting.is_empty()) {
            break;
        }

        let first = messages.recv_timeout(Duration::from_millis(10));
        for (index, message) in first.into_iter().chain(messages.try_iter().take(1000)) {
            let Message::Line(line) = message else {
                jobs.entry(index).and_modify(|job| job.open_pipes -= 1);
                continue;
            };
            let (printed, told) = line.split_at(line.find('\u{1e}').unwrap_or(line.len()));
            if !printed.is_empty() {
                display.note(index, printed);
            }
            let progress = told.strip_prefix(PROGRESS).and_then(|rest| rest.split_once(' '));
            if let Some((fraction, text)) = progress.filter(|_| jobs.contains_key(&index)) {
                display.advance(index, fraction.parse().unwrap_or(0.0), text);
            } else if let Some(result) = told.strip_prefix(RESULT) {
                results.insert(index, result.into());
            }
        }
        jobs.retain(|&index, job| {
            let Some(exit) = job.exit() else { return true };
            // A run that had yet to listen for Ctrl-C dies of it, and has lost nothing.
            let is_paused = exit.code().map_or(interrupt::check().is_err(), |code| code == 130);
            match is_paused {
                true => display.pause(index),
                false => display.end(index, (!exit.success()).then(|| exit.to_string())),
            }
            statuses.push(match exit.code() {
                _ if is_paused => interrupt::STATUS,
                Some(code @ (0 | 2)) => code as u8,
                _ => 1,
            });
            false
        });
        let first_running = jobs.keys().next().copied().unwrap_or(waiting.start);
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

impl Job {
    /// How it ended, once all that it wrote has been read.
    fn exit(&mut self) -> Option<std::process::ExitStatus> {
        const PATIENCE: u32 = 200;
        let exit = self.child.try_wait().ok()??;
        self.lingered += 1;
        (self.open_pipes == 0 || self.lingered > PATIENCE).then_some(exit)
    }
}

fn forward(pipe: impl Read + Send + 'static, index: usize, sender: Sender<(usize, Message)>) {
    std::thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(std::io::Result::ok) {
            let line = String::from_utf8_lossy(&line).trim_end().to_owned();
            let _ = sender.send((index, Message::Line(line)));
        }
        let _ = sender.send((index, Message::Closed));
    });
}
