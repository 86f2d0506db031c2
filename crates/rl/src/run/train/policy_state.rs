//! The policy's state in each training environment, such as its recurrent state or the option that it follows.

use kestrel_env::Step;
use serde::{Deserialize, Serialize};

/// What an algorithm notes of each step, beside the recurrent state.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum NoteKind {
    Nothing,
    /// ln mu(a | s)
    LogProb,
    /// The rest of the state after acting, and `with_before` the one before it first.
    State {
        with_before: bool,
    },
}

/// Acting proposes a state, and only a step that is really taken commits it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PolicyStates {
    committed: Vec<f32>,
    proposed: Vec<f32>,
}

impl PolicyStates {
    /// A copy of the first `rows` states, of `size` numbers each, for acting to move on.
    #[inline]
    pub(crate) fn propose(&mut self, rows: usize, size: usize) -> &mut [f32] {
        self.committed.resize(self.committed.len().max(rows * size), 0.0);
        self.proposed.clear();
        self.proposed.extend_from_slice(&self.committed[..rows * size]);
        &mut self.proposed
    }

    /// Adds the first `memory` numbers of each row's state before acting to `memories`.
    pub(crate) fn append_memories(&self, size: usize, memory: usize, memories: &mut Vec<f32>) {
        self.committed
            .chunks_exact(size.max(1))
            .for_each(|state| memories.extend(&state[..memory]));
    }

    /// Adds the rest of each row's state after acting to `notes`, and `with_before` the one before it first.
    pub(crate) fn append_notes(
        &self,
        size: usize,
        memory: usize,
        with_before: bool,
        notes: &mut Vec<f32>,
    ) {
        let states = self.committed.chunks_exact(size).zip(self.proposed.chunks_exact(size));
        for (before, after) in states {
            notes.extend(before[memory..].iter().filter(|_| with_before).chain(&after[memory..]));
        }
    }

    /// Keeps the proposal for each transition, or zeros where its episode has ended.
    #[inline]
    pub(crate) fn commit(&mut self, step: &Step, size: usize) {
        if size == 0 {
            return;
        }
        let states = self.committed.chunks_exact_mut(size).zip(self.proposed.chunks_exact(size));
        for (row, (committed, proposed)) in (0..step.rows()).zip(states) {
            match (step.alive[row], step.ended(row)) {
                (true, false) => committed.copy_from_slice(proposed),
                (true, true) => committed.fill(0.0),
                (false, _) => {}
            }
        }
    }

    /// New episodes begin everywhere.
    pub(crate) fn reset(&mut self) {
        self.committed.fill(0.0);
    }
}
