//! A run's progress in words: one line that is redrawn, or now and then a plain one for a log.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use kestrel_rl::host::Progress;

use crate::output::{format_number, note};
use crate::tell_parent;

/// Turns steps into a rate and a time left.
pub struct Meter {
    first: u64,
    target: u64,
    started: Instant,
}

impl Meter {
    /// For a run from step `first` to step `target`, which starts now.
    pub fn new(first: u64, target: u64) -> Self {
        Self { first, target, started: Instant::now() }
    }

    /// The share of the steps that is done.
    pub fn fraction(&self, progress: Progress) -> f64 {
        ((progress.steps - self.first) as f64 / (self.target - self.first).max(1) as f64).min(1.0)
    }

    /// Such as `41,000/100,000 steps, 9,800 steps/s, 0:06 left, training return 187`.
    pub fn describe(&self, progress: Progress) -> String {
        let rate = (progress.steps - self.first) as f64 / self.started.elapsed().as_secs_f64();
        let [steps, target, speed] = [progress.steps, self.target, rate as u64].map(HumanCount);
        let unit = unit(progress);
        let mut text = format!("{steps}/{target} {unit}");
        text.extend((rate > 0.0).then(|| format!(", {speed} {unit}/s")));
        let left = self.target.saturating_sub(progress.steps) as f64 / rate;
        text.extend(
            Duration::try_from_secs_f64(left).map(|left| format!(", {} left", clock(left))),
        );
        text.extend(
            progress.recent_return.map(|mean| format!(", training return {}", format_number(mean))),
        );
        text.extend(progress.elo.map(|elo| format!(", Elo {}", elo.round() as i64)));
        let success_rate = progress.recent_success_rate;
        text.extend(success_rate.map(|rate| format!(", success {:.0}%", 100.0 * rate)));
        text.extend(
            progress.holdout_loss.map(|loss| format!(", held-out loss {}", format_number(loss))),
        );
        text.extend(progress.recent_cost.map(|mean| format!(", cost {}", format_number(mean))));
        text.extend(
            progress.multiplier.map(|value| format!(", multiplier {}", format_number(value))),
        );
        text
    }
}

/// What the steps of a run are.
pub(crate) fn unit(progress: Progress) -> &'static str {
    if progress.is_offline { "updates" } else { "steps" }
}

/// Such as `0:06` or `1:02:03`.
pub(crate) fn clock(time: Duration) -> String {
    let seconds = time.as_secs_f64().ceil() as u64;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

/// A bar of 1000 parts, if somebody watches.
pub(crate) fn bar() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("[{bar:14}] {wide_msg}").expect("a fixed template");
    let bar = || ProgressBar::new(1000).with_style(style.progress_chars("=> "));
    std::io::stderr().is_terminal().then(bar).filter(|bar| !bar.is_hidden())
}

/// When a log gets a line: after 2 seconds, then ever more rarely, down to one a minute.
#[derive(Default)]
pub(crate) struct LogSchedule(Duration);

impl LogSchedule {
    pub(crate) fn is_due(&mut self, elapsed: Duration) -> bool {
        let is_due = elapsed >= self.0.max(Duration::from_secs(2));
        if is_due {
            self.0 = elapsed + elapsed.min(Duration::from_secs(60));
        }
        is_due
    }
}

pub(crate) struct Display {
    meter: Meter,
    is_child: bool,
    bar: Option<ProgressBar>,
    lines: LogSchedule,
    /// The steps in the latest plain line.
    written: Option<u64>,
}

impl Display {
    pub(crate) fn new(meter: Meter, is_child: bool) -> Self {
        Self { meter, is_child, bar: bar(), lines: LogSchedule::default(), written: None }
    }

    pub(crate) fn show(&mut self, progress: Progress) {
        let (fraction, text) = (self.meter.fraction(progress), || self.meter.describe(progress));
        if self.is_child {
            tell_parent::progress(fraction, &text());
        } else if let Some(bar) = &self.bar {
            bar.set_position((1000.0 * fraction) as u64);
            bar.set_message(text());
        } else if self.lines.is_due(self.meter.started.elapsed()) {
            self.written = Some(progress.steps);
            note(text());
        }
    }

    pub(crate) fn finish(self, progress: Progress) {
        self.bar.inspect(ProgressBar::finish_and_clear);
        if !self.is_child && self.written != Some(progress.steps) {
            note(self.meter.describe(progress));
        }
    }
}
