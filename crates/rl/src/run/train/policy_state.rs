//! The policy's state in each training environment, such as its recurrent state or the option that it follows.

use kestrel_env::Step;
use serde::{Deserialize, Serialize};

use crate::policy::AgentState;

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

/// What is kept of acting beside a step: for each row, and in it for each of the policy's `agent_states`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Noted {
    /// What the algorithm notes.
    pub(crate) notes: Vec<f32>,
    /// The recurrent state before the step.
    pub(crate) memories: Vec<f32>,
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

    /// Takes back the proposal for one row, for other weights to move its state on.
    pub(super) fn propose_again(&mut self, row: usize, size: usize) -> &mut [f32] {
        let proposed = &mut self.proposed[row * size..][..size];
        proposed.copy_from_slice(&self.committed[row * size..][..size]);
        proposed
    }

    /// Adds each agent's memory before acting to `noted`, and any notes of this `kind` that its state holds.
    #[inline]
    pub(crate) fn note(&self, agents: &[AgentState], kind: NoteKind, noted: &mut Noted) {
        let Some(size) = agents.last().map(|last| last.range.end).filter(|&size| size > 0) else {
            return;
        };
        for (row, before) in self.committed.chunks_exact(size).enumerate() {
            for AgentState { range, memory } in agents {
                let own = range.start + memory..range.end;
                noted.memories.extend(&before[range.start..own.start]);
                if let NoteKind::State { with_before } = kind
                    && let Some(after) = self.proposed.get(row * size..(row + 1) * size)
                {
                    noted.notes.extend(
                        before[own.clone()].iter().filter(|_| with_before).chain(&after[own]),
                    );
                }
            }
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
