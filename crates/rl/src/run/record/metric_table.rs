//! Every row of metrics so far, packed so that a long run's take little memory.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::algo::Log;
use crate::state::{State, Visitor};

/// The metric that every row has once there has been an offline update.
pub(super) const UPDATES: &str = "train/updates";

/// The mean of each metric since the row before.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The environment steps so far.
    pub step: u64,
    /// The training time so far.
    pub seconds: f64,
    /// Names, such as `episode/return`, and values.
    pub metrics: Vec<(String, f64)>,
}

impl Row {
    pub(super) fn new(step: u64, seconds: f64, metrics: Vec<(String, f64)>) -> Self {
        Self { step, seconds: rounded(seconds), metrics }
    }
}

fn rounded(seconds: f64) -> f64 {
    (seconds * 1e3).round() / 1e3
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("step", &self.step)?;
        map.serialize_entry("seconds", &self.seconds)?;
        self.metrics.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

#[derive(Default)]
pub(super) struct MetricTable {
    // One entry for each row. A row's metrics run from the end of the row before to its own.
    steps: Vec<f64>,
    seconds: Vec<f64>,
    ends: Vec<u32>,
    // One entry for each metric: its place in the log, and its value.
    places: Vec<u32>,
    values: Vec<f64>,
}

impl MetricTable {
    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    /// Moves what is in `log` to a new row.
    pub(super) fn add_row(&mut self, step: u64, seconds: f64, log: &mut Log) {
        let before = self.values.len();
        for (place, value) in log.take() {
            self.places.push(place);
            self.values.push(value);
        }
        if self.values.len() > before {
            self.steps.push(step as f64);
            self.seconds.push(rounded(seconds));
            self.ends.push(self.values.len() as u32);
        }
    }

    /// The rows from the `first` on.
    pub(super) fn rows(&self, first: usize, log: &Log) -> impl Iterator<Item = Row> {
        (first..self.len()).map(|row| {
            let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
            let metric = |i: u32| {
                Some((log.name(*self.places.get(i as usize)?)?.to_owned(), self.values[i as usize]))
            };
            let metrics = (start..self.ends[row]).map_while(metric).collect();
            Row { step: self.steps[row] as u64, seconds: self.seconds[row], metrics }
        })
    }

    /// Whether the columns agree, as they do unless a file was made by other means.
    pub(super) fn is_valid(&self) -> bool {
        [self.seconds.len(), self.ends.len(), self.places.len()]
            == [self.len(), self.len(), self.values.len()]
            && self.ends.is_sorted()
            && self.steps.iter().all(|step| (0.0..9e15).contains(step))
    }
}

impl State for MetricTable {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("steps", &mut self.steps);
        visitor.column("seconds", &mut self.seconds);
        visitor.column("values", &mut self.values);
        visitor.column("ends", &mut self.ends);
        visitor.column("places", &mut self.places);
    }
}
