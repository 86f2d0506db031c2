//! A run's progress in words: one line that is redrawn, or now and then a plain one for a log.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use kestrel_rl::Evaluation;
use kestrel_rl::host::Progress;

use crate::note;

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

    /// Such as `41,000/100,000 steps, 9,800 steps/s, 0:06 left, return 187`.
    pub fn describe(&self, progress: Progress) -> String {
        let rate = (progress.steps - self.first) as f64 / self.started.elapsed().as_secs_f64();
        let [steps, target, speed] = [progress.steps, self.target, rate as u64].map(HumanCount);
        let mut text = format!("{steps}/{target} steps, {speed} steps/s");
        if rate > 0.0 {
            let left = (self.target.saturating_sub(progress.steps) as f64 / rate).ceil() as u64;
            text += &match (left / 3600, left / 60 % 60, left % 60) {
                (0, minutes, seconds) => format!(", {minutes}:{seconds:02} left"),
                (hours, minutes, seconds) => format!(", {hours}:{minutes:02}:{seconds:02} left"),
            };
        }
        text.extend(progress.recent_return.map(|mean| format!(", return {}", figure(mean))));
        text.extend(progress.recent_cost.map(|mean| format!(", cost {}", figure(mean))));
        text.extend(progress.multiplier.map(|price| format!(", multiplier {}", figure(price))));
        text
    }
}

/// A score with about four digits.
pub(crate) fn figure(x: f64) -> String {
    match x.abs() {
        0.0 | 100.0.. => format!("{x:.1}"),
        1.0.. => format!("{x:.2}"),
        0.001.. => format!("{x:.4}"),
        _ => format!("{x:.2e}"),
    }
}

/// Such as `, cost_mean 1.20, discounted_cost 0.5100`, or nothing if there was no cost.
pub(crate) fn costs(evaluation: &Evaluation) -> String {
    evaluation.cost_metrics().map(|(name, value)| format!(", {name} {}", figure(value))).collect()
}

pub(crate) struct Display {
    meter: Meter,
    label: String,
    bar: Option<ProgressBar>,
    next_line: Duration,
    /// The steps in the latest plain line.
    written: Option<u64>,
}

impl Display {
    /// Lines with a `label` share the screen with other runs, and so are plain.
    pub(crate) fn new(meter: Meter, label: &str) -> Self {
        let style =
            ProgressStyle::with_template("[{bar:14}] {wide_msg}").expect("a fixed template");
        let bar = (label.is_empty() && std::io::stderr().is_terminal())
            .then(|| ProgressBar::new(1000).with_style(style.progress_chars("=> ")))
            .filter(|bar| !bar.is_hidden());
        Self {
            meter,
            label: label.to_owned(),
            bar,
            next_line: Duration::from_secs(2),
            written: None,
        }
    }

    pub(crate) fn show(&mut self, progress: Progress) {
        let elapsed = self.meter.started.elapsed();
        if let Some(bar) = &self.bar {
            bar.set_position((1000.0 * self.meter.fraction(progress)) as u64);
            bar.set_message(self.meter.describe(progress));
        } else if elapsed >= self.next_line {
            self.next_line = elapsed + elapsed.min(Duration::from_secs(60));
            self.written = Some(progress.steps);
            note(format_args!("{}{}", self.label, self.meter.describe(progress)));
        }
    }

    pub(crate) fn finish(mut self, progress: Progress) {
        if self.written != Some(progress.steps) {
            self.next_line = Duration::ZERO;
            self.show(progress);
        }
        if let Some(bar) = self.bar {
            bar.finish_and_clear();
            note(self.meter.describe(progress));
        }
    }
}
