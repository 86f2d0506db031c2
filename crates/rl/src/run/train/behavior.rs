//! The behavior policy: how training acts in this thread, and what it keeps between steps.

use kestrel_env::{Observations, Rng, Step};
use serde::{Deserialize, Serialize};

use super::lagged_policy::LaggedPolicy;
use super::opponents::Opponents;
use super::policy_state::{NoteKind, Noted, PolicyStates};
use crate::Policy;
use crate::run::resources::gpu;

/// What a checkpoint keeps of it, beside the lagged weights.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BehaviorState {
    #[serde(rename = "carried")]
    policy_states: PolicyStates,
    /// ln mu of the latest action of each agent in each row, where stale weights chose it.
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
    pub(super) opponents: Opponents,
}

impl Behavior {
    /// With a `lag`, it acts on weights that are so many updates old.
    pub(super) fn new(
        policy: &mut Policy,
        lag: Option<usize>,
        opponents: Opponents,
        seed: u64,
    ) -> Self {
        let (policy_states, log_probs) = Default::default();
        Self {
            state: BehaviorState { policy_states, log_probs, rng: Rng::stream(seed, "acting") },
            lagged: lag.map(|lag| LaggedPolicy::new(policy, lag)),
            scratch: Vec::new(),
            opponents,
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
        self.scratch.resize(obs.rows() * policy.agent_states.len(), 0.0);
        lagged.policy.act(obs, Some(rng), state, actions, &mut self.scratch);
        log_probs.clear();
        log_probs.extend(self.scratch.iter().copied().map(Some));
    }

    /// After [`Behavior::act`], lets the pool make the moves of a `step` that are its own.
    #[inline]
    pub(crate) fn play_opponents(&mut self, policy: &Policy, step: &mut Step) {
        self.opponents.act(policy, step, &mut self.state.policy_states, &mut self.state.rng);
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

    /// Forgets ln mu of the actions that it chose for the `agents` of a `row`, since others were taken.
    pub(crate) fn forget_log_probs(&mut self, row: usize, agents: usize) {
        self.state.log_probs.iter_mut().skip(row * agents).take(agents).for_each(|own| *own = None);
    }

    /// Takes in the step that followed [`Behavior::act`], and writes what is stored beside it to `noted`.
    #[inline]
    pub(super) fn commit(
        &mut self,
        step: &Step,
        policy: &Policy,
        kind: NoteKind,
        noted: &mut Noted,
    ) {
        let BehaviorState { policy_states, log_probs, .. } = &mut self.state;
        noted.memories.clear();
        noted.notes.clear();
        policy_states.note(&policy.agent_states, kind, noted);
        if kind == NoteKind::LogProb {
            noted.notes.extend(log_probs.drain(..).map(|x| x.unwrap_or(f32::NAN)));
        }
        policy_states.commit(step, policy.state_size());
    }
}
