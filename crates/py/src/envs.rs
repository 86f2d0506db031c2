//! Where Python's environments come from. `_sources.py` is the other end.

use kestrel_env::VecEnv;
use kestrel_rl::config::Run;
use kestrel_rl::host::{Factory, GoalRule, Purpose, max_processes};
use kestrel_rl::{Envs, Result};
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::errors::{in_python, raised, refused};
use crate::goals::Rule;
use crate::values::parse_spaces;
use crate::workers::Workers;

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
        is_atari: given.getattr("is_atari")?.extract()?,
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

struct Source {
    object: Py<PyAny>,
    name: Option<String>,
    is_shared: bool,
    is_atari: bool,
}

impl Source {
    /// The fields of a `Request`, as JSON.
    fn request(&self, purpose: Purpose, run: &Run) -> String {
        let is_training = purpose == Purpose::Training;
        let request = serde_json::json!({
            "is_training": is_training,
            "count": if is_training { run.n_envs } else { run.worker_count().max(1) },
            "workers": run.worker_count(),
            "max_processes": if is_training && run.workers.is_none() { max_processes(run) } else { 1 },
            "steps": run.steps,
            "seed": run.seed,
            "kwargs": run.env_kwargs,
            "wrappers": run.wrappers,
            "preprocesses": run.preprocesses(self.name().unwrap_or_default()),
            "fire_on_reset": run.fire_on_reset,
            "terminal_on_life_loss": run.terminal_on_life_loss && is_training,
            "info_action_mask": run.info_action_mask,
            "wants_state": run.encoding.has_team_state(),
        });
        request.to_string()
    }

    fn attribute<T: for<'py> FromPyObjectOwned<'py>>(&self, name: &str) -> Option<T> {
        Python::attach(|py| self.object.bind(py).getattr(name).ok()?.extract().ok())
    }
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
            let method = if purpose == Purpose::Video { "make_rendering" } else { "make" };
            let made = self.object.bind(py).call_method1(method, (self.request(purpose, run),));
            let made = made.map_err(|error| refused(py, error))?;
            let Ok(own) = made.getattr("own_share") else {
                return Ok(Box::new(Batch::open(made)?) as _);
            };
            let own = (!own.is_none()).then(|| Batch::open(own)).transpose()?;
            Ok(Box::new(Workers::open(made, own)?) as _)
        })
    }

    fn count(&mut self, run: &Run) -> Result<Option<usize>> {
        Python::attach(|py| {
            let count =
                self.object.bind(py).call_method1("count", (self.request(Purpose::Training, run),));
            count.and_then(|count| count.extract()).map_err(|error| refused(py, error))
        })
    }

    fn probe(&mut self, run: &Run) -> Result<()> {
        let request = self.request(Purpose::Training, run);
        in_python(|py| self.object.call_method1(py, "probe", (request,)).map(drop))
    }

    fn goal_rule(&mut self, run: &Run) -> Result<Box<dyn GoalRule>> {
        let request = self.request(Purpose::Evaluation, run);
        Ok(Box::new(Rule(in_python(|py| self.object.call_method1(py, "goal_rule", (request,)))?)))
    }

    fn evaluation_interferes(&self) -> Option<bool> {
        self.attribute("evaluation_affects_training")
    }

    fn time_limit(&self, _: &Run) -> Option<u64> {
        self.attribute("time_limit")
    }

    fn is_atari(&self) -> bool {
        self.is_atari
    }

    fn is_shared(&self) -> bool {
        self.is_shared
    }

    fn unused(&self) -> Vec<(&'static str, &'static str)> {
        let of_names = [
            ("env_kwargs", "the environment is not given by name"),
            ("wrappers", "the environment is not given by name, and so is yours to wrap"),
        ];
        let workers = ("workers", "workers need a name or a function to make environments from");
        of_names
            .into_iter()
            .filter(|_| self.name.is_none())
            .chain(self.is_shared.then_some(workers))
            .collect()
    }
}
