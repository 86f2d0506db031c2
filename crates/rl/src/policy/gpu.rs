//! What it means for a policy that its newest weights may be on a GPU.

use kestrel_nn::{Device, DeviceError};

use super::Policy;
use super::file::Stored;
use crate::state::walk;
use crate::{Error, Result};

impl Policy {
    /// Refuses what has been computed from the CPU's copy of the weights, if that could not be renewed.
    #[inline]
    pub(crate) fn check_weights(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), Device::check_fetches).map_err(failed)
    }

    /// Brings every weight back from the GPU, if there is one.
    #[doc(hidden)]
    pub fn fetch(&mut self) -> Result<()> {
        if self.gpu.is_some() {
            walk(&mut Stored(self), |_, _| {});
        }
        self.check_weights()
    }
}

pub(crate) fn failed(error: DeviceError) -> Error {
    let remedy = match error {
        DeviceError::OutOfMemory(_) => "with a lower batch_size or n_envs",
        _ => "in a new process",
    };
    Error::Device(format!(
        "{error}; continue from the last checkpoint {remedy}, or with device set to cpu"
    ))
}
