//! A value that Python threads take turns with.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread::{self, ThreadId};

use kestrel_rl::host::ACTOR_THREAD;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::exit::Working;
use crate::fork::{Forkable, generation};

pub(crate) struct Shared<T> {
    /// It is taken out only to be dropped.
    value: Option<Mutex<T>>,
    /// The [`generation`] of the process that made it, and of the one that last used it.
    made_in: u64,
    used_in: AtomicU64,
    /// Held while waiting for the value, so that a training loop cannot take it back first.
    queue: Mutex<()>,
    holder: Mutex<Option<ThreadId>>,
    /// Whether it waits for actors, which must therefore not wait for it.
    pub(crate) has_actors: AtomicBool,
}

pub(crate) struct Held<'a, T> {
    value: MutexGuard<'a, T>,
    shared: &'a Shared<T>,
    _working: Working,
}

impl<T: Forkable> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        let (queue, holder, has_actors) = Default::default();
        let (value, made_in) = (Some(Mutex::new(value)), generation());
        Self { value, made_in, used_in: made_in.into(), queue, holder, has_actors }
    }

    pub(crate) fn hold(&self, py: Python) -> PyResult<Held<'_, T>> {
        let mutex = self.value.as_ref().expect("it is not dropped");
        if self.used_in.load(SeqCst) != generation() {
            self.adopt(mutex)?;
        }
        let us = Some(thread::current().id());
        if *self.holder() == us || (self.has_actors.load(SeqCst) && is_actor_thread()) {
            return Err(PyRuntimeError::new_err(
                "the agent is in the middle of a step, so its environment cannot use it; use it \
                 from a callback, or give the environment a saved Policy",
            ));
        }
        let _turn = self.queue.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        let value = mutex.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        *self.holder() = us;
        Ok(Held { value, shared: self, _working: Working::new() })
    }

    /// Makes the copy in a forked process its own. A thread that held a lock is not there to free it.
    fn adopt(&self, mutex: &Mutex<T>) -> PyResult<()> {
        let busy = || {
            PyRuntimeError::new_err(
                "the agent was in use when this process was forked, so this copy of it is not \
                 whole; load a saved one, or fork between calls or from a callback",
            )
        };
        let mut value = match mutex.try_lock() {
            Ok(value) => value,
            Err(TryLockError::Poisoned(value)) => value.into_inner(),
            Err(TryLockError::WouldBlock) => return Err(busy()),
        };
        if matches!(self.queue.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(busy());
        }
        value.leave_to_parent();
        self.used_in.store(generation(), SeqCst);
        Ok(())
    }
}

impl<T> Shared<T> {
    /// Whether it was made before this process was forked.
    pub(crate) fn is_inherited(&self) -> bool {
        self.made_in != generation()
    }

    fn holder(&self) -> MutexGuard<'_, Option<ThreadId>> {
        self.holder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for Shared<T> {
    /// An inherited value would wait for threads that only the parent has.
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        *self.shared.holder() = None;
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Whether this is the thread of an actor that runs beside its learner.
#[pyfunction]
pub(crate) fn is_actor_thread() -> bool {
    thread::current().name().is_some_and(|name| name.starts_with(ACTOR_THREAD))
}
