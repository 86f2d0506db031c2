//! Python ends a daemon thread by unwinding it, which aborts the process if Rust is on its stack.
//! So work in other threads is asked to stop first.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

use crate::fork::{count_fork, generation};

/// An environment that hangs must not keep the process from ending.
const TIMEOUT: Duration = Duration::from_secs(10);

static WORKING: AtomicUsize = AtomicUsize::new(0);
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// Marks work that may call into Python, for as long as it lives.
pub(crate) struct Working(u64);

impl Working {
    pub(crate) fn new() -> Self {
        WORKING.fetch_add(1, SeqCst);
        Self(generation())
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        if self.0 == generation() {
            WORKING.fetch_sub(1, SeqCst);
        }
    }
}

/// For `os.register_at_fork`, in the child, which has none of the other threads that were at work.
#[pyfunction]
pub(crate) fn after_fork() {
    count_fork();
    WORKING.store(0, SeqCst);
}

/// Runs signal handlers, and ends the thread quietly if the process is ending.
pub(crate) fn check(py: Python) -> PyResult<()> {
    if IS_STOPPING.load(SeqCst) { Err(PySystemExit::new_err(())) } else { py.check_signals() }
}

/// For `atexit`.
#[pyfunction]
pub(crate) fn stop_threads(py: Python) {
    let start = Instant::now();
    IS_STOPPING.store(true, SeqCst);
    while WORKING.load(SeqCst) > 0 && start.elapsed() < TIMEOUT {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
    IS_STOPPING.store(false, SeqCst);
}
