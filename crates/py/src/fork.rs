//! A forked process has copies of its parent's objects, which must leave the parent's things alone.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static GENERATION: AtomicU64 = AtomicU64::new(0);

/// How many forks this process is from the one that imported the package. Unlike a process id, it
/// takes no system call.
pub(crate) fn generation() -> u64 {
    GENERATION.load(SeqCst)
}

pub(crate) fn count_fork() {
    GENERATION.fetch_add(1, SeqCst);
}

/// What may be used on in a forked process.
pub(crate) trait Forkable {
    /// Lets go of what belongs to the parent.
    fn leave_to_parent(&mut self) {}
}

impl Forkable for kestrel_rl::Policy {}

impl Forkable for kestrel_rl::Agent {
    fn leave_to_parent(&mut self) {
        Self::leave_to_parent(self);
    }
}
