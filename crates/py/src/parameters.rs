//! Named arrays of weights.

use kestrel_rl::Parameter;
use pyo3::prelude::*;

use crate::arrays::{Numbers, shown};
use crate::errors::{input_error, raised};

pub(crate) fn parameters(given: Vec<(String, Bound<PyAny>)>) -> PyResult<Vec<Parameter>> {
    let read = |(name, values): (String, Bound<PyAny>)| {
        let mut numbers = Numbers::default();
        match numbers.read(&values) {
            true => Ok(Parameter::new(name, &numbers.shape, numbers.values)),
            false => Err(input_error!("{name} is {}; give an array of numbers", shown(&values))),
        }
    };
    given.into_iter().map(read).collect()
}

/// The contents of a file of pretrained weights.
#[pyfunction]
pub(crate) fn pack_weights(given: Vec<(String, Bound<PyAny>)>) -> PyResult<Vec<u8>> {
    kestrel_rl::host::pack_weights(&parameters(given)?).map_err(raised)
}
