//! Settings, which cross from Python as JSON.

use kestrel_rl::Settings;
use pyo3::prelude::*;
use serde_json::{Map, Value};

use crate::errors::{input_error, raised};

pub(crate) fn parsed(settings: &str) -> PyResult<Map<String, Value>> {
    serde_json::from_str(settings)
        .map_err(|error| input_error!("the settings cannot be read: {error}"))
}

pub(crate) fn set_all(settings: &mut Settings, changes: &str) -> PyResult<()> {
    let mut changes = parsed(changes)?.into_iter();
    changes.try_for_each(|(key, value)| settings.set(&key, value).map(drop)).map_err(raised)
}
