//! TensorBoard's event files: protobuf messages in checksummed records.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use prost::Message;

use super::Row;

const PREFIX: &str = "events.out.tfevents.";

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
    file: File,
    /// Readers need steps that rise strictly.
    next_step: u64,
}

impl EventFile {
    /// Starts a file that sorts after the others in `dir`. Readers drop what those hold from
    /// `first_step` on, which a resumed run is about to write again.
    pub(super) fn create(dir: &Path, first_step: u64) -> io::Result<Self> {
        let after = |entry: io::Result<fs::DirEntry>| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            name.strip_prefix(PREFIX)?.split('.').next()?.parse::<u64>().ok()?.checked_add(1)
        };
        let time = fs::read_dir(dir)?.filter_map(after).fold(now() as u64, u64::max);
        let file = File::create_new(dir.join(format!("{PREFIX}{time:010}.kestrel")))?;
        let mut file = Self { file, next_step: first_step };
        file.write(0, Event { file_version: Some("brain.Event:2".into()), ..Event::default() })?;
        let start = Some(SessionLog { status: 1 });
        file.write(first_step, Event { session_log: start, ..Event::default() })?;
        Ok(file)
    }

    pub(super) fn add(&mut self, row: Row) -> io::Result<()> {
        if row.step < std::mem::replace(&mut self.next_step, row.step + 1) {
            return Ok(());
        }
        let scalar = |(tag, value)| Scalar { tag, simple_value: Some(value as f32) };
        let values = row.metrics.into_iter().map(scalar).collect();
        self.write(row.step, Event { summary: Some(Summary { values }), ..Event::default() })
    }

    fn write(&mut self, step: u64, event: Event) -> io::Result<()> {
        let payload = Event { wall_time: now(), step: step as i64, ..event }.encode_to_vec();
        let length = (payload.len() as u64).to_le_bytes();
        self.file
            .write_all(&[&length[..], &checksum(&length), &payload, &checksum(&payload)].concat())
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
