//! Parameters: named tensors in one flat buffer, and gradients of the same layout.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::buffer::Buffer;
use crate::device::{Array, Backend, Device, Mirrored};
use crate::kernel::vectorized;
use crate::layout::{Layout, Tensor};

pub(crate) struct Values {
    pub(crate) numbers: Mirrored,
    /// Where passes through it have run, if not only on the CPU.
    device: Option<Device>,
    /// Rises with every write, so that a backward pass notices weights changed under it.
    pub(crate) version: u64,
}

impl Values {
    #[inline]
    pub(crate) fn data(&self) -> &[f32] {
        &self.numbers.data
    }
}

struct Shared {
    layout: Layout,
    values: RwLock<Values>,
}

/// A handle to named tensors in one flat buffer.
///
/// `clone` gives another handle to the same values, which is how an actor follows its learner.
/// [`Block::duplicate`] copies them.
#[derive(Clone)]
pub struct Block(Arc<Shared>);

impl Block {
    /// A block of one matrix, filled with `value`, for use with [`crate::Tape::parameter`].
    pub fn filled(name: &str, rows: usize, cols: usize, value: f32) -> Self {
        let block = Self::zeros(Layout::from_iter([(name.to_owned(), vec![rows, cols])]));
        block.update(|_, _, values| values.fill(value));
        block
    }

    pub(crate) fn zeros(layout: Layout) -> Self {
        let values = Values { numbers: Mirrored::zeros(layout.len), device: None, version: 0 };
        Self(Arc::new(Shared { layout, values: RwLock::new(values) }))
    }

    /// An independent copy.
    pub fn duplicate(&self) -> Self {
        let copy = Self::zeros(self.0.layout.clone());
        copy.move_toward(self, 1.0);
        copy
    }

    /// `self = (1 - tau) self + tau online`. A `tau` of 1 copies exactly.
    pub fn move_toward(&self, online: &Block, tau: f32) {
        assert!(!self.is(online), "a target must be a duplicate, not a clone");
        assert_eq!(self.len(), online.len(), "the blocks differ in size");
        let device = online.stored().device.clone();
        if device.and_then(|device| self.move_on(&device, online, tau)).is_some() {
            return;
        }
        let (target, online) = (&mut self.write().numbers, online.read());
        let (target, online) = (target.on_host(), online.data());
        if tau == 1.0 {
            return target.copy_from_slice(online);
        }
        vectorized!({
            for (target, &online) in target.iter_mut().zip(online) {
                // Not fused, so that a device rounds in the same way.
                *target += tau * (online - *target);
            }
        });
    }

    fn move_on(&self, device: &Device, online: &Block, tau: f32) -> Option<()> {
        device.attempt(|backend| {
            let online = online.on(device, backend);
            let blend = || backend.blend(&self.on(device, backend), &online, tau);
            let moved = if tau == 1.0 { online.clone() } else { blend() };
            self.write().numbers.replace(device, moved);
            Ok(())
        })
    }

    /// Calls `visit` with the name, shape and values of each tensor, in a fixed order.
    pub fn update(&self, visit: impl FnMut(&str, &[usize], &mut [f32])) {
        self.split(self.write().numbers.on_host(), visit);
    }

    /// Visits any buffer with this block's layout as tensors.
    pub(crate) fn split(
        &self,
        flat: &mut [f32],
        mut visit: impl FnMut(&str, &[usize], &mut [f32]),
    ) {
        for tensor in self.tensors() {
            visit(&tensor.name, &tensor.shape, &mut flat[tensor.range.clone()]);
        }
    }

    /// The length of its buffer.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.layout.len
    }

    #[inline]
    pub(crate) fn is(&self, other: &Block) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[inline]
    pub(crate) fn tensors(&self) -> &[Tensor] {
        &self.0.layout.tensors
    }

    /// The host's copy, brought up to date.
    #[inline]
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Values> {
        let values = self.stored();
        if !values.numbers.is_behind() {
            return values;
        }
        drop(values);
        self.stored_mut().numbers.fetch();
        self.stored()
    }

    /// The device's copy, brought up to date.
    pub(crate) fn on(&self, device: &Device, backend: &dyn Backend) -> Array {
        let mut values = self.stored_mut();
        values.device = Some(device.clone());
        values.numbers.on_device(backend)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Values> {
        let mut values = self.stored_mut();
        values.version += 1;
        values
    }

    /// For running statistics, which no backward pass reads.
    pub(crate) fn write_statistics(&self) -> RwLockWriteGuard<'_, Values> {
        self.stored_mut()
    }

    #[inline]
    fn stored(&self) -> RwLockReadGuard<'_, Values> {
        self.0.values.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn stored_mut(&self) -> RwLockWriteGuard<'_, Values> {
        self.0.values.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The gradient of a loss for some blocks. [`crate::Var::backward`] adds to it.
pub struct Gradients {
    pub(crate) blocks: Vec<(Block, Buffer)>,
    /// For each block, the gradient that a device holds in place of the host.
    pub(crate) placed: Vec<Option<(Device, Array)>>,
}

impl Gradients {
    /// Zeros for each of `blocks`.
    pub fn new<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Self {
        let blocks: Vec<_> =
            blocks.into_iter().map(|b| (b.clone(), Buffer::zeros(b.len()))).collect();
        Self { placed: vec![None; blocks.len()], blocks }
    }

    /// Calls `visit` with the name, shape and gradient of each tensor, block after block.
    pub fn update(&mut self, mut visit: impl FnMut(&str, &[usize], &mut [f32])) {
        for ((block, gradient), placed) in self.blocks.iter_mut().zip(&mut self.placed) {
            let fetch =
                |(device, own): (Device, Array)| device.attempt(|gpu| gpu.download(&[&own]));
            if let Some(own) = placed.take().and_then(fetch) {
                gradient.iter_mut().zip(&own[0]).for_each(|(sum, own)| *sum += own);
            }
            block.split(gradient, &mut visit);
        }
    }

    pub(crate) fn add_placed(
        &mut self,
        block: &Block,
        (device, backend): (&Device, &dyn Backend),
        gradient: Array,
    ) {
        let Some(at) = self.blocks.iter().position(|(ours, _)| ours.is(block)) else { return };
        let sum = self.placed[at].as_ref().map(|(_, sum)| backend.add(sum, &gradient));
        self.placed[at] = Some((device.clone(), sum.unwrap_or(gradient)));
    }

    pub(crate) fn of_both(&mut self, blocks: [&Block; 2]) -> [Option<&mut [f32]>; 2] {
        let mut found = [None, None];
        for (ours, values) in &mut self.blocks {
            if let Some(place) = blocks.iter().position(|block| ours.is(block)) {
                found[place].get_or_insert(&mut **values);
            }
        }
        found
    }

    #[inline]
    pub(crate) fn of(&mut self, block: &Block) -> Option<&mut [f32]> {
        self.blocks.iter_mut().find(|(ours, _)| ours.is(block)).map(|(_, values)| &mut **values)
    }
}
