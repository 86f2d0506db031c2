//! A user's handle to a device, which remembers the first failure.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::backend::{Adapter, Array, Backend, DeviceError};

struct Shared {
    backend: &'static dyn Backend,
    failure: OnceLock<DeviceError>,
    /// Why some numbers could not be brought back.
    loss: OnceLock<DeviceError>,
    is_used: AtomicBool,
}

/// One user's handle to the GPU, for [`crate::Tape::place_on`].
///
/// After a failure it takes no more work, passes run on the CPU, and optimizers refuse to step. So no
/// formula has to handle an error, and whoever owns the networks asks [`Device::check`].
#[derive(Clone)]
pub struct Device(Arc<Shared>);

impl Device {
    /// The most capable adapter, which is opened once in a process.
    pub fn gpu() -> Result<Self, DeviceError> {
        check_process()?;
        #[cfg(feature = "gpu")]
        let backend = super::burn::open();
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
