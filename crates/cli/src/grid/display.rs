//! The progress of several runs: a bar for all and one for each that is running, or for a log now and
//! then a plain line.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar};

use crate::output::note;
use crate::progress::{LogSchedule, bar, clock};

pub(super) struct Display {
    names: Vec<String>,
    bars: MultiProgress,
    total: Option<ProgressBar>,
    /// Each one's share of its steps, and its bar.
    running: BTreeMap<usize, (f64, Option<ProgressBar>)>,
    done: usize,
    failed: Vec<usize>,
    started: Instant,
    lines: LogSchedule,
}

impl Display {
    pub(super) fn new(names: Vec<String>) -> Self {
        let bars = MultiProgress::new();
        let total = bar().map(|total| bars.add(total));
        let (running, done, failed, lines) = Default::default();
        Self { names, bars, total, running, done, failed, started: Instant::now(), lines }
    }

    /// Prints without mixing with the bars.
    pub(super) fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bars.suspend(print)
    }

    pub(super) fn note(&self, run: usize, text: &str) {
        self.aside(|| note(format_args!("{}: {text}", self.names[run])));
    }

    pub(super) fn advance(&mut self, run: usize, fraction: f64, text: &str) {
        let new = || (0.0, bar().map(|own| self.bars.add(own)));
        let (share, bar) = self.running.entry(run).or_insert_with(new);
        *share = fraction;
        if let Some(bar) = bar {
            bar.set_position((1000.0 * fraction) as u64);
            bar.set_message(format!("{}: {text}", self.names[run]));
        }
    }

    pub(super) fn pause(&mut self, run: usize) {
        if let Some((_, Some(bar))) = self.running.remove(&run) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
    }

    pub(super) fn end(&mut self, run: usize, failure: Option<String>) {
        self.pause(run);
        let Some(cause) = failure else { return self.done += 1 };
        self.note(run, &format!("failed ({cause})"));
        self.failed.push(run);
    }

    fn fraction(&self) -> f64 {
        let running: f64 = self.running.values().map(|(share, _)| share).sum();
        ((self.done + self.failed.len()) as f64 + running) / self.names.len() as f64
    }

    fn counts(&self) -> String {
        let failed = Some(self.failed.len()).filter(|&count| count > 0);
        let failed = failed.map(|count| format!(", {count} failed")).unwrap_or_default();
        format!("{} of {} runs done{failed}", self.done, self.names.len())
    }

    pub(super) fn refresh(&mut self) {
        let (fraction, elapsed) = (self.fraction(), self.started.elapsed());
        if self.total.is_none() && !self.lines.is_due(elapsed) {
            return;
        }
        let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 / fraction - 1.0));
        let left = left.map(|left| format!(", {} left", clock(left))).unwrap_or_default();
        let text = format!("{}, {:.0}% of the steps{left}", self.counts(), 100.0 * fraction);
        let Some(total) = &self.total else { return note(text) };
        total.set_position((1000.0 * fraction) as u64);
        total.set_message(text);
    }

    pub(super) fn finish(mut self) {
        self.total.as_ref().inspect(|total| total.finish_and_clear());
        note(format_args!("{} in {}", self.counts(), clock(self.started.elapsed())));
        self.failed.sort_unstable();
        self.failed.iter().for_each(|&run| note(format_args!("failed: {}", self.names[run])));
    }
}
