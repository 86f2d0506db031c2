//! A value that Python threads take turns with.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use kestrel_rl::host::ACTOR_THREAD;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::exit::Working;

pub(crate) struct Shared<T> {
    value: Mutex<T>,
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

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        let (queue, holder, has_actors) = Default::default();
        Self { value: Mutex::new(value), queue, holder, has_actors }
    }

    pub(crate) fn hold(&self, py: Python) -> PyResult<Held<'_, T>> {
        let us = Some(thread::current().id());
        let is_actor =
            || thread::current().name().is_some_and(|name| name.starts_with(ACTOR_THREAD));
        if *self.holder() == us || (self.has_actors.load(SeqCst) && is_actor()) {
            return Err(PyRuntimeError::new_err(
                "the agent is in the middle of a step, so its environment cannot use it; use it \
                 from a callback, or give the environment a saved Policy",
            ));
        }
        let _turn = self.queue.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        let value = self.value.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        *self.holder() = us;
        Ok(Held { value, shared: self, _working: Working::new() })
    }

    fn holder(&self) -> MutexGuard<'_, Option<ThreadId>> {
        self.holder.lock().unwrap_or_else(PoisonError::into_inner)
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
