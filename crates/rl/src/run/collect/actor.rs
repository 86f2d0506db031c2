//! One actor: some environments, and a stale copy of the policy that steps them.
//!
//! All that passes between an actor and the learner is [`Weights`] one way and unrolls the other.

use std::collections::VecDeque;

use kestrel_env::{Rng, Step, VecEnv};
use serde::{Deserialize, Serialize};

use crate::Policy;
use crate::data::Extras;
use crate::run::envs::seeds;
use crate::run::train::{ActorStep, AgentSteps, NoteKind, Noted, Opponents, PolicyStates};

/// A policy's numbers and then any pool's, as they stood after `version` updates.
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
    /// Whether its normalizer follows what it sees, until the next weights come.
    pub(super) updates_normalizer: bool,
    /// The share of a game's episodes that are against the pool.
    pub(super) pool_fraction: f64,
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
    opponents: Opponents,
    /// The rows of each group of a team, for its normalizer.
    agent_steps: Vec<AgentSteps>,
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
            opponents: Opponents::new(&policy, config.pool_fraction),
            agent_steps: policy.groups().iter().map(AgentSteps::new).collect(),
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
        let size = self.policy.import_bytes(&weights.bytes);
        self.opponents.set_weights(&self.policy, &weights.bytes[size..], size);
        self.version = weights.version;
    }

    /// Steps its environments once.
    pub(super) fn step(&mut self) -> kestrel_env::Result<ActorStep> {
        let Self {
            envs, policy, step, policy_states, opponents, agent_steps, actions, rng, ..
        } = self;
        // Should an environment fail, nobody knows its state.
        if !std::mem::take(&mut self.is_started) {
            policy_states.reset();
            envs.reset(&seeds(rng, step.rows()), step)?;
        }
        step.begin();
        let ActorConfig { first_env, note_kind, updates_normalizer, .. } = self.config;
        let (size, mut noted) = (policy.state_size(), Noted::default());
        let log_probs = if note_kind == NoteKind::LogProb { policy.agent_states.len() } else { 0 };
        noted.notes.resize(step.rows() * log_probs, 0.0);
        let state = policy_states.propose(step.rows(), size);
        policy.act(&step.obs, Some(rng), state, &mut step.action, &mut noted.notes);
        opponents.act(policy, step, policy_states, rng);
        policy_states.note(&policy.agent_states, note_kind, &mut noted);
        policy.layout.action().decode(&step.action, actions);
        envs.step(actions, step)?;
        policy_states.commit(step, size);
        let games = opponents.follow(step);
        for (index, (team, group, networks)) in
            policy.each_group().enumerate().filter(|_| updates_normalizer)
        {
            let rows = group.map_or(&*step, |group| {
                let own = &mut agent_steps[index];
                own.split((team, group), (step, 0), &Noted::default(), &mut Extras::default());
                &own.step
            });
            networks.encoder.normalizer.iter_mut().for_each(|normalizer| normalizer.update(rows));
        }
        self.is_started = true;
        Ok(ActorStep { step: step.clone(), first_env, noted, games, version: self.version })
    }
}
