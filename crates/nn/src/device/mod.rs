//! A second place for large networks to run.
//!
//! Losses stay on the tape. A pass through a large network is one operation on it, whose weights,
//! activations, gradients and moments stay in the device's memory.

mod backend;
#[cfg(feature = "gpu")]
mod burn;
mod handle;
mod mirror;

pub use backend::{Adapter, DeviceError};
pub(crate) use backend::{Array, Backend, Convolutions, Pass, Slopes};
pub use handle::Device;
pub(crate) use mirror::Mirrored;
