//! One actor: some environments, and a copy of the policy that steps them.

use std::collections::VecDeque;

use kestrel_env::{Rng, Step, VecEnv};
use serde::{Deserialize, Serialize};

use super::Weights;
use crate::Policy;
use crate::run::carried::{Carried, Noting};
use crate::run::envs::seeds;

/// One step of an actor's environments.
#[derive(Serialize, Deserialize)]
pub(in crate::run) struct Acted {
    pub(in crate::run) step: Step,
    /// The place of its first row among all of the run's environments.
    pub(in crate::run) first_env: usize,
    /// What the algorithm notes of each row.
    pub(in crate::run) notes: Vec<f32>,
    /// The memory of each row before it.
    pub(in crate::run) memories: Vec<f32>,
    /// That of the weights that acted.
    pub(in crate::run) version: u64,
}

/// Consecutive steps of one actor, on the same weights.
pub(in crate::run) type Unroll = VecDeque<Acted>;

/// What the learner needs of an actor.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::run) struct Role {
    /// The place of its first environment among all of the run's.
    pub(in crate::run) first_env: usize,
    pub(in crate::run) noting: Noting,
    /// Whether its normaliser follows what it sees, until the next weights come.
    pub(in crate::run) normalizes: bool,
}

pub(in crate::run) struct Actor {
    pub(super) envs: Box<dyn VecEnv>,
    /// Whether its environments are in episodes that it knows.
    pub(super) is_started: bool,
    role: Role,
    pub(in crate::run) policy: Policy,
    version: u64,
    step: Step,
    carried: Carried,
    actions: Vec<f64>,
    rng: Rng,
}

impl Actor {
    /// `policy` is its own, and its weights are yet to come.
    pub(in crate::run) fn new(
        envs: Box<dyn VecEnv>,
        role: Role,
        policy: Policy,
        info_keys: &[String],
        seed: u64,
    ) -> Self {
        let step = Step::new(envs.layout(), envs.count(), info_keys);
        let (actions, rng) = (vec![0.0; step.action.len()], Rng::new(seed));
        Self {
            envs,
            is_started: false,
            role,
            policy,
            version: 0,
            step,
            carried: Carried::default(),
            actions,
            rng,
        }
    }

    /// Its next step starts new episodes, and all that it draws follows from `seed`.
    pub(in crate::run) fn restart(&mut self, seed: u64) {
        (self.rng, self.is_started) = (Rng::new(seed), false);
    }

    pub(in crate::run) fn take_weights(&mut self, weights: &Weights) {
        self.policy.import_bytes(&weights.bytes);
        self.version = weights.version;
    }

    /// Steps its environments once.
    pub(in crate::run) fn act(&mut self) -> kestrel_env::Result<Acted> {
        let Self { envs, policy, step, carried, actions, rng, .. } = self;
        // Should an environment fail, nobody knows its state.
        if !std::mem::take(&mut self.is_started) {
            carried.forget();
            envs.reset(&seeds(rng, step.rows()), step)?;
        }
        step.begin();
        let Role { first_env, noting, normalizes } = self.role;
        let (size, memory) = (policy.state_size(), policy.memory_size());
        let mut notes = vec![0.0; if noting == Noting::LogProb { step.rows() } else { 0 }];
        let state = carried.propose(step.rows(), size);
        policy.act(&step.obs, Some(rng), state, &mut step.action, &mut notes);
        let mut memories = Vec::new();
        carried.note_memories(size, memory, &mut memories);
        if let Noting::State { with_before } = noting {
            carried.note_rest(size, memory, with_before, &mut notes);
        }
        policy.layout.action().decode(&step.action, actions);
        envs.step(actions, step)?;
        carried.commit(step, size);
        if let Some(normalizer) = policy.encoder.normalizer.as_mut().filter(|_| normalizes) {
            normalizer.update(step);
        }
        self.is_started = true;
        Ok(Acted { step: step.clone(), first_env, notes, memories, version: self.version })
    }
}
