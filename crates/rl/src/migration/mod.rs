//! Brings a policy or a checkpoint of an earlier format up to the present one, as it is read.
//!
//! What does not fit here is left as it is, so that restoring it reports the damage.

mod format_1;
mod format_2;

use std::path::Path;

pub(crate) use format_1::{frames_to_steps, settings_of_format_1};
pub(crate) use format_2::settings_of_format_2;

use crate::Result;
use crate::tensor_file::TensorFile;

/// Opens `path`, or its file `in_run` if it is a run directory.
pub(crate) fn open(path: &Path, in_run: &str) -> Result<TensorFile> {
    let mut file = TensorFile::open(path, in_run)?;
    if file.version() < 2 {
        format_1::migrate(&mut file)?;
    }
    if file.version() < 3 {
        format_2::migrate(&mut file);
    }
    Ok(file)
}
