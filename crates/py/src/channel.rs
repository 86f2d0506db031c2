//! Messages between this process and one other, through memory that both have mapped. `_channel.py` makes it.
//!
//! The two take turns. One that waits spins for a moment, and then sleeps on a pipe, which also tells it if the other dies.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use kestrel_env::Step;
use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::shared::is_actor_thread;

/// A longer message goes in pieces.
const CAPACITY: usize = 1 << 20;
/// Long enough for the policy to act, or for a slower share of fast environments to finish.
const SPIN: Duration = Duration::from_micros(400);
const MAX_BACKOFF: u32 = 256;

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a box would be allocated at each step")]
pub(crate) enum Message<'a> {
    Request(Request<'a>),
    Stepped(Cow<'a, Step>),
    /// Why an environment's value was refused.
    Invalid(String),
    /// Whatever Python's two ends say to each other.
    Pickle(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// A call of a `VecEnv`, with what the caller's `Step` asks for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request<'a> {
    pub(crate) call: Call<'a>,
    pub(crate) restarts: bool,
    pub(crate) keeps_raw: bool,
    pub(crate) info_keys: Cow<'a, [String]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call<'a> {
    Reset(Cow<'a, [u64]>),
    Step(Cow<'a, [f64]>),
    Restart,
}

#[repr(C, align(128))]
struct Slot {
    /// One more than the length of the piece in `data`. While it is 0, `data` is the sender's, and otherwise the receiver's.
    filled: AtomicUsize,
    data: UnsafeCell<[u8; CAPACITY]>,
}

/// It starts as zeros. Each side receives in the slot of its own index.
#[repr(C)]
struct Memory {
    is_asleep: [AtomicU32; 2],
    is_closed: AtomicU32,
    slots: [Slot; 2],
}

/// Spinning is in vain when the other side is slow, or has no core. Each failure doubles the waits that go without it.
#[derive(Default)]
struct Spinner {
    backoff: u32,
    to_skip: u64,
}

impl Spinner {
    fn spin(&mut self, is_ready: impl Fn() -> bool) {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return;
        }
        let (start, mut is_late) = (Instant::now(), false);
        while !is_late && !is_ready() {
            if !(0..64).any(|_| (std::hint::spin_loop(), is_ready()).1) {
                std::thread::yield_now();
                is_late = start.elapsed() > SPIN;
            }
        }
        self.backoff =
            if is_late { (2 * self.backoff + 1).min(MAX_BACKOFF) } else { self.backoff / 2 };
        self.to_skip = if is_late { u64::from(self.backoff / 2) } else { 0 };
    }
}

struct End {
    /// The array keeps the mapping alive.
    _array: Py<PyArray1<u8>>,
    address: usize,
    side: usize,
    /// `() -> whether the other side still lives`, which returns once that has called `wake`.
    sleep: Py<PyAny>,
    wake: Py<PyAny>,
}

impl End {
    fn memory(&self) -> &Memory {
        // SAFETY: `Channel::new` checked its size and alignment, the array is alive, and any bytes are a valid `Memory`.
        unsafe { &*(self.address as *const Memory) }
    }

    /// Returns false if the channel closes first.
    fn wait(
        &self,
        py: Python,
        spinner: &mut Spinner,
        is_ready: impl Fn() -> bool,
    ) -> PyResult<bool> {
        let Memory { is_asleep, is_closed, .. } = self.memory();
        // A spin holds the interpreter, which other actors need.
        if !is_ready() && !is_actor_thread() {
            spinner.spin(&is_ready);
        }
        while !is_ready() {
            is_asleep[self.side].store(1, SeqCst);
            let is_open =
                is_ready() || (is_closed.load(SeqCst) == 0 && self.sleep.call0(py)?.extract(py)?);
            is_asleep[self.side].store(0, SeqCst);
            if !is_open {
                return Ok(is_ready());
            }
        }
        Ok(true)
    }

    fn wake_other(&self, py: Python) -> PyResult<()> {
        let is_asleep = &self.memory().is_asleep[1 - self.side];
        if is_asleep.load(SeqCst) == 1 && is_asleep.swap(0, SeqCst) == 1 {
            self.wake.call0(py)?;
        }
        Ok(())
    }
}

#[pyclass(module = "kestrel_rl._native")]
pub(crate) struct Channel {
    end: End,
    spinner: Spinner,
    bytes: Vec<u8>,
}

impl Channel {
    /// From now on this side sleeps whenever it waits.
    pub(crate) fn stop_spinning(&mut self) {
        self.spinner.to_skip = u64::MAX;
    }

    /// A side that has died is noticed by [`Channel::take`].
    pub(crate) fn put(&mut self, py: Python, message: &Message) -> PyResult<()> {
        let Self { end, spinner, bytes } = self;
        bytes.clear();
        *bytes =
            postcard::to_extend(message, std::mem::take(bytes)).expect("every length is known");
        let slot = &end.memory().slots[1 - end.side];
        // The last piece is shorter than the slot.
        for start in (0..=bytes.len()).step_by(CAPACITY) {
            if !end.wait(py, spinner, || slot.filled.load(SeqCst) == 0)? {
                break;
            }
            let piece = &bytes[start..bytes.len().min(start + CAPACITY)];
            // SAFETY: the slot is empty, so the other side leaves its data alone.
            let data = unsafe { &mut *slot.data.get() };
            data[..piece.len()].copy_from_slice(piece);
            slot.filled.store(piece.len() + 1, SeqCst);
            end.wake_other(py)?;
        }
        Ok(())
    }

    /// There is none if the other side has closed the channel, or died.
    pub(crate) fn take(&mut self, py: Python) -> PyResult<Option<Message<'static>>> {
        let Self { end, spinner, bytes } = self;
        let slot = &end.memory().slots[end.side];
        bytes.clear();
        while end.wait(py, spinner, || slot.filled.load(SeqCst) > 0)? {
            let len = slot.filled.load(SeqCst) - 1;
            // SAFETY: the slot is filled, so the other side leaves its data alone.
            let data = unsafe { &*slot.data.get() };
            bytes.extend_from_slice(&data[..len]);
            slot.filled.store(0, SeqCst);
            if len < CAPACITY {
                return postcard::from_bytes(bytes).map(Some).map_err(|_| out_of_turn());
            }
            end.wake_other(py)?;
        }
        Ok(None)
    }
}

#[pymethods]
impl Channel {
    /// The bytes that it needs.
    #[classattr]
    const SIZE: usize = size_of::<Memory>();

    #[new]
    fn new(array: Bound<PyArray1<u8>>, is_worker: bool, sleep: Py<PyAny>, wake: Py<PyAny>) -> Self {
        let address = array.data().expose_provenance();
        let fits = array.len() == Self::SIZE && array.is_c_contiguous();
        assert!(fits && address.is_multiple_of(align_of::<Memory>()), "it takes whole pages");
        let end = End { _array: array.unbind(), address, side: is_worker.into(), sleep, wake };
        Self { end, spinner: Spinner::default(), bytes: Vec::new() }
    }

    fn send(&mut self, py: Python, pickle: &[u8]) -> PyResult<()> {
        self.put(py, &Message::Pickle(pickle.to_vec()))
    }

    fn receive(&mut self, py: Python) -> PyResult<Option<Vec<u8>>> {
        self.take(py)?.map(Message::into_pickle).transpose()
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.end.memory().is_closed.store(1, SeqCst);
        self.end.wake_other(py)
    }
}

impl Message<'_> {
    pub(crate) fn into_pickle(self) -> PyResult<Vec<u8>> {
        if let Self::Pickle(bytes) = self { Ok(bytes) } else { Err(out_of_turn()) }
    }
}

fn out_of_turn() -> PyErr {
    PyRuntimeError::new_err("a worker's message is garbled; was Kestrel reinstalled while it ran?")
}
