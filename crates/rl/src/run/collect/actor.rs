//! One actor: some environments, and a stale copy of the policy that steps them.
//!
//! All that passes between an actor and the learner is [`Weights`] one way and unrolls the other.

use std::collections::VecDeque;

use kestrel_env::{Rng, Step, VecEnv};
use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::run::envs::seeds;
use crate::run::train::{ActorStep, NoteKind, PolicyStates};

/// A policy's numbers, as they stood after `version` updates.
#[derive(Clone, Default)]
pub(super) struct Weights {
    pub(super) version: u64,
    pub(super) bytes: Vec<u8>,
}

/// Consecutive steps of one actor, on the same weights.
pub(super) type Unroll = VecDeque<ActorStep>;

/// What the learner needs of an actor.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct ActorConfig {
    /// The index of its first environment among all of the run's.
    pub(super) first_env: usize,
    pub(super) note_kind: NoteKind,
    /// Whether its normaliser follows what it sees, until the next weights come.
    pub(super) updates_normalizer: bool,
}

pub(super) struct Actor {
    pub(super) envs: Box<dyn VecEnv>,
    /// Whether its environments are in episodes that it knows.
    pub(super) is_started: bool,
    config: ActorConfig,
    pub(super) policy: Policy,
    version: u64,
    step: Step,
    policy_states: PolicyStates,
    actions: Vec<f64>,
    rng: Rng,
}

impl Actor {
    /// `policy` is its own, and its weights are yet to come.
    pub(super) fn new(
        envs: Box<dyn VecEnv>,
        config: ActorConfig,
        policy: Policy,
        info_keys: &[String],
        seed: u64,
    ) -> Self {
        let step = Step::new(envs.layout(), envs.count(), info_keys);
        let (actions, rng) = (vec![0.0; step.action.len()], Rng::new(seed));
        Self {
            envs,
            is_started: false,
            config,
            policy,
            version: 0,
            step,
            policy_states: PolicyStates::default(),
            actions,
            rng,
        }
    }

    /// Its next step starts new episodes, and all that it draws follows from `seed`.
    pub(super) fn restart(&mut self, seed: u64) {
        (self.rng, self.is_started) = (Rng::new(seed), false);
    }

    pub(super) fn set_weights(&mut self, weights: &Weights) {
        self.policy.import_bytes(&weights.bytes);
        self.version = weights.version;
    }

    /// Steps its environments once.
    pub(super) fn step(&mut self) -> kestrel_env::Result<ActorStep> {
        let Self { envs, policy, step, policy_states, actions, rng, .. } = self;
        // Should an environment fail, nobody knows its state.
        if !std::mem::take(&mut self.is_started) {
            policy_states.reset();
            envs.reset(&seeds(rng, step.rows()), step)?;
        }
        step.begin();
        let ActorConfig { first_env, note_kind, updates_normalizer } = self.config;
        let (size, memory) = (policy.state_size(), policy.memory_size());
        let mut notes = vec![0.0; if note_kind == NoteKind::LogProb { step.rows() } else { 0 }];
        let state = policy_states.propose(step.rows(), size);
        policy.act(&step.obs, Some(rng), state, &mut step.action, &mut notes);
        let mut memories = Vec::new();
        policy_states.append_memories(size, memory, &mut memories);
        if let NoteKind::State { with_before } = note_kind {
            policy_states.append_notes(size, memory, with_before, &mut notes);
        }
        policy.layout.action().decode(&step.action, actions);
        envs.step(actions, step)?;
        policy_states.commit(step, size);
        if let Some(normalizer) = policy.encoder.normalizer.as_mut().filter(|_| updates_normalizer)
        {
            normalizer.update(step);
        }
        self.is_started = true;
        Ok(ActorStep { step: step.clone(), first_env, notes, memories, version: self.version })
    }
}
