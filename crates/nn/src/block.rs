//! Parameters: named tensors in one flat buffer, and gradients of the same layout.

use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::buffer::{Buffer, LINE};
use crate::kernel::vectorized;

#[derive(Clone)]
pub(crate) struct Tensor {
    name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) range: Range<usize>,
}

pub(crate) struct Values {
    pub(crate) data: Buffer,
    /// Rises with every write, so that a backward pass notices weights changed under it.
    pub(crate) version: u64,
}

struct Shared {
    tensors: Vec<Tensor>,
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
        let block = Self::zeros([(name.to_owned(), vec![rows, cols])]);
        block.update(|_, _, values| values.fill(value));
        block
    }

    /// Each tensor starts on a cache line. The gaps hold zeros, and their gradient is zero.
    pub(crate) fn zeros(shapes: impl IntoIterator<Item = (String, Vec<usize>)>) -> Self {
        let mut len = 0;
        let place = |(name, shape): (String, Vec<usize>)| {
            let range = len..len + shape.iter().product::<usize>();
            len = range.end.next_multiple_of(LINE);
            Tensor { name, shape, range }
        };
        let tensors = shapes.into_iter().map(place).collect();
        let values = RwLock::new(Values { data: Buffer::zeros(len), version: 0 });
        Self(Arc::new(Shared { tensors, values }))
    }

    /// An independent copy.
    pub fn duplicate(&self) -> Self {
        let copy = Self::zeros(self.tensors().iter().map(|t| (t.name.clone(), t.shape.clone())));
        copy.move_toward(self, 1.0);
        copy
    }

    /// `self = (1 - tau) self + tau online`. A `tau` of 1 copies exactly.
    pub fn move_toward(&self, online: &Block, tau: f32) {
        assert!(!self.is(online), "a target must be a duplicate, not a clone");
        let (target, online) = (&mut *self.write().data, &*online.read().data);
        assert_eq!(target.len(), online.len(), "the blocks differ in size");
        if tau == 1.0 {
            return target.copy_from_slice(online);
        }
        vectorized!({
            for (target, &online) in target.iter_mut().zip(online) {
                *target = tau.mul_add(online - *target, *target);
            }
        });
    }

    /// Calls `visit` with the name, shape and values of each tensor, in a fixed order.
    pub fn update(&self, visit: impl FnMut(&str, &[usize], &mut [f32])) {
        self.split(&mut self.write().data, visit);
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

    pub(crate) fn zeros_like(&self) -> Buffer {
        Buffer::zeros(self.read().data.len())
    }

    #[inline]
    pub(crate) fn is(&self, other: &Block) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[inline]
    pub(crate) fn tensors(&self) -> &[Tensor] {
        &self.0.tensors
    }

    #[inline]
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Values> {
        self.0.values.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Values> {
        let mut values = self.0.values.write().unwrap_or_else(PoisonError::into_inner);
        values.version += 1;
        values
    }
}

/// The gradient of a loss for some blocks. [`crate::Var::backward`] adds to it.
pub struct Gradients {
    pub(crate) blocks: Vec<(Block, Buffer)>,
}

impl Gradients {
    /// Zeros for each of `blocks`.
    pub fn new<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Self {
        Self { blocks: blocks.into_iter().map(|b| (b.clone(), b.zeros_like())).collect() }
    }

    /// Calls `visit` with the name, shape and gradient of each tensor, block after block.
    pub fn update(&mut self, mut visit: impl FnMut(&str, &[usize], &mut [f32])) {
        for (block, gradient) in &mut self.blocks {
            block.split(gradient, &mut visit);
        }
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
