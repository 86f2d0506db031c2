//! The behaviour policy: how training acts in this thread, and what it keeps between steps.

use kestrel_env::{Observations, Rng, Step};
use serde::{Deserialize, Serialize};

use super::lagged_policy::LaggedPolicy;
use super::policy_state::{NoteKind, PolicyStates};
use crate::Policy;
use crate::data::Extras;
use crate::run::resources::gpu;

/// What a checkpoint keeps of it, beside the lagged weights.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BehaviorState {
    #[serde(rename = "carried")]
    policy_states: PolicyStates,
    /// ln mu of the latest action in each row, where stale weights chose it.
    log_probs: Vec<Option<f32>>,
    #[serde(rename = "acting")]
    rng: Rng,
}

pub(crate) struct Behavior {
    pub(super) state: BehaviorState,
    /// What acts in place of the learner's policy, if actors run in turn with it.
    pub(super) lagged: Option<LaggedPolicy>,
    /// Where that writes ln mu.
    scratch: Vec<f32>,
}

impl Behavior {
    /// With a `lag`, it acts on weights that are so many updates old.
    pub(super) fn new(policy: &mut Policy, lag: Option<usize>, seed: u64) -> Self {
        let (policy_states, log_probs) = Default::default();
        Self {
            state: BehaviorState { policy_states, log_probs, rng: Rng::stream(seed, "acting") },
            lagged: lag.map(|lag| LaggedPolicy::new(policy, lag)),
            scratch: Vec::new(),
        }
    }

    /// Writes an exploring action for each row.
    #[inline]
    pub(crate) fn act(&mut self, policy: &mut Policy, obs: &Observations, actions: &mut [f32]) {
        let BehaviorState { policy_states, log_probs, rng } = &mut self.state;
        let state = policy_states.propose(obs.rows(), policy.state_size());
        let Some(lagged) = &mut self.lagged else {
            policy.begin_training_passes(gpu::ROWS_TO_ACT);
            policy.act(obs, Some(rng), state, actions, &mut []);
            return policy.end_training_passes();
        };
        self.scratch.resize(obs.rows(), 0.0);
        lagged.policy.act(obs, Some(rng), state, actions, &mut self.scratch);
        log_probs.clear();
        log_probs.extend(self.scratch.iter().copied().map(Some));
    }

    /// Moves the policy's state on for a step whose actions it did not choose. It overwrites `scratch`.
    pub(crate) fn advance_state(
        &mut self,
        policy: &mut Policy,
        obs: &Observations,
        scratch: &mut [f32],
    ) {
        let log_probs = std::mem::take(&mut self.state.log_probs);
        self.act(policy, obs, scratch);
        self.state.log_probs = log_probs;
    }

    /// New episodes begin everywhere.
    pub(crate) fn reset(&mut self) {
        self.state.policy_states.reset();
    }

    /// ln mu of the action that it chose for `row`, which holds only if that action is taken.
    pub(crate) fn log_prob_mut(&mut self, row: usize) -> Option<&mut Option<f32>> {
        self.state.log_probs.get_mut(row)
    }

    /// Takes in the step that followed [`Behavior::act`], and writes what is stored beside it to `extras`.
    #[inline]
    pub(super) fn commit(
        &mut self,
        step: &Step,
        policy: &Policy,
        kind: NoteKind,
        extras: &mut Extras,
    ) {
        let BehaviorState { policy_states, log_probs, .. } = &mut self.state;
        let (size, memory) = (policy.state_size(), policy.memory_size());
        extras.memories.clear();
        policy_states.append_memories(size, memory, &mut extras.memories);
        extras.notes.clear();
        match kind {
            NoteKind::Nothing => {}
            NoteKind::LogProb => {
                extras.notes.extend(log_probs.drain(..).map(|x| x.unwrap_or(f32::NAN)))
            }
            NoteKind::State { with_before } => {
                policy_states.append_notes(size, memory, with_before, &mut extras.notes)
            }
        }
        policy_states.commit(step, size);
    }
}
