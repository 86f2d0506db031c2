//! Values of a `Sequence` space, to and from their padded rows. An exported policy holds the same Python code.

use std::ffi::CString;

use kestrel_rl::Leaf;
use kestrel_rl::host::SEQUENCES;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::errors::input_error;

/// The module, and the `leaf` as that takes it.
fn prepared<'py>(py: Python<'py>, leaf: &Leaf) -> PyResult<[Bound<'py, PyAny>; 2]> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let compile = || {
        PyModule::from_code(
            py,
            &CString::new(SEQUENCES)?,
            c"sequences.py",
            c"kestrel_rl._sequences",
        )
        .map(Bound::unbind)
    };
    let module = MODULE.get_or_try_init(py, compile)?.bind(py).clone().into_any();
    Ok([module, py.import("json")?.call_method1("loads", (serde_json::json!(leaf).to_string(),))?])
}

pub(crate) fn padded<'py>(
    name: &str,
    leaf: &Leaf,
    value: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, [module, leaf]) = (value.py(), prepared(value.py(), leaf)?);
    module.call_method1("padded", (name, leaf, value)).map_err(|error| {
        match error.is_instance_of::<PyValueError>(py) {
            true => input_error!("{}", error.value(py)),
            false => error,
        }
    })
}

pub(crate) fn unpadded<'py>(leaf: &Leaf, rows: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let [module, leaf] = prepared(rows.py(), leaf)?;
    module.call_method1("unpadded", (leaf, rows))
}
