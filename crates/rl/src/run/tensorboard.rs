//! TensorBoard's event files: protobuf messages in checksummed records.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::SystemTime;

use prost::Message;

use super::Row;
use super::journal::Journal;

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

pub(super) struct EventFile {
    file: Journal,
    /// Readers need steps that rise strictly.
    next_step: u64,
}

impl EventFile {
    /// Starts a file that sorts after the others in `dir`, so that together they hold just the `history`.
    /// A run that was stopped may have written more, and after a loss of power less.
    pub(super) fn create(dir: &Path, history: Vec<Row>) -> io::Result<Self> {
        let (mut time, mut first_step) = (now() as u64, 0);
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = entry.file_name().into_string().unwrap_or_default();
            let Some(rest) = name.strip_prefix(PREFIX) else { continue };
            let begun = rest.split('.').next().and_then(|time| time.parse::<u64>().ok());
            time = time.max(begun.map_or(0, |time| time.saturating_add(1)));
            if rest.ends_with(SUFFIX) {
                first_step = first_step
                    .max(cut(&entry.path(), history.last().map_or(0, |row| row.step + 1))?);
            }
        }
        let file = Journal::open(&dir.join(format!("{PREFIX}{time:010}{SUFFIX}")))?;
        let mut file = Self { file, next_step: first_step };
        file.write(0, Event { file_version: Some("brain.Event:2".into()), ..Event::default() })?;
        let start = Some(SessionLog { status: 1 });
        file.write(first_step, Event { session_log: start, ..Event::default() })?;
        history.into_iter().try_for_each(|row| file.add(row)).map(|()| file)
    }

    pub(super) fn add(&mut self, row: Row) -> io::Result<()> {
        if row.step < self.next_step {
            return Ok(());
        }
        let scalar = |(tag, value)| Scalar { tag, simple_value: Some(value as f32) };
        let values = row.metrics.into_iter().map(scalar).collect();
        self.write(row.step, Event { summary: Some(Summary { values }), ..Event::default() })?;
        self.next_step = row.step + 1;
        Ok(())
    }

    fn write(&mut self, step: u64, event: Event) -> io::Result<()> {
        let payload = Event { wall_time: now(), step: step as i64, ..event }.encode_to_vec();
        let length = (payload.len() as u64).to_le_bytes();
        self.file.add(&[&length[..], &checksum(&length), &payload, &checksum(&payload)].concat())
    }
}

/// Ends a file before its first record that is torn, or is from step `end` on. Returns the step that
/// follows what is left.
fn cut(path: &Path, end: u64) -> io::Result<u64> {
    let file = File::options().read(true).write(true).open(path)?;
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
    file.set_len(len).map(|()| next_step)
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
