//! Data sets from files, and from Python's arrays. `_data.py` is the other end.

use std::path::PathBuf;

use kestrel_rl::host::{Field, Recording, Table};
use kestrel_rl::{Columns, Error};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::errors::{input_error, raised};
use crate::values::parse_spaces;

/// The names of the columns for each role.
type Named = Vec<(String, Vec<String>)>;

/// It is there until an agent takes it.
#[pyclass(module = "kestrel_rl._native")]
pub(crate) struct Dataset(pub(crate) Option<kestrel_rl::Dataset>);

fn columns(named: &Named) -> PyResult<Columns> {
    named
        .iter()
        .try_fold(Columns::default(), |all, (role, names)| all.with(role, names))
        .map_err(raised)
}

#[pymethods]
impl Dataset {
    #[staticmethod]
    fn open(py: Python, path: PathBuf, named: Named, ranges: Vec<[f64; 2]>) -> PyResult<Self> {
        let columns = columns(&named)?;
        let data = py.detach(|| kestrel_rl::Dataset::open(path, &columns)).map_err(raised)?;
        Ok(Self(Some(data.with_action_ranges(&ranges))))
    }

    #[staticmethod]
    fn read(source: &Bound<PyAny>, named: Named, ranges: Vec<[f64; 2]>) -> PyResult<Self> {
        Ok(Self(Some(read(source, &columns(&named)?)?.with_action_ranges(&ranges))))
    }
}

/// The data set of a `Blocks`.
pub(crate) fn read(source: &Bound<PyAny>, columns: &Columns) -> PyResult<kestrel_rl::Dataset> {
    let (name, names): (String, Vec<String>) =
        (source.getattr("name")?.extract()?, source.getattr("names")?.extract()?);
    let refused = |error: Error| input_error!("{name}: {error}");
    let wanted = columns.wanted(&names).map_err(refused)?;
    let chosen: Vec<_> = wanted.iter().map(|&(i, _)| &names[i]).collect();
    let mut table = None;
    for block in source.call_method1("blocks", (&chosen,))?.try_iter()? {
        let arrays: Vec<Bound<PyUntypedArray>> = block?.extract()?;
        let fields = arrays.iter().zip(&wanted).map(|(array, &(i, role))| {
            let dtype: String = array.getattr("dtype")?.getattr("name")?.extract()?;
            Ok(match serde_json::from_value(dtype.into()) {
                Ok(dtype) => (Field::new(&names[i], role, dtype, &array.shape()[1..]), false),
                Err(_) => (Field::of_text(&names[i], role), true),
            })
        });
        let (fields, are_text): (Vec<_>, Vec<_>) = fields.collect::<PyResult<_>>()?;
        let table = match &mut table {
            Some(table) => table,
            none => none.insert(Table::new(fields, &names).map_err(refused)?),
        };
        let first = table.rows();
        table.add_rows(arrays[0].shape()[0]).map_err(refused)?;
        for (field, array) in arrays.iter().enumerate() {
            if !are_text[field] {
                table.set_bytes(
                    field,
                    first,
                    &array.call_method0("tobytes")?.extract::<PyBackedBytes>()?,
                );
                continue;
            }
            for (row, cell) in (first..).zip(array.call_method0("tolist")?.try_iter()?) {
                table
                    .set_text(field, row, &cell?.str()?.extract::<PyBackedStr>()?)
                    .map_err(refused)?;
            }
        }
        source.py().check_signals()?;
    }
    let table = table.ok_or_else(|| input_error!("{name} has no rows"))?;
    let spaces: Option<String> = source.getattr("spaces")?.extract()?;
    let spaces = spaces.as_deref().map(parse_spaces).transpose()?;
    kestrel_rl::Dataset::new(&name, table, columns, spaces).map_err(raised)
}

#[pyfunction]
pub(crate) fn check_recording_path(path: PathBuf) -> PyResult<()> {
    Recording::check_path(&path).map_err(raised)
}
