//! The GPU, through Burn's tensors on wgpu: Vulkan, Metal or DirectX 12.
//!
//! Backward passes are written out, so Burn keeps no graph. Its autotuning is off, since kernels that
//! are chosen by a stopwatch would round differently from run to run.

mod backend;
mod conv;
mod grids;
mod stack;
mod tensors;

pub(super) use backend::open;
