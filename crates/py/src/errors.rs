//! Errors as exceptions, and exceptions passed through Rust as they are.

use kestrel_rl::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError};
use pyo3::prelude::*;

pyo3::import_exception!(kestrel_rl._errors, InputError);
pyo3::import_exception!(kestrel_rl._errors, DivergedError);
pyo3::import_exception!(kestrel_rl._errors, KestrelWarning);
pyo3::import_exception!(kestrel_rl._errors, WorkerError);
pyo3::import_exception!(kestrel_rl._errors, StepInterrupted);

pub(crate) fn raised(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Env(own) => {
            own.downcast().map_or_else(|_| PyRuntimeError::new_err(text), |own| *own)
        }
        Error::Unwritable { source, .. } => match source.raw_os_error() {
            Some(number) => PyOSError::new_err((number, text)),
            None => PyOSError::new_err(text),
        },
        Error::Diverged { .. } => DivergedError::new_err(text),
        Error::Device(_) => PyRuntimeError::new_err(text),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => InputError::new_err(text),
    }
}

/// An exception that [`raised`] gives back.
pub(crate) fn wrapped(exception: PyErr) -> Error {
    Error::Env(Box::new(exception))
}

/// The same, except that the package's own refusal is bad input.
pub(crate) fn refused(py: Python, exception: PyErr) -> Error {
    if exception.is_instance_of::<InputError>(py) {
        Error::Invalid(exception.value(py).to_string())
    } else if exception.is_instance_of::<StepInterrupted>(py) {
        Error::Interrupted
    } else {
        wrapped(exception)
    }
}

/// Lets Ctrl-C end long work.
pub(crate) fn check_signals() -> kestrel_rl::Result<()> {
    Python::attach(crate::exit::check).map_err(wrapped)
}

macro_rules! input_error {
    ($($text:tt)*) => { $crate::errors::InputError::new_err(format!($($text)*)) };
}
pub(crate) use input_error;

/// Python's work, whose refusals are bad input.
pub(crate) fn in_python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> kestrel_rl::Result<T> {
    Python::attach(|py| work(py).map_err(|error| refused(py, error)))
}
