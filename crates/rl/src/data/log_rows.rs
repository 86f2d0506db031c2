//! Which transitions of a store came from a log.

use crate::state::{State, Visitor};

/// They are the store's first, and are never replaced.
#[derive(Default)]
pub(super) struct LogRows {
    pub(super) trained: Vec<u32>,
    /// Those that are only measured on.
    pub(super) held_out: Vec<u32>,
}

impl LogRows {
    pub(super) fn len(&self) -> usize {
        self.trained.len() + self.held_out.len()
    }

    pub(super) fn is_valid(&self, stored: usize) -> bool {
        self.len() <= stored
            && (self.held_out.is_empty() || !self.trained.is_empty())
            && self.trained.iter().chain(&self.held_out).all(|&t| (t as usize) < self.len())
    }
}

impl State for LogRows {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("trained", &mut self.trained);
        visitor.column("held_out", &mut self.held_out);
    }
}
