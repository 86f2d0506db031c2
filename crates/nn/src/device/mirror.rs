//! Numbers that the host and a device both hold, and that cross only when the other side reads them.

use super::{Array, Backend, Device};
use crate::buffer::Buffer;

pub(crate) struct Mirrored {
    /// Out of date while it [`Mirrored::is_behind`].
    pub(crate) data: Buffer,
    /// The device's copy, if that is up to date.
    copy: Option<Array>,
    /// Whose copy is newer than the host's.
    ahead: Option<Device>,
}

impl Mirrored {
    pub(crate) fn zeros(len: usize) -> Self {
        Self { data: Buffer::zeros(len), copy: None, ahead: None }
    }

    #[inline]
    pub(crate) fn is_behind(&self) -> bool {
        self.ahead.is_some()
    }

    /// Brings the host's copy up to date. If that fails, it keeps its older values.
    #[cold]
    pub(crate) fn fetch(&mut self) {
        let Some((device, copy)) = self.ahead.take().zip(self.copy.as_ref()) else { return };
        if let Some(values) = device.fetch(copy) {
            self.data.copy_from_slice(&values);
        }
    }

    /// The host's copy, to be changed.
    #[inline]
    pub(crate) fn on_host(&mut self) -> &mut [f32] {
        if self.is_behind() {
            self.fetch();
        }
        self.copy = None;
        &mut self.data
    }

    pub(crate) fn on_device(&mut self, backend: &dyn Backend) -> Array {
        self.copy.get_or_insert_with(|| backend.upload(&self.data)).clone()
    }

    /// Takes new values that `device` has computed.
    pub(crate) fn replace(&mut self, device: &Device, values: Array) {
        (self.copy, self.ahead) = (Some(values), Some(device.clone()));
    }
}
