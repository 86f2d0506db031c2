//! The room that passes work in.

use crate::buffer::Buffer;
use crate::kernel::active::ActiveUnits;
use crate::kernel::pool::ThreadPool;

/// Buffers and threads that every pass on a tape reuses.
pub(crate) struct Workspace {
    pub(crate) pool: ThreadPool,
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
    /// One for each of the threads that run a whole pass each.
    apart: Vec<Workspace>,
}

impl Workspace {
    pub(crate) fn new(threads: usize) -> Self {
        let (scratch, deltas, partial, active, skipped, transposed, apart) = Default::default();
        Self {
            pool: ThreadPool::new(threads),
            scratch,
            deltas,
            partial,
            active,
            skipped,
            transposed,
            apart,
        }
    }

    pub(crate) fn apart(&mut self, threads: usize) -> (&mut ThreadPool, &mut [Self]) {
        self.apart.resize_with(threads.max(self.apart.len()), || Self::new(1));
        (&mut self.pool, &mut self.apart[..threads])
    }
}
