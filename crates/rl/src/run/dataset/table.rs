//! The columns of a log, each in the type that it came in.

use std::collections::HashSet;

use kestrel_env::DType;

use super::cells::Cells;
use super::role::Role;
use crate::run::resources::machine::{TOTAL, gib};
use crate::{Error, Result, error::invalid};

/// Allocators hand blocks of this size back to the system at once.
const CHUNK_BYTES: usize = 36 << 20;

/// A column, which may hold an array in each row.
#[derive(Clone, Debug)]
pub struct Field {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    /// Whether all its values are given as whole numbers.
    pub(super) is_whole: bool,
    /// Its first byte in a row.
    offset: usize,
}

impl Field {
    /// One of numbers.
    pub fn new(name: &str, role: Role, dtype: DType, shape: &[usize]) -> Self {
        let (name, shape) = (name.to_owned(), shape.to_vec());
        Self { name, role, dtype, shape, is_whole: !dtype.is_float(), offset: 0 }
    }

    /// One whose cells are text.
    pub fn of_text(name: &str, role: Role) -> Self {
        Self { is_whole: true, ..Self::new(name, role, DType::Float64, &[]) }
    }

    pub(super) fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &side| size.saturating_mul(side))
    }

    pub(super) fn bytes(&self) -> usize {
        self.size().saturating_mul(self.dtype.bytes())
    }
}

/// Rows in chunks, so that those which have moved on to the store can be let go of.
pub struct Table {
    pub(super) fields: Vec<Field>,
    /// The names of the columns that have no role.
    pub(super) passed_over: Vec<String>,
    row_bytes: usize,
    chunk_rows: usize,
    chunks: Vec<Vec<u8>>,
    rows: usize,
    /// In a file of text, each row that does not stand on the line after the one before, with its line.
    lines: Vec<(usize, u64)>,
    cells: Cells,
}

