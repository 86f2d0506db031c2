//! A log as NumPy's `.npz`, with an array for each column.

use std::fs::File;
use std::io::{BufReader, Read};

use kestrel_env::{DType, Spaces};
use npyz::{Endianness, NpyHeader, Order, TypeChar};
use zip::ZipArchive;

use super::columns::Columns;
use super::table::{Field, Table};
use crate::{Result, error::invalid};

/// Where a recording keeps its spaces.
pub(super) const SPACES: &str = "spaces.json";
const PIECE_BYTES: usize = 1 << 20;

/// The table, and the spaces if the file has them.
pub(super) fn read(file: File, columns: &Columns) -> Result<(Table, Option<Spaces>)> {
    let zip = ZipArchive::new(BufReader::new(file));
    let mut zip =
        zip.map_err(|_| invalid!("it is no whole .npz file; write it with numpy.savez"))?;
    let names = zip.file_names().filter_map(|name| name.strip_suffix(".npy"));
    let names: Vec<_> = names.map(str::to_owned).collect();
    let (mut fields, mut rows) = (Vec::new(), None);
    for (index, role) in columns.wanted(&names)? {
        let name = &names[index];
        let (header, file) = open(&mut zip, name)?;
        let shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();
        let (first, count) = *rows.get_or_insert((name, shape.first().copied().unwrap_or(0)));
        let Some((_, each)) = shape.split_first().filter(|&(&own, _)| own == count) else {
            return Err(invalid!(
                "{name} has the shape {shape:?}; give {count} rows, as {first} has"
            ));
        };
        let dtype = dtype(&header).ok_or_else(|| invalid!("{name} holds no numbers or bools"))?;
        fields.push(Field::new(name, role, dtype, each));
        if fields[fields.len() - 1].bytes() as f64 * count as f64 > file.size() as f64 {
            return Err(invalid!("{name} is cut short; save the file again"));
        }
    }
    let mut table = Table::new(fields, &names)?;
    table.add_rows(rows.map_or(0, |(_, count)| count))?;
    for field in 0..table.fields.len() {
        let name = table.fields[field].name.clone();
        let (header, file) = open(&mut zip, &name)?;
        fill(&mut table, field, &header, file).map_err(|error| invalid!("{name}: {error}"))?;
    }
    let spaces = zip.by_name(SPACES).ok().map(|file| serde_json::from_reader(file.take(1 << 26)));
    Ok((table, spaces.transpose().map_err(|error| invalid!("{SPACES}: {error}"))?))
}

type Member<'a> = zip::read::ZipFile<'a, BufReader<File>>;

fn open<'a>(
    zip: &'a mut ZipArchive<BufReader<File>>,
    name: &str,
) -> Result<(NpyHeader, Member<'a>)> {
    let mut file =
        zip.by_name(&format!("{name}.npy")).map_err(|error| invalid!("{name}: {error}"))?;
    Ok((NpyHeader::from_reader(&mut file).map_err(|error| invalid!("{name}: {error}"))?, file))
}

fn dtype(header: &NpyHeader) -> Option<DType> {
    let npyz::DType::Plain(plain) = header.dtype() else { return None };
    let name = match plain.type_char() {
        TypeChar::Bool => return Some(DType::Bool),
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Float => "float",
        _ => return None,
    };
    serde_json::from_value(format!("{name}{}", plain.size_field().checked_mul(8)?).into()).ok()
}

fn fill(
    table: &mut Table,
    field: usize,
    header: &NpyHeader,
    mut file: Member,
) -> std::io::Result<()> {
    let (bytes, width) = (table.fields[field].bytes(), table.fields[field].dtype.bytes());
    let is_swapped = matches!(header.dtype(), npyz::DType::Plain(plain)
        if ![Endianness::of_machine(), Endianness::Irrelevant].contains(&plain.endianness()));
    let is_by_columns = header.order() == Order::Fortran;
    let count = if is_by_columns { table.rows().max(1) } else { PIECE_BYTES.div_ceil(bytes) };
    let (mut piece, mut cell) = (Vec::new(), Vec::new());
    for first in (0..table.rows()).step_by(count) {
        piece.resize(count.min(table.rows() - first) * bytes, 0);
        file.read_exact(&mut piece)?;
        if is_swapped {
            piece.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        if !is_by_columns {
            table.set_bytes(field, first, &piece);
            continue;
        }
        let places = by_columns(&table.fields[field].shape);
        for row in 0..count {
            cell.clear();
            places.iter().for_each(|i| cell.extend(&piece[(i * count + row) * width..][..width]));
            table.set_bytes(field, row, &cell);
        }
    }
    // The checksum is compared at the end.
    file.read(&mut [0]).map(drop)
}

/// The place of each value of an array if its first index runs fastest, as in those that come from pandas.
fn by_columns(shape: &[usize]) -> Vec<usize> {
    let place = |mut index: usize| {
        shape.iter().rev().fold(0, |place, &side| {
            let own = index % side;
            index /= side;
            place * side + own
        })
    };
    (0..shape.iter().product()).map(place).collect()
}
