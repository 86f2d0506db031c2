//! Cache-line-aligned storage, so that no vector load straddles two lines.

use std::ops::{Deref, DerefMut};

/// Values in one cache line.
pub(crate) const LINE: usize = 16;

/// A growable run of `f32` that starts on a cache line.
#[derive(Default)]
pub(crate) struct Buffer {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub(crate) fn zeros(len: usize) -> Self {
        let storage = vec![0.0; len + LINE];
        let start = storage.as_ptr().align_offset(LINE * size_of::<f32>());
        Self { storage, start, len }
    }

    /// The first `len` values, after growing if need be. Earlier contents are kept.
    #[inline]
    pub(crate) fn first(&mut self, len: usize) -> &mut [f32] {
        if len > self.len {
            self.grow(len);
        }
        &mut self[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        let mut larger = Self::zeros(len.max(2 * self.len));
        larger[..self.len].copy_from_slice(self);
        *self = larger;
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..self.start + self.len]
    }
}
