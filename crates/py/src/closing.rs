//! Python objects that are closed when Rust lets go of them.

use pyo3::prelude::*;

use crate::errors::StepInterrupted;
use crate::fork::generation;

/// An object whose `close` is called when it is dropped, unless that is in a fork of its process.
pub(crate) struct Closing(pub(crate) Py<PyAny>, u64);

impl Closing {
    pub(crate) fn new(object: Py<PyAny>) -> Self {
        Self(object, generation())
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        if self.1 != generation() {
            return;
        }
        Python::try_attach(|py| {
            // An agent may be dropped while an exception is on its way up.
            let pending = PyErr::take(py);
            // Once Python has torn its modules down, `close` fails for that reason, and no class can be looked up.
            if let Err(error) = self.0.call_method0(py, "close")
                && py.import("sys").is_ok()
                && !error.is_instance_of::<StepInterrupted>(py)
            {
                error.write_unraisable(py, None);
            }
            pending.into_iter().for_each(|pending| pending.restore(py));
        });
    }
}
