//! The room that passes work in.

use crate::buffer::Buffer;
use crate::kernel::awake::Awake;
use crate::kernel::team::Team;

/// Buffers and threads that every pass on a tape reuses.
pub(crate) struct Workspace {
    pub(crate) team: Team,
    pub(crate) scratch: Buffer,
    /// The gradients of two neighbouring layers' outputs.
    pub(crate) deltas: [Buffer; 2],
    /// A gradient that is not yet where it belongs, such as that of a noisy stack's perturbed parameters.
    pub(crate) partial: Buffer,
    pub(crate) awake: Awake,
    /// Room for the transpose of a gradient of weights.
    pub(crate) turned: Buffer,
    /// One for each of the threads that run a whole pass each.
    apart: Vec<Workspace>,
}

impl Workspace {
    pub(crate) fn new(threads: usize) -> Self {
        let (scratch, deltas, partial, awake, turned, apart) = Default::default();
        Self { team: Team::new(threads), scratch, deltas, partial, awake, turned, apart }
    }

    pub(crate) fn apart(&mut self, threads: usize) -> (&mut Team, &mut [Self]) {
        self.apart.resize_with(threads.max(self.apart.len()), || Self::new(1));
        (&mut self.team, &mut self.apart[..threads])
    }
}
