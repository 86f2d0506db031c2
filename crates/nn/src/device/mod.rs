//! A second place for large networks to run.
//!
//! Losses stay on the tape. A pass through a large network is one operation on it, whose weights,
//! activations, gradients and moments stay in the device's memory.

#[cfg(feature = "gpu")]
mod burn;
mod mirror;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::conv::Conv;
use crate::optimizer::Step;
use crate::stack::Stack;
pub(crate) use mirror::Mirrored;

/// Numbers in a device's memory, which never change. Only the backend that made them knows their type.
pub(crate) type Array = Arc<dyn Any + Send + Sync>;

/// What a forward pass gave, and what its backward pass needs.
pub(crate) struct Pass {
    pub(crate) output: Array,
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only a backend reads it"))]
    pub(crate) kept: Box<dyn Any + Send>,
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

    fn convolve(&self, conv: &Conv, parameters: &Array, images: &[u8]) -> Pass;
    /// The gradient of the parameters.
    fn convolve_backward(&self, conv: &Conv, pass: &Pass, dy: &Array) -> Array;
    fn forward(&self, stack: &Stack, parameters: &Array, input: &Array) -> Pass;
    fn backward(&self, pass: &Pass, dy: &Array, wanted: Slopes<bool>) -> Slopes<Option<Array>>;

    fn add(&self, a: &Array, b: &Array) -> Array;
    /// `from + tau (to - from)`
    fn blend(&self, from: &Array, to: &Array, tau: f32) -> Array;
    /// A few numbers whose sum is the squared norm.
    fn squares(&self, values: &Array) -> Array;
    /// The weights and both moments after a step.
    fn step(&self, step: &Step, gradient: &Array, before: [&Array; 3]) -> [Array; 3];
}

/// The hardware behind a [`Device`].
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
    fn of_work(text: &str) -> Self {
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

struct Shared {
    backend: &'static dyn Backend,
    failure: OnceLock<DeviceError>,
    /// Why some numbers could not be brought back.
    loss: OnceLock<DeviceError>,
    is_used: AtomicBool,
}

/// One user's handle to the GPU, for [`crate::Tape::place_on`].
///
/// After a failure it takes no more work, passes run on the CPU, and optimisers refuse to step. So no
/// formula has to handle an error, and whoever owns the networks asks [`Device::check`].
#[derive(Clone)]
pub struct Device(Arc<Shared>);

impl Device {
    /// The most capable adapter, which is opened once in a process.
    pub fn gpu() -> Result<Self, DeviceError> {
        check_process()?;
        #[cfg(feature = "gpu")]
        let backend = burn::open();
        #[cfg(not(feature = "gpu"))]
        let backend = Err(DeviceError::NotBuilt);
        let (failure, loss, is_used) = Default::default();
        Ok(Self(Arc::new(Shared { backend: backend?, failure, loss, is_used })))
    }

    /// What it runs on.
    pub fn adapter(&self) -> &Adapter {
        self.0.backend.adapter()
    }

    /// The first failure.
    pub fn check(&self) -> Result<(), DeviceError> {
        self.0.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The first failure that has left the CPU with weights that are out of date.
    pub fn check_fetches(&self) -> Result<(), DeviceError> {
        self.0.loss.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether any network has been large enough to run on it.
    pub fn is_used(&self) -> bool {
        self.0.is_used.load(Ordering::Relaxed)
    }

    /// What `work` gives, unless it or earlier work fails.
    pub(crate) fn attempt<T>(
        &self,
        work: impl FnOnce(&dyn Backend) -> Result<T, String>,
    ) -> Option<T> {
        self.check().ok()?;
        self.0.is_used.store(true, Ordering::Relaxed);
        self.guarded(work).ok()
    }

    /// The values of an array, which outlive a failure of other work.
    pub(crate) fn fetch(&self, array: &Array) -> Option<Vec<f32>> {
        let fetched = self.guarded(|backend| backend.download(&[array]));
        fetched.map_err(|error| self.0.loss.set(error)).ok()?.pop()
    }

    fn guarded<T>(
        &self,
        work: impl FnOnce(&dyn Backend) -> Result<T, String>,
    ) -> Result<T, DeviceError> {
        let outcome = check_process().and_then(|()| {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(self.0.backend)));
            let outcome = outcome.unwrap_or_else(|panic| Err(text_of(&*panic)));
            outcome.map_err(|text| DeviceError::of_work(&text))
        });
        outcome.inspect_err(|error| drop(self.0.failure.set(error.clone())))
    }
}

/// A fork has none of the threads that serve the GPU, and would wait for them for ever.
fn check_process() -> Result<(), DeviceError> {
    static OWNER: OnceLock<u32> = OnceLock::new();
    let is_owner = *OWNER.get_or_init(std::process::id) == std::process::id();
    if is_owner { Ok(()) } else { Err(DeviceError::Forked) }
}

fn text_of(panic: &dyn Any) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref().copied()).unwrap_or("no cause is given").to_owned()
}
