//! A file of records that only grows, and in which none is left half written.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

pub(super) struct AppendFile {
    file: File,
    /// The bytes that stay.
    len: u64,
    /// Whether others follow them: an open record, or a piece of one that did not fit on the disk.
    has_tail: bool,
}

impl AppendFile {
    /// One that is new, and so no link.
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { len: 0, has_tail: false, file: File::create_new(path)? })
    }

    /// One that the caller has just written.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options().write(true).open(path)?;
        Ok(Self { len: file.seek(SeekFrom::End(0))?, has_tail: false, file })
    }

    pub(super) fn append(&mut self, record: &[u8]) -> io::Result<()> {
        self.append_provisional(record)?;
        (self.len, self.has_tail) = (self.len + record.len() as u64, false);
        Ok(())
    }

    /// Adds a record that the next one replaces.
    pub(super) fn append_provisional(&mut self, record: &[u8]) -> io::Result<()> {
        if std::mem::replace(&mut self.has_tail, true) {
            self.drop_tail()?;
        }
        self.file.write_all(record).inspect_err(|_| _ = self.drop_tail())
    }

    /// Lets the next record replace the last `len` bytes that were to stay.
    pub(super) fn take_back(&mut self, len: usize) {
        (self.len, self.has_tail) = (self.len.saturating_sub(len as u64), true);
    }

    fn drop_tail(&mut self) -> io::Result<()> {
        self.file.set_len(self.len)?;
        self.file.seek(SeekFrom::Start(self.len)).map(drop)
    }
}
