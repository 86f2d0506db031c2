//! The runs of a grid on Ray. `_ray/runs.py` is the other end.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use kestrel_cli::{RunEvent, Runners};
use kestrel_rl::Result;
use kestrel_rl::host::{self, Lock};
use pyo3::prelude::*;

use crate::closing::Closing;
use crate::errors::in_python;

/// A `_ray.Runs`. Each directory is locked while its run is away.
pub(crate) struct Runs {
    object: Closing,
    capacity: usize,
    locks: HashMap<usize, Lock>,
}

impl Runs {
    pub(crate) fn on(address: &str, most: Option<usize>) -> Result<Self> {
        in_python(|py| {
            let object = py.import("kestrel_rl._ray")?.call_method1("runs", (address, most))?;
            let capacity = object.getattr("capacity")?.extract()?;
            Ok(Self { object: Closing::new(object.unbind()), capacity, locks: HashMap::new() })
        })
    }
}

impl Runners for Runs {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn start(&mut self, run: usize, dir: &Path, flags: &[String]) -> Result<()> {
        self.locks.insert(run, host::lock(dir)?);
        in_python(|py| self.object.0.call_method1(py, "start", (run, dir, flags)).map(drop))
    }

    fn stop(&mut self) -> Result<()> {
        in_python(|py| self.object.0.call_method0(py, "stop").map(drop))
    }

    /// Each is `(run, text, status)`, with a status at a run's end.
    fn poll(&mut self, timeout: Duration) -> Result<Vec<(usize, RunEvent)>> {
        let events: Vec<(usize, String, Option<i32>)> = in_python(|py| {
            self.object.0.call_method1(py, "poll", (timeout.as_secs_f64(),))?.extract(py)
        })?;
        let read = |(run, text, status): (usize, String, Option<i32>)| {
            let Some(code) = status else { return (run, RunEvent::Line(text)) };
            self.locks.remove(&run);
            (run, RunEvent::End(Some(code), text))
        };
        Ok(events.into_iter().map(read).collect())
    }
}
