//! Runs, compared.

use std::path::PathBuf;

use kestrel_report::Options;
use pyo3::prelude::*;

use crate::errors::{input_error, raised};

#[pyclass(frozen, module = "kestrel_rl._native")]
pub(crate) struct Report(kestrel_report::Report);

#[pymethods]
impl Report {
    #[new]
    fn new(
        py: Python,
        dirs: Vec<PathBuf>,
        group_by: Vec<String>,
        metric: Option<String>,
    ) -> PyResult<Self> {
        let report = py.detach(|| kestrel_report::Report::of(&dirs, &Options { group_by, metric }));
        report.map(Self).map_err(|refusal| input_error!("{}", refusal.0))
    }

    fn page(&self) -> String {
        self.0.page()
    }

    fn table(&self) -> String {
        self.0.notes().fold(self.0.table(), |text, note| format!("{text}\nnote: {note}"))
    }

    fn summary(&self) -> String {
        serde_json::Value::from(self.0.summary()).to_string()
    }

    fn save(&self, path: PathBuf, by_time: bool) -> PyResult<()> {
        kestrel_cli::write_report(&self.0, &path, by_time).map_err(raised)
    }
}

/// [`kestrel_rl::host::holds_run`]
#[pyfunction]
pub(crate) fn holds_run(dir: PathBuf) -> bool {
    kestrel_rl::host::holds_run(&dir)
}
