//! Single NumPy arrays, in and out.

use kestrel_rl::DType;
use numpy::ndarray::{ArrayD, IxDyn};
use numpy::{
    Element, PyArray, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt};

/// A copy of an array or a number, row after row.
#[derive(Default)]
pub(crate) struct Numbers {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Vec<f64>,
    /// In place of `values`, after [`Numbers::read_bytes`].
    pub(crate) bytes: Vec<u8>,
}

impl Numbers {
    /// Replaces the contents with those of `object`, unless that is no array of numbers.
    pub(crate) fn read(&mut self, object: &Bound<PyAny>) -> bool {
        self.clear();
        if object.is_instance_of::<PyFloat>() || object.is_instance_of::<PyInt>() {
            return object.extract().map(|x| self.values.push(x)).is_ok();
        }
        let Self { shape, values, .. } = self;
        copy::<f32, _>(object, shape, values)
            || copy::<f64, _>(object, shape, values)
            || copy::<u8, _>(object, shape, values)
            || as_float64(object).is_some_and(|array| copy::<f64, _>(&array, shape, values))
    }

    /// The same for an array of bytes alone, which stay bytes.
    pub(crate) fn read_bytes(&mut self, object: &Bound<PyAny>) -> bool {
        self.clear();
        copy::<u8, _>(object, &mut self.shape, &mut self.bytes)
    }

    fn clear(&mut self) {
        self.shape.clear();
        self.values.clear();
        self.bytes.clear();
    }
}

fn copy<T: Element + Copy + Into<U>, U>(
    object: &Bound<PyAny>,
    shape: &mut Vec<usize>,
    out: &mut Vec<U>,
) -> bool {
    let array = object.cast::<PyArrayDyn<T>>().ok().filter(|array| array.is_c_contiguous());
    let Some(array) = array.and_then(|array| array.try_readonly().ok()) else { return false };
    let Ok(values) = array.as_slice() else { return false };
    shape.extend_from_slice(array.shape());
    out.extend(values.iter().map(|&x| x.into()));
    true
}

/// A contiguous copy. NumPy would also turn text and `None` into numbers, so the type is checked.
fn as_float64<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    let array = AS_ARRAY.import(py, "numpy", "asarray").ok()?.call1((object,)).ok()?;
    let kind = array.cast::<PyUntypedArray>().ok()?.dtype().kind();
    let convert =
        || array.call_method1(intern!(py, "astype"), (intern!(py, "f8"), intern!(py, "C")));
    b"biuf".contains(&kind).then(convert)?.ok()
}

/// A new array.
pub(crate) fn array<'py>(
    py: Python<'py>,
    dtype: DType,
    shape: &[usize],
    values: impl Iterator<Item = f64>,
) -> PyResult<Bound<'py, PyAny>> {
    fn typed<'py, T: Element>(
        py: Python<'py>,
        shape: &[usize],
        values: Vec<T>,
    ) -> Bound<'py, PyAny> {
        let array = ArrayD::from_shape_vec(IxDyn(shape), values).expect("the caller's count");
        PyArray::from_owned_array(py, array).into_any()
    }
    match dtype {
        DType::Float32 => Ok(typed(py, shape, values.map(|x| x as f32).collect())),
        DType::Int64 => Ok(typed(py, shape, values.map(|x| x as i64).collect())),
        DType::Float64 => Ok(typed(py, shape, values.collect())),
        _ => typed(py, shape, values.collect()).call_method1("astype", (dtype.to_string(),)),
    }
}

/// The start of an object's `repr`, for an error.
pub(crate) fn shown(object: &Bound<PyAny>) -> String {
    let text = object.repr().map_or_else(|_| "an object".into(), |text| text.to_string());
    if text.chars().count() > 80 { format!("{text:.77}...") } else { text }
}
