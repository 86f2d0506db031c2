//! Reads `metrics.jsonl` in one pass, and allocates nothing for a row.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};

use crate::series::{Point, Series};
use crate::text::clean;

pub(crate) const FILE: &str = "metrics.jsonl";

/// The names that place a row, and their places among all names.
const PLACING: [&str; 3] = ["step", "seconds", "train/updates"];
const STEP: usize = 0;
const SECONDS: usize = 1;
const UPDATES: usize = 2;

#[derive(Default)]
pub(crate) struct Metrics {
    /// In the order of their first rows.
    pub(crate) series: Vec<(String, Series)>,
    pub(crate) steps: f64,
    /// The updates of the rows that took no step. A point's `step` counts them too.
    pub(crate) offline_updates: f64,
    pub(crate) seconds: f64,
    /// The lines that are no rows. One that is still being written does not count.
    pub(crate) damaged: usize,
}

impl Metrics {
    pub(crate) fn get(&self, name: &str) -> Option<&Series> {
        self.series.iter().find(|(own, _)| own == name).map(|(_, series)| series)
    }

    pub(crate) fn read(path: &Path) -> io::Result<Self> {
        let (mut file, mut line) =
            (BufReader::with_capacity(1 << 16, File::open(path)?), Vec::new());
        let (mut reader, mut metrics) = (Reader::default(), Self::default());
        let mut all: Vec<Option<Series>> = Vec::new();
        PLACING.into_iter().for_each(|name| _ = reader.place(name));
        let mut updates = 0.0;
        while file.read_until(b'\n', &mut line)? > 0 {
            match reader.parse(&line) {
                Some([step, seconds]) => {
                    let before = updates;
                    updates = reader.value(UPDATES).unwrap_or(before);
                    if step == metrics.steps {
                        metrics.offline_updates += (updates - before).max(0.0);
                    }
                    (metrics.steps, metrics.seconds) = (step, seconds);
                    let step = step + metrics.offline_updates;
                    all.resize_with(reader.names.len(), || None);
                    for &(place, value) in reader.row.iter().filter(|(place, _)| *place > SECONDS) {
                        let point = Point { step, seconds, value, rows: 1 };
                        match &mut all[place] {
                            Some(series) => series.push(point),
                            none => *none = Some(Series::new(point)),
                        }
                    }
                }
                None => {
                    metrics.damaged +=
                        usize::from(line.ends_with(b"\n") && !line.trim_ascii().is_empty())
                }
            }
            line.clear();
        }
        let named =
            reader.names.iter().zip(all).filter_map(|(name, own)| Some((clean(name), own?)));
        Ok(Self { series: named.collect(), ..metrics })
    }
}

#[derive(Default)]
struct Reader {
    names: Vec<String>,
    places: HashMap<String, usize>,
    /// For each name the one that last followed it, which saves nearly every look-up.
    followers: Vec<usize>,
    latest: usize,
    row: Vec<(usize, f64)>,
}

impl Reader {
    /// Fills `row`, and returns its step and its seconds.
    fn parse(&mut self, line: &[u8]) -> Option<[f64; 2]> {
        self.row.clear();
        let mut json = serde_json::Deserializer::from_str(str::from_utf8(line).ok()?);
        json.deserialize_map(Row(self)).and_then(|()| json.end()).ok()?;
        Some([self.value(STEP)?, self.value(SECONDS)?])
    }

    fn value(&self, wanted: usize) -> Option<f64> {
        self.row.iter().find(|(place, _)| *place == wanted).map(|(_, x)| *x)
    }

    fn place(&mut self, name: &str) -> usize {
        let guess = self.followers.get(self.latest).copied().filter(|&own| self.names[own] == name);
        let place = guess.or_else(|| self.places.get(name).copied()).unwrap_or_else(|| {
            self.places.insert(name.into(), self.names.len());
            self.names.push(name.into());
            self.followers.push(0);
            self.names.len() - 1
        });
        self.followers[std::mem::replace(&mut self.latest, place)] = place;
        place
    }
}

struct Row<'a>(&'a mut Reader);

impl<'de> Visitor<'de> for Row<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(place) = map.next_key_seed(Name(self.0))? {
            // What is no number has no curve: text that was added to the file, or null for NaN.
            let value = map.next_value::<serde_json::Value>()?.as_f64();
            self.0.row.extend(value.map(|value| (place, value)));
        }
        Ok(())
    }
}

struct Name<'a>(&'a mut Reader);

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<usize, D::Error> {
        from.deserialize_str(self)
    }
}

impl Visitor<'_> for Name<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> Result<usize, E> {
        Ok(self.0.place(name))
    }
}