impl Table {
    /// One with no rows yet, for some of the columns with these `names`.
    pub fn new(mut fields: Vec<Field>, names: &[String]) -> Result<Self> {
        let used: HashSet<_> = fields.iter().map(|field| &field.name).collect();
        let passed_over =
            names.iter().filter(|own| !own.is_empty() && !used.contains(own)).cloned().collect();
        let mut row_bytes = 0_usize;
        for field in &mut fields {
            if field.dtype == DType::Float16 || field.size() == 0 {
                return Err(invalid!("{} is empty or of float16; give float32", field.name));
            }
            (field.offset, row_bytes) = (row_bytes, row_bytes.saturating_add(field.bytes()));
        }
        let (chunks, rows, lines, cells) = Default::default();
        let chunk_rows = CHUNK_BYTES.div_ceil(row_bytes.max(1));
        Ok(Self { fields, passed_over, row_bytes, chunk_rows, chunks, rows, lines, cells })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds rows of zeros, unless they cannot fit in memory.
    pub fn add_rows(&mut self, count: usize) -> Result<()> {
        let rows = self.rows.saturating_add(count);
        let bytes = rows as f64 * self.row_bytes as f64;
        if bytes > *TOTAL || rows > i32::MAX as usize {
            return Err(invalid!(
                "{rows} rows take {:.1} GiB of memory, and {:.1} GiB are available, for at most 2 billion \
                 rows; give a part of the data",
                gib(bytes),
                gib(*TOTAL)
            ));
        }
        let chunk = || vec![0; self.chunk_rows * self.row_bytes];
        self.chunks.resize_with(rows.div_ceil(self.chunk_rows), chunk);
        self.rows = rows;
        Ok(())
    }

    /// Notes that the last row stands on this `line` of its file.
    pub(super) fn set_line(&mut self, line: u64) {
        if self.line(self.rows - 1) != Some(line) {
            self.lines.push((self.rows - 1, line));
        }
    }

    fn line(&self, row: usize) -> Option<u64> {
        let &(first, line) = self.lines[..self.lines.partition_point(|own| own.0 <= row)].last()?;
        Some(line + (row - first) as u64)
    }

    /// Writes a field of the rows from the `first` on.
    pub fn set_bytes(&mut self, field: usize, first: usize, bytes: &[u8]) {
        let (offset, size) = (self.fields[field].offset, self.fields[field].bytes());
        for (row, cell) in (first..self.rows).zip(bytes.chunks_exact(size)) {
            let start = row % self.chunk_rows * self.row_bytes + offset;
            self.chunks[row / self.chunk_rows][start..][..size].copy_from_slice(cell);
        }
    }

    /// Writes a cell of a [`Field::of_text`].
    pub fn set_text(&mut self, field: usize, row: usize, text: &str) -> Result<()> {
        let parsed = self.cells.parse(text, self.fields[field].role, [row, field]);
        let (number, is_whole) = parsed.ok_or_else(|| {
            let remedy =
                "give true, false or a plain number, without a unit or thousands separators. Number the values of a \
                 category, and delete a row of units or totals";
            self.error(
                row,
                field,
                format_args!("{:.40} is no number; {remedy}", format!("{text:?}")),
            )
        })?;
        self.fields[field].is_whole &= is_whole;
        self.set_bytes(field, row, &number.to_ne_bytes());
        Ok(())
    }

    /// Refuses commas that may stand for either a decimal mark or thousands.
    pub(super) fn check_commas(&self) -> Result<()> {
        self.cells.doubtful().map_or(Ok(()), |(row, field, text)| {
            let point = self.cells.first_point.map(|row| self.place(row));
            let since = point.map(|place| format!(", since {place} has a point")).unwrap_or_default();
            let cause = format_args!(
                "the comma in {text} may be a decimal mark, or set off thousands{since}; save the log with \
                 decimal points and no thousands separators"
            );
            Err(self.error(*row, *field, cause))
        })
    }

    pub(super) fn bytes(&self, row: usize, field: usize) -> &[u8] {
        let field = &self.fields[field];
        let start = row % self.chunk_rows * self.row_bytes + field.offset;
        &self.chunks[row / self.chunk_rows][start..][..field.bytes()]
    }

    /// The values of a cell.
    pub(super) fn numbers(&self, row: usize, field: usize) -> impl Iterator<Item = f64> + Clone {
        let dtype = self.fields[field].dtype;
        self.bytes(row, field).chunks_exact(dtype.bytes()).map(move |bytes| {
            macro_rules! by_type {
                ($($name:ident $type:ty),*) => {
                    match dtype {
                        $(DType::$name => bytemuck::pod_read_unaligned::<$type>(bytes) as f64,)*
                        DType::Float64 => bytemuck::pod_read_unaligned(bytes),
                        _ => bytes[0].into(),
                    }
                };
            }
            by_type!(Int8 i8, Int16 i16, Int32 i32, Int64 i64, Uint16 u16, Uint32 u32, Uint64 u64, Float32 f32)
        })
    }

    /// The first of them.
    pub(super) fn number(&self, row: usize, field: usize) -> f64 {
        self.numbers(row, field).next().unwrap_or(f64::NAN)
    }

    /// Whether a row has anything but gaps in these `fields`.
    pub(super) fn has_values(&self, row: usize, fields: &[usize]) -> bool {
        fields.iter().flat_map(|&field| self.numbers(row, field)).any(|x| !x.is_nan())
    }

    /// Frees what it can of the rows before this one, which are never read again.
    pub(super) fn release_before(&mut self, row: usize) {
        let chunks = self.chunks[..row / self.chunk_rows].iter_mut().rev();
        chunks.take_while(|chunk| !chunk.is_empty()).for_each(|chunk| *chunk = Vec::new());
    }

    /// Such as `line 7`, or for arrays `row 5`, counted from 0.
    pub(super) fn place(&self, row: usize) -> String {
        self.line(row).map_or_else(|| format!("row {row}"), |line| format!("line {line}"))
    }

    pub(super) fn error(&self, row: usize, field: usize, cause: impl std::fmt::Display) -> Error {
        invalid!("{}, column {}: {cause}", self.place(row), self.fields[field].name)
    }

    pub(super) fn names(&self, fields: &[usize]) -> String {
        let name = |&field: &usize| self.fields[field].name.as_str();
        match fields {
            [first, _, _, _, _, _, _, .., last] => format!("{} ... {}", name(first), name(last)),
            _ => fields.iter().map(name).collect::<Vec<_>>().join(", "),
        }
    }
}
