//! The rows of metrics on disk: `metrics.jsonl`, and TensorBoard's events.

use std::io;
use std::path::Path;

use super::append_file::AppendFile;
use super::file_names::METRICS;
use super::metric_table::Row;
use super::tensorboard::EventFile;
use crate::whole_file::write_whole;
use crate::{Error, Result};

pub(super) struct MetricFiles {
    /// The closed rows that they hold.
    pub(super) rows: usize,
    /// The bytes of the latest.
    last_len: usize,
    lines: AppendFile,
    events: EventFile,
}

impl MetricFiles {
    /// Brings the files of `dir` back to `history`. A run that was killed has logged more than its
    /// checkpoint knows.
    pub(super) fn create(dir: &Path, history: Vec<Row>) -> Result<Self> {
        let path = dir.join(METRICS);
        write_whole(&path, |file| history.iter().try_for_each(|row| file.write_all(&line(row)?)))?;
        let lines = AppendFile::open(&path).map_err(Error::unwritable(&path))?;
        let last_len = history.last().and_then(|row| line(row).ok()).map_or(0, |line| line.len());
        Ok(Self { rows: history.len(), last_len, lines, events: EventFile::create(dir, history)? })
    }

    pub(super) fn append(&mut self, row: Row) -> io::Result<()> {
        let line = line(&row)?;
        self.events.add(row).and_then(|()| self.lines.append(&line))?;
        (self.rows, self.last_len) = (self.rows + 1, line.len());
        Ok(())
    }

    /// Writes the `end` of a history, from its row `first` on. Its last row is still open, or has had more added
    /// to it, and the next takes its place. TensorBoard cannot take a row back, and so gets it only `with_events`.
    pub(super) fn append_provisional(
        &mut self,
        first: usize,
        mut end: Vec<Row>,
        with_events: bool,
    ) -> io::Result<()> {
        if first + end.len() == self.rows {
            self.lines.take_back(self.last_len);
            self.rows -= 1;
        }
        let rows = end.split_off(self.rows - first);
        let lines = rows.iter().map(line).collect::<io::Result<Vec<_>>>()?;
        self.lines.append_provisional(&lines.concat())?;
        rows.into_iter().filter(|_| with_events).try_for_each(|row| self.events.add_open(row))
    }
}

fn line(row: &Row) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(row)?;
    line.push(b'\n');
    Ok(line)
}
