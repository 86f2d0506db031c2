//! The `kestrel` command, with Python's environments beside the built-in ones.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use kestrel_cli::Runners;
use kestrel_rl::host::Recording;
use kestrel_rl::{Columns, Dataset, Envs, Error, Result};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::cluster::spread;
use crate::data;
use crate::envs::envs;
use crate::errors::{WorkerError, in_python, raised, refused};
use crate::ray_runs::Runs;

struct Package {
    /// The words that start the command again.
    program: Vec<OsString>,
    /// From a name to its `Source`.
    source: Py<PyAny>,
}

impl kestrel_cli::Host for Package {
    fn envs(&self, name: &str) -> Result<Envs> {
        in_python(|py| envs(&self.source.bind(py).call1((name,))?))
    }

    fn on_ray(&self, envs: Envs, address: &str) -> Result<Envs> {
        let cluster = in_python(|py| {
            let ray = py.import("kestrel_rl._ray")?;
            ray.call_method1("cluster_for_name", (address, envs.name())).map(Bound::unbind)
        })?;
        spread(envs, Some(cluster))
    }

    fn runners(&self, address: &str, most: Option<usize>) -> Result<Box<dyn Runners>> {
        Ok(Box::new(Runs::on(address, most)?))
    }

    fn read_minari(&self, id: &str, columns: &Columns) -> Result<Dataset> {
        in_python(|py| {
            data::read(&py.import("kestrel_rl._minari")?.call_method1("Episodes", (id,))?, columns)
        })
    }

    fn write_minari(
        &self,
        id: &str,
        recording: Option<&Recording>,
        env: Option<&str>,
    ) -> Result<()> {
        in_python(|py| {
            let target = py.import("kestrel_rl._minari")?.call_method1("NewDataset", (id, env))?;
            let Some(recording) = recording else { return Ok(()) };
            recording.save(&target.getattr("draft")?.extract::<PathBuf>()?).map_err(raised)?;
            target.call_method0("finish").map(drop)
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]);
        command
    }

    fn tune(&self, request: &str, dir: &Path) -> Result<String> {
        Python::attach(|py| {
            let tune = || py.import("kestrel_rl._tuning")?.call_method1("tune", (request, dir));
            tune().and_then(|text| text.extract()).map_err(|error| {
                if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                    Error::Interrupted
                } else if error.is_instance_of::<WorkerError>(py) {
                    Error::Contract(error.value(py).to_string())
                } else {
                    refused(py, error)
                }
            })
        })
    }

    fn describe(&self, error: &Error) -> String {
        let exception =
            if let Error::Env(own) = error { own.downcast_ref::<PyErr>() } else { None };
        // Where a worker has gone, a traceback would show only the package's own code.
        let plain = |own: &PyErr| {
            Python::attach(|py| {
                let is_plain = own.is_instance_of::<WorkerError>(py) && own.cause(py).is_none();
                is_plain.then(|| own.value(py).to_string())
            })
        };
        if let Some(text) = exception.and_then(plain) {
            return text;
        }
        let traceback = exception.and_then(|exception| {
            Python::attach(|py| {
                let exception = exception.clone_ref(py).into_value(py);
                let lines =
                    py.import("traceback")?.call_method1("format_exception", (exception,))?;
                lines.extract::<Vec<String>>()
            })
            .ok()
        });
        match traceback {
            Some(lines) => format!("the environment failed\n{}", lines.concat().trim_end()),
            None => error.to_string(),
        }
    }
}

#[pyfunction]
pub(crate) fn main(
    arguments: Vec<OsString>,
    program: Vec<OsString>,
    source: Py<PyAny>,
    py: Python,
) -> u8 {
    py.detach(|| kestrel_cli::run(arguments, &Package { program, source }))
}

/// [`kestrel_cli::is_interrupted`]
#[pyfunction]
pub(crate) fn is_interrupted() -> bool {
    kestrel_cli::is_interrupted()
}
