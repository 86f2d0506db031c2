//! The GPU of a run: opening it, and what its user is told.

use kestrel_nn::DeviceError;

use crate::algo::{Device, Run};
use crate::policy::gpu::failed;
use crate::{Error, Policy, Result};

/// Acting on fewer observations than this reads the CPU's copy of the weights.
pub(crate) const ROWS_TO_ACT: usize = 32;

pub(crate) fn open(run: &Run) -> Result<Option<kestrel_nn::Device>> {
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

/// Reports a failure of the GPU that `policy` trains on.
#[inline]
pub(crate) fn check(policy: &Policy) -> Result<()> {
    policy.gpu.as_ref().map_or(Ok(()), |gpu| gpu.check().map_err(failed))
}

pub(crate) fn name(policy: &Policy) -> Option<String> {
    let adapter = policy.gpu.as_ref()?.adapter();
    Some(format!("{} through {}", adapter.name, adapter.api))
}

/// A warning, if no update so far has used it.
pub(crate) fn idle_warning(policy: &Policy) -> Option<String> {
    policy.gpu.as_ref().filter(|gpu| !gpu.is_used()).map(|_| {
        "the GPU is idle, since it takes only CNNs and networks of 131,072 weights or more \
         without noise; set device to cpu"
            .into()
    })
}

/// A warning, if it is emulated.
pub(crate) fn software_warning(policy: &Policy) -> Option<String> {
    let adapter = policy.gpu.as_ref()?.adapter();
    adapter.is_software.then(|| {
        format!(
            "{} imitates a GPU in software, and is far slower than the CPU; install your \
             card's driver, or set device to cpu",
            adapter.name
        )
    })
}
