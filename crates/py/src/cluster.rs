//! One run's workers on Ray. The package `_ray` is the other end.

use std::time::Duration;

use kestrel_rl::config::Run;
use kestrel_rl::host::{self, Cluster, WorkerEvent, Workers};
use kestrel_rl::{Envs, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::closing::Closing;
use crate::envs::envs;
use crate::errors::{in_python, raised};

/// `local` environments, on a `_ray.Cluster` if there is one.
pub(crate) fn spread(local: Envs, cluster: Option<Py<PyAny>>) -> Result<Envs> {
    match cluster {
        Some(cluster) => local.on(Box::new(Ray(cluster))),
        None => Ok(local),
    }
}

struct Ray(Py<PyAny>);

impl Cluster for Ray {
    fn cpus(&self) -> Result<usize> {
        in_python(|py| self.0.call_method0(py, "cpus")?.extract(py))
    }

    fn start_workers(&self, run: &Run, briefs: Vec<String>) -> Result<Box<dyn Workers>> {
        let kwargs = serde_json::Value::from(run.env_kwargs.clone()).to_string();
        let arguments =
            (briefs, kwargs, run.atari_preprocessing == Some(true), run.wrappers.clone());
        let workers = in_python(|py| self.0.call_method1(py, "start_workers", arguments))?;
        Ok(Box::new(Closing::new(workers)))
    }
}

impl Workers for Closing {
    fn publish(&mut self, weights: &[u8]) -> Result<()> {
        in_python(|py| self.0.call_method1(py, "publish", (PyBytes::new(py, weights),)).map(drop))
    }

    fn send(&mut self, worker: usize, order: &str) -> Result<()> {
        in_python(|py| self.0.call_method1(py, "submit", (worker, order)).map(drop))
    }

    /// An answer is bytes, a loss its cause, and a replacement `None`.
    fn receive(&mut self, patience: Duration) -> Result<Vec<(usize, WorkerEvent)>> {
        let news = |told: Bound<PyAny>| match told.cast::<PyBytes>() {
            Ok(answer) => WorkerEvent::Reply(answer.as_bytes().to_vec()),
            Err(_) if told.is_none() => WorkerEvent::Replaced,
            Err(_) => WorkerEvent::Lost(told.to_string()),
        };
        in_python(|py| {
            let heard = self.0.bind(py).call_method1("poll", (patience.as_secs_f64(),))?;
            let heard = heard.extract::<Vec<(usize, Bound<PyAny>)>>()?;
            Ok(heard.into_iter().map(|(worker, told)| (worker, news(told))).collect())
        })
    }
}

/// [`host::Worker`]
#[pyclass(unsendable, module = "kestrel_rl._native")]
pub(crate) struct Worker(host::Worker);

#[pymethods]
impl Worker {
    #[new]
    fn new(brief: &str, env: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(host::Worker::new(brief, envs(env)?).map_err(raised)?))
    }

    fn work(&mut self, weights: &[u8], order: &str) -> PyResult<Vec<u8>> {
        self.0.work(weights, order).map_err(raised)
    }
}
