//! The GPU of a run: opening it, and what its user is told.

use kestrel_nn::DeviceError;

use super::Agent;
use super::core::Core;
use crate::algo::{Device, Run};
use crate::policy::gpu::failed;
use crate::state::walk;
use crate::{Error, Result};

/// Acting on fewer observations than this reads the CPU's copy of the weights.
pub(super) const ROWS_TO_ACT: usize = 32;

pub(super) fn open(run: &Run) -> Result<Option<kestrel_nn::Device>> {
    let gpu = (run.device == Device::Gpu).then(kestrel_nn::Device::gpu);
    gpu.transpose().map_err(|error| Error::Invalid(explain(&error)))
}

fn explain(error: &DeviceError) -> String {
    let remedy = match error {
        DeviceError::NotBuilt => {
            "build with `cargo build --features gpu` or `pip install . -C build-args='--features gpu'`"
        }
        DeviceError::Forked => "start processes with spawn in place of fork",
        _ => "install your card's driver for Vulkan, Metal or DirectX 12",
    };
    format!("{error}; {remedy}, or set device to cpu")
}

impl Core {
    /// Reports a failure of the GPU, after which the last checkpoint is worth more than a new one.
    #[inline]
    pub(super) fn check_gpu(&mut self) -> Result<()> {
        let Some(Err(error)) = self.policy.gpu.as_ref().map(kestrel_nn::Device::check) else {
            return Ok(());
        };
        self.is_suspect = true;
        Err(failed(error))
    }

    /// Reads everything back, so that a failure comes before any file is replaced.
    pub(super) fn fetch_from_gpu(&mut self) -> Result<()> {
        if self.policy.gpu.is_some() {
            walk(self, |_, _| {});
        }
        self.check_gpu()
    }

    #[inline]
    pub(super) fn warn_if_gpu_is_idle(&mut self) {
        let is_first = !std::mem::replace(&mut self.has_tried_gpu, true);
        if is_first && self.policy.gpu.as_ref().is_some_and(|gpu| !gpu.is_used()) {
            self.log.warnings.push(
                "the GPU is idle, since it takes only CNNs and networks of 131,072 weights or more \
                 without noise; set device to cpu"
                    .into(),
            );
        }
    }
}

impl Agent {
    /// The name of the GPU that it trains on, if the setting `device` asks for one.
    pub fn gpu_name(&self) -> Option<String> {
        let adapter = self.core.policy.gpu.as_ref()?.adapter();
        Some(format!("{} through {}", adapter.name, adapter.api))
    }

    pub(super) fn warn_if_gpu_is_software(&mut self) {
        let adapter = self.core.policy.gpu.as_ref().map(|gpu| gpu.adapter().clone());
        if let Some(name) =
            adapter.filter(|adapter| adapter.is_software).map(|adapter| adapter.name)
        {
            self.warn(format!(
                "{name} imitates a GPU in software, and is far slower than the CPU; install your \
                 card's driver, or set device to cpu"
            ));
        }
    }
}
