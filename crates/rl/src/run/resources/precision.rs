//! The precision of a run: choosing it, and what its user is told.

use kestrel_nn::Precision;

use crate::algo::Precision::{Auto, Bf16, F32};
use crate::algo::{Device, Run};
use crate::{Policy, Result, error::invalid};

pub(crate) fn choose(run: &Run) -> Result<Precision> {
    match (run.precision, run.device) {
        (Auto | F32, _) => Ok(Precision::F32),
        (Bf16, Device::Gpu) => {
            Err(invalid!("the GPU trains in f32 alone; set precision to f32, or device to cpu"))
        }
        (Bf16, Device::Cpu) => Precision::bf16().ok_or_else(|| {
            invalid!("bf16 needs AVX-512 BF16, which this processor lacks; set precision to f32")
        }),
    }
}

/// A warning, if bf16 was asked for and no update so far has used it.
pub(crate) fn idle_warning(run: &Run, policy: &Policy) -> Option<String> {
    (run.precision == Bf16 && !policy.tape.has_used_bf16()).then(|| {
        "precision=bf16 has no effect on the agent's networks, since it takes only layers of 8,192 \
         weights or more, with at least 32 inputs, outputs and rows; set precision to f32"
            .into()
    })
}
