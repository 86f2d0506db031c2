//! The scores as text and as JSON, and the points as CSV.

use std::io;

use serde_json::{Map, Value, json};

use crate::Report;
use crate::section::{Group, Section};
use crate::text::number;

/// A spreadsheet would run text that starts like a formula.
fn inert(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{text}")
}

impl Report {
    /// Writes a line for each point of each metric of each run.
    pub fn write_csv(&self, to: &mut dyn io::Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(to);
        csv.write_record([
            "env", "group", "run", "seed", "metric", "step", "seconds", "value", "rows",
        ])?;
        for (section, group) in self.groups() {
            for run in &group.runs {
                for (metric, series) in &run.metrics.series {
                    let seed = run.attribute("seed").unwrap_or_default();
                    let names = [&section.env, &group.label, &run.name, seed, metric].map(inert);
                    for point in &series.points {
                        let step = point.step.round() as u64;
                        csv.serialize((&names, step, point.seconds, point.value, point.rows))?;
                    }
                }
            }
        }
        csv.flush()
    }

    fn groups(&self) -> impl Iterator<Item = (&Section, &Group)> {
        self.sections
            .iter()
            .flat_map(|section| section.groups.iter().map(move |group| (section, group)))
    }

    /// An object for each group.
    pub fn summary(&self) -> Vec<Value> {
        let describe = |(section, group): (&Section, &Group)| {
            let others = section.groups.iter().filter(|other| other.number != group.number);
            let chances = others.map(|other| {
                let chance = group.probability_of_improvement(other);
                (
                    other.label.clone(),
                    json!({"probability": chance.value, "interval": chance.interval}),
                )
            });
            json!({
                "env": section.env,
                "group": group.label,
                "metric": section.metric,
                "runs": group.runs.iter().map(|run| &run.name).collect::<Vec<_>>(),
                "scores": group.scores,
                "unfinished": group.unfinished(),
                "iqm": group.iqm.value,
                "iqm_interval": group.iqm.interval,
                "over_the_run": group.over_the_run(&section.metric).value,
                "improves_on": chances.collect::<Map<_, _>>(),
            })
        };
        self.groups().map(describe).collect()
    }

    /// The final scores, for a terminal.
    pub fn table(&self) -> String {
        let table = |section: &Section| {
            let heading = format!("{}, {}", section.env, section.measure());
            let heading =
                [&heading, "runs", "IQM", "95% interval", "worst", "best"].map(String::from);
            let row = |group: &Group| {
                let interval = group.iqm.interval.map(|ends| ends.map(number).join(" to "));
                let [worst, _, best] = group.spread().map(number);
                let (label, runs) = (group.label.clone(), group.runs.len().to_string());
                [
                    label,
                    runs,
                    number(group.iqm.value),
                    interval.unwrap_or("none".into()),
                    worst,
                    best,
                ]
            };
            aligned(
                &[heading].into_iter().chain(section.groups.iter().map(row)).collect::<Vec<_>>(),
            )
        };
        self.sections.iter().map(table).collect::<Vec<_>>().join("\n\n")
    }
}

fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    let widest =
        |col: usize| rows.iter().map(|row| row[col].chars().count()).max().unwrap_or(0).min(200);
    let widths: [_; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:<1$}", row[0], widths[0]) + &cells.collect::<String>()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
