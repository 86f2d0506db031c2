//! TensorBoard's event files: protobuf messages in checksummed records.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::SystemTime;

use prost::Message;

use super::append_file::AppendFile;
use super::metric_table::{Row, UPDATES};
use crate::whole_file::write_whole;
use crate::{Error, Result};

const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".kestrel";

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

#[derive(Message)]
struct SessionLog {
    /// 1 is a start.
    #[prost(int32, tag = "1")]
    status: i32,
}

/// Whether a file of this name is one of Kestrel's event files.
pub(super) fn is_ours(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(SUFFIX)
}

/// Places rows at their steps, plus the updates of those rows that took no step.
#[derive(Clone, Copy, Default)]
struct Axis {
    step: u64,
    updates: u64,
    offline_updates: u64,
}

impl Axis {
    fn advance(&mut self, row: &Row) -> u64 {
        let updates = row.metrics.iter().find(|(name, _)| name == UPDATES);
        let updates = updates.map_or(self.updates, |&(_, count)| count as u64);
        if row.step == self.step {
            let more = updates.saturating_sub(self.updates);
            self.offline_updates = self.offline_updates.saturating_add(more).min(1 << 53);
        }
        (self.step, self.updates) = (row.step, updates);
        self.step + self.offline_updates
    }
}

pub(super) struct EventFile {
    file: AppendFile,
    /// As of the latest row that is closed.
    axis: Axis,
    /// Readers need steps that rise strictly.
    next_step: u64,
}

impl EventFile {
    /// Starts a file that sorts after the others in `dir`, so that together they hold just the `history`.
    /// A run that was stopped may have written more, and after a loss of power less.
    pub(super) fn create(dir: &Path, history: Vec<Row>) -> Result<Self> {
        let (unwritable, mut axis) = (Error::unwritable(dir), Axis::default());
        let end = history.iter().fold(0, |_, row| axis.advance(row) + 1);
        let (mut time, mut first_step) = (now() as u64, 0);
        let entries = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in entries.map_err(&unwritable)? {
            let name = entry.file_name().into_string().unwrap_or_default();
            let Some(rest) = name.strip_prefix(PREFIX) else { continue };
            let begun = rest.split('.').next().and_then(|time| time.parse::<u64>().ok());
            time = time.max(begun.map_or(0, |time| time.saturating_add(1)));
            if is_ours(&name) && entry.path().is_file() {
                first_step = first_step.max(cut(&entry.path(), end)?);
            }
        }
        let start = || {
            let file = AppendFile::create(&dir.join(format!("{PREFIX}{time:010}{SUFFIX}")))?;
            let mut file = Self { file, axis: Axis::default(), next_step: first_step };
            file.write(
                0,
                Event { file_version: Some("brain.Event:2".into()), ..Event::default() },
            )?;
            let start = Some(SessionLog { status: 1 });
            file.write(first_step, Event { session_log: start, ..Event::default() })?;
            history.into_iter().try_for_each(|row| file.add(row)).map(|()| file)
        };
        start().map_err(unwritable)
    }

    pub(super) fn add(&mut self, row: Row) -> io::Result<()> {
        let step = self.axis.advance(&row);
        self.add_at(step, row)
    }

    /// Adds a row that the history will not keep.
    pub(super) fn add_open(&mut self, row: Row) -> io::Result<()> {
        let mut axis = self.axis;
        self.add_at(axis.advance(&row), row)
    }

    fn add_at(&mut self, step: u64, row: Row) -> io::Result<()> {
        if step < self.next_step {
            return Ok(());
        }
        let scalar = |(tag, value)| Scalar { tag, simple_value: Some(value as f32) };
        let values = row.metrics.into_iter().map(scalar).collect();
        self.write(step, Event { summary: Some(Summary { values }), ..Event::default() })?;
        self.next_step = step + 1;
        Ok(())
    }

    fn write(&mut self, step: u64, event: Event) -> io::Result<()> {
        let payload = Event { wall_time: now(), step: step as i64, ..event }.encode_to_vec();
        let length = (payload.len() as u64).to_le_bytes();
        self.file.append(&[&length[..], &checksum(&length), &payload, &checksum(&payload)].concat())
    }
}

/// Ends a file before its first record that is torn, or is from step `end` on. Returns the step that
/// follows what is left. The file is replaced, since it may be a link.
fn cut(path: &Path, end: u64) -> Result<u64> {
    let file = File::open(path).map_err(Error::unwritable(path))?;
    let (mut reader, mut len, mut next_step) = (BufReader::new(&file), 0, 0);
    while let Some((event, size)) =
        read(&mut reader).filter(|(event, _)| (event.step as u64) < end.max(1))
    {
        match event.summary {
            Some(_) if end == 0 => break,
            Some(_) => next_step = event.step as u64 + 1,
            None => {}
        }
        len += size;
    }
    if file.metadata().map_err(Error::unwritable(path))?.len() > len {
        write_whole(path, |copy| io::copy(&mut File::open(path)?.take(len), copy).map(drop))?;
    }
    Ok(next_step)
}

/// The next event and its size, if it is whole.
fn read(from: &mut impl Read) -> Option<(Event, u64)> {
    let mut take = |len: u64| {
        let mut bytes = Vec::new();
        from.take(len.checked_add(4)?).read_to_end(&mut bytes).ok()?;
        let (part, sum) = bytes.split_last_chunk()?;
        (part.len() as u64 == len && checksum(part) == *sum).then(|| part.to_vec())
    };
    let len = u64::from_le_bytes(take(8)?.try_into().ok()?);
    Some((Event::decode(&take(len)?[..]).ok()?, len + 16))
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
