//! Where Python's environments come from. `_sources.py` is the other end.

use kestrel_env::{Layout, VecEnv};
use kestrel_rl::config::Run;
use kestrel_rl::host::{Factory, Purpose};
use kestrel_rl::{Envs, Result, Spaces};
use pyo3::prelude::*;

use crate::batch::{Batch, Closing};
use crate::errors::{input_error, raised, refused};

/// A built-in name, a tuple that holds spaces as JSON, or a `Source`.
pub(crate) fn envs(given: &Bound<PyAny>) -> PyResult<Envs> {
    if let Ok(name) = given.extract::<&str>() {
        return Ok(name.into());
    } else if let Ok((spaces,)) = given.extract::<(String,)>() {
        return Ok(parse_spaces(&spaces)?.into());
    }
    Ok(Envs::from_factory(Source {
        name: given.getattr("name")?.extract()?,
        is_shared: given.getattr("is_shared")?.extract()?,
        object: given.clone().unbind(),
    }))
}

/// [`kestrel_rl::host::Growth`]
#[pyclass(module = "kestrel_rl._native")]
pub(crate) struct Growth(kestrel_rl::host::Growth);

#[pymethods]
impl Growth {
    #[new]
    fn new() -> Self {
        Self(Default::default())
    }

    fn check(&mut self, made: usize, count: usize) -> PyResult<()> {
        self.0.check(made, count).map_err(raised)
    }
}

fn parse_spaces(json: &str) -> PyResult<Spaces> {
    serde_json::from_str(json).map_err(|error| input_error!("these spaces cannot be used: {error}"))
}

struct Source {
    object: Py<PyAny>,
    name: Option<String>,
    is_shared: bool,
}

impl Factory for Source {
    fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn label(&self) -> Option<String> {
        Python::attach(|py| self.object.getattr(py, "label").ok()?.extract(py).ok())
    }

    fn make(&mut self, purpose: Purpose, run: &Run) -> Result<Box<dyn VecEnv>> {
        Python::attach(|py| {
            let kwargs = serde_json::Value::from(run.env_kwargs.clone()).to_string();
            let arguments = (
                purpose == Purpose::Training,
                run.n_envs,
                run.workers,
                &kwargs,
                run.atari_preprocessing,
            );
            let make = || {
                let object = match purpose {
                    Purpose::Film => self
                        .object
                        .bind(py)
                        .call_method1("film", (&kwargs, run.atari_preprocessing))?,
                    _ => self.object.bind(py).call_method1("make", arguments)?,
                };
                let spaces = parse_spaces(object.getattr("spaces")?.extract()?)?;
                Ok((spaces, object.getattr("count")?.extract()?, Closing(object.unbind())))
            };
            let (spaces, count, object) = make().map_err(|error| refused(py, error))?;
            Ok(Box::new(Batch::new(object, Layout::new(spaces)?, count)) as _)
        })
    }

    fn count(&mut self, run: &Run) -> Result<Option<usize>> {
        Python::attach(|py| {
            let count = self.object.bind(py).call_method1("count", (run.workers,));
            count.and_then(|count| count.extract()).map_err(|error| refused(py, error))
        })
    }

    fn is_shared(&self) -> bool {
        self.is_shared
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        let kwargs = ("env_kwargs", "the environment is not given by name");
        let workers = ("workers", "workers need a name or a function to make environments from");
        self.name
            .is_none()
            .then_some(kwargs)
            .into_iter()
            .chain(self.is_shared.then_some(workers))
            .collect()
    }
}
