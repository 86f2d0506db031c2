//! The room that passes work in.

use crate::buffer::Buffer;
use crate::kernel::active::ActiveUnits;
use crate::kernel::pool::ThreadPool;
use crate::precision::Precision;

/// Buffers and threads that every pass on a tape reuses.
pub(crate) struct Workspace {
    pub(crate) pool: ThreadPool,
    pub(crate) precision: Precision,
    pub(crate) scratch: Buffer,
    /// The gradients of two neighbouring layers' outputs.
    pub(crate) deltas: [Buffer; 2],
    /// A gradient that is not yet where it belongs, such as that of a noisy stack's perturbed parameters.
    pub(crate) partial: Buffer,
    pub(crate) active: ActiveUnits,
    /// The gradients that skip residual blocks.
    pub(crate) skipped: Buffer,
    /// Room for the transpose of a gradient of weights.
    pub(crate) transposed: Buffer,
    /// Room for a right operand in bf16.
    pub(crate) packed: Buffer,
    /// Where the patches of some images start, and where each value of one lies from there.
    pub(crate) offsets: [Vec<u32>; 2],
    /// One for each of the threads that run a whole pass each.
    apart: Vec<Workspace>,
}

impl Workspace {
    pub(crate) fn new(threads: usize) -> Self {
        let (scratch, deltas, partial, active, skipped, transposed, packed, offsets, apart) =
            Default::default();
        Self {
            pool: ThreadPool::new(threads),
            precision: Precision::F32,
            scratch,
            deltas,
            partial,
            active,
            skipped,
            transposed,
            packed,
            offsets,
            apart,
        }
    }

    pub(crate) fn has_used_bf16(&self) -> bool {
        !self.packed.is_empty() || self.apart.iter().any(Self::has_used_bf16)
    }

    pub(crate) fn apart(&mut self, threads: usize) -> (&mut ThreadPool, &mut [Self]) {
        self.apart.resize_with(threads.max(self.apart.len()), || Self::new(1));
        self.apart.iter_mut().for_each(|own| own.precision = self.precision);
        (&mut self.pool, &mut self.apart[..threads])
    }
}
