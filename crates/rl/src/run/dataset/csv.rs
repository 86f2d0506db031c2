//! A log as text, with a header and a line for each row.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::{ByteRecord, Reader, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytes;

use super::columns::Columns;
use super::table::{Field, Table};
use crate::{Error, Result, error::invalid};

const SEPARATORS: &[u8] = b",;\t| ";
/// The header lies within so many lines and bytes.
const HEADER_LINES: usize = 100;
const HEADER_BYTES: u64 = 1 << 20;

fn failed(error: impl std::fmt::Display) -> Error {
    invalid!("{error}")
}

fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

fn names(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect()
}

/// The separator, and the records before the header: the first that has the `columns` which are needed.
fn find_header(head: &[u8], columns: &Columns) -> Result<(u8, usize)> {
    // What is wrong with the record that looks most like a header.
    let mut likeliest = (0, invalid!("it is empty"));
    for &separator in SEPARATORS {
        let records = reader(head, separator).into_byte_records();
        for (index, record) in records.take(HEADER_LINES).enumerate() {
            let names = names(&record.map_err(failed)?);
            let Err(error) = columns.wanted(&names) else { return Ok((separator, index)) };
            let is_word = |name: &&String| name.starts_with(char::is_alphabetic);
            let likeness =
                if separator == b' ' { 0 } else { 1 + names.iter().filter(is_word).count() };
            if likeness > likeliest.0 {
                likeliest = (likeness, error);
            }
        }
    }
    Err(likeliest.1)
}

pub(super) fn read(path: &Path, columns: &Columns) -> Result<Table> {
    let (mut text, mut head) =
        (DecodeReaderBytes::new(File::open(path).map_err(failed)?), Vec::new());
    text.by_ref().take(HEADER_BYTES).read_to_end(&mut head).map_err(failed)?;
    let (separator, before) = find_header(&head, columns)?;
    let (mut reader, mut header) = (reader(head.chain(text), separator), ByteRecord::new());
    for _ in 0..=before {
        reader.read_byte_record(&mut header).map_err(failed)?;
    }
    let (names, mut record) = (names(&header), ByteRecord::new());
    let wanted = columns.wanted(&names)?;
    let mut table = Table::new(
        wanted.iter().map(|&(i, role)| Field::of_text(&names[i], role)).collect(),
        &names,
    )?;
    let has_returns = head.contains(&b'\r');
    let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
    while reader.read_byte_record(&mut record).map_err(failed)? {
        // Files that were joined repeat their header.
        if record.iter().all(is_blank) || record == header {
            continue;
        }
        let row = table.rows();
        table.add_rows(1)?;
        table.set_line(line(&record, &reader, has_returns));
        if !record.iter().skip(names.len()).all(is_blank) {
            return Err(invalid!(
                "{} has {} cells, and the header {}; put a cell in quotes if it holds the separator",
                table.place(row),
                record.len(),
                names.len()
            ));
        }
        for (field, &(i, _)) in wanted.iter().enumerate() {
            table.set_text(
                field,
                row,
                &String::from_utf8_lossy(record.get(i).unwrap_or_default()),
            )?;
        }
    }
    Ok(table)
}

/// The line of the `record` that was read last. Its own position is that of any empty lines before it. The
/// reader counts line feeds, and stops short of one that follows a carriage return.
fn line(record: &ByteRecord, reader: &Reader<impl Read>, has_returns: bool) -> u64 {
    let start = record.position().map_or(0, |own| own.line().max(own.record() + 1));
    start.max(reader.position().line() - u64::from(!has_returns))
}
