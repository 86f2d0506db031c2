//! What a device can do, and how it fails.

use std::any::Any;
use std::sync::Arc;

use crate::conv::Layer;
use crate::layout::Tensor;
use crate::pixels::Pixels;
use crate::stack::plan::{Context, Plan};
use crate::step::Step;

/// Numbers in a device's memory, which never change. Only the backend that made them knows their type.
pub(crate) type Array = Arc<dyn Any + Send + Sync>;

/// What a forward pass gave, and what its backward pass needs.
pub(crate) struct Pass {
    pub(crate) output: Array,
    /// The block with its running statistics moved, if the pass moves any.
    pub(crate) tracked: Option<Array>,
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only a backend reads it"))]
    pub(crate) kept: Box<dyn Any + Send>,
}

/// Convolutions, apart from the values of their parameters.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only a backend reads it"))]
pub(crate) struct Convolutions<'a> {
    pub(crate) layers: &'a [Layer],
    pub(crate) pixels: &'a Pixels,
    pub(crate) tensors: &'a [Tensor],
}

/// The gradients that were asked of a backward pass.
pub(crate) struct Slopes<T> {
    pub(crate) input: T,
    pub(crate) parameters: T,
}

/// What a device can do. Arrays are flat, and parameters lie as they do in their block.
///
/// Work is queued, so a failure may show only at a later `download`, or as a panic.
pub(crate) trait Backend: Send + Sync {
    fn adapter(&self) -> &Adapter;
    fn upload(&self, values: &[f32]) -> Array;
    /// Waits once, for all of them.
    fn download(&self, arrays: &[&Array]) -> Result<Vec<Vec<f32>>, String>;

    fn convolve(&self, conv: Convolutions, parameters: &Array, images: &[u8]) -> Pass;
    /// The gradient of the parameters.
    fn convolve_backward(&self, conv: Convolutions, pass: &Pass, dy: &Array) -> Array;
    fn forward(&self, plan: &Plan, parameters: &Array, input: &Array, context: Context) -> Pass;
    fn backward(&self, pass: &Pass, dy: &Array, wanted: Slopes<bool>) -> Slopes<Option<Array>>;

    fn add(&self, a: &Array, b: &Array) -> Array;
    /// `from + tau (to - from)`
    fn blend(&self, from: &Array, to: &Array, tau: f32) -> Array;
    /// A few numbers whose sum is the squared norm.
    fn squares(&self, values: &Array) -> Array;
    /// The parameters, with the weights among these `tensors` multiplied by `factor`.
    fn decay(&self, tensors: &[Tensor], parameters: &Array, factor: f32) -> Array;
    /// The weights and both moments after a step.
    fn step(&self, step: &Step, gradient: &Array, before: [&Array; 3]) -> [Array; 3];
}

/// The hardware behind a `Device`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adapter {
    /// Its maker's name for it.
    pub name: String,
    /// The interface that reaches it, such as Vulkan.
    pub api: String,
    /// Whether it is a program that imitates a GPU on the CPU.
    pub is_software: bool,
}

/// Why there is no GPU, or why it stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// The feature `gpu` was off.
    #[error("this build has no GPU support")]
    NotBuilt,
    /// No adapter could be opened.
    #[error("no GPU was found ({0})")]
    NoAdapter(String),
    /// It belongs to the process that this one is a copy of.
    #[error("the GPU was opened before this process was forked")]
    Forked,
    /// An allocation was refused.
    #[error("the GPU has too little memory ({0})")]
    OutOfMemory(String),
    /// Anything else, such as a reset of the driver.
    #[error("the GPU failed ({0})")]
    Failed(String),
}

impl DeviceError {
    /// The layers above the driver report a chain of causes, and a lack of memory only in words.
    pub(super) fn of_work(text: &str) -> Self {
        let root = text.rsplit("Caused by:").next().unwrap_or(text);
        let cause = root.trim().lines().next().unwrap_or_default().to_owned();
        let words = text.to_ascii_lowercase();
        let signs = ["can't allocate", "out of device memory", "out of memory", "outofmemory"];
        match signs.iter().any(|sign| words.contains(sign)) {
            true => Self::OutOfMemory(cause),
            false => Self::Failed(cause),
        }
    }
}
