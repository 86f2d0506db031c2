//! One actor: some environments, and a copy of the policy that steps them.

use std::collections::VecDeque;

use kestrel_env::{Rng, Step, VecEnv};
use serde::{Deserialize, Serialize};

use super::Weights;
use crate::Policy;
use crate::run::carried::Carried;
use crate::run::evaluation::seeds;

/// One step of an actor's environments.
#[derive(Serialize, Deserialize)]
pub(in crate::run) struct Acted {
    pub(in crate::run) step: Step,
    /// The place of its first row among all of the run's environments.
    pub(in crate::run) first_env: usize,
    /// ln mu(a | s) of each row.
    pub(in crate::run) log_probs: Vec<f32>,
    /// The memory of each row before it.
    pub(in crate::run) memories: Vec<f32>,
    /// That of the weights that acted.
    pub(in crate::run) version: u64,
}

/// Consecutive steps of one actor, on the same weights.
pub(super) type Unroll = VecDeque<Acted>;

pub(in crate::run) struct Actor {
    pub(super) envs: Box<dyn VecEnv>,
    /// Whether its environments are in episodes that it knows.
    pub(super) is_started: bool,
    first_env: usize,
    policy: Policy,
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
        first_env: usize,
        policy: Policy,
        info_keys: &[String],
        seed: u64,
    ) -> Self {
        let step = Step::new(envs.layout(), envs.count(), info_keys);
        let (actions, rng) = (vec![0.0; step.action.len()], Rng::new(seed));
        Self {
            envs,
            is_started: false,
            first_env,
            policy,
            version: 0,
            step,
            carried: Carried::default(),
            actions,
            rng,
        }
    }

    pub(super) fn take_weights(&mut self, weights: &Weights) {
        self.policy.import_bytes(&weights.bytes);
        self.version = weights.version;
    }

    /// Steps its environments once.
    pub(super) fn act(&mut self) -> kestrel_env::Result<Acted> {
        let Self { envs, policy, step, carried, actions, rng, .. } = self;
        // Should an environment fail, nobody knows its state.
        if !std::mem::take(&mut self.is_started) {
            carried.forget();
            envs.reset(&seeds(rng, step.rows()), step)?;
        }
        step.begin();
        let (mut log_probs, mut memories, size) =
            (vec![0.0; step.rows()], Vec::new(), policy.state_size());
        policy.act(
            &step.obs,
            Some(rng),
            carried.propose(step.rows(), size),
            &mut step.action,
            &mut log_probs,
        );
        carried.note_memories(size, policy.memory_size(), &mut memories);
        policy.layout.action().decode(&step.action, actions);
        envs.step(actions, step)?;
        carried.commit(step, size);
        self.is_started = true;
        let version = self.version;
        Ok(Acted { step: step.clone(), first_env: self.first_env, log_probs, memories, version })
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::SerialEnvs;

    use super::*;
    use crate::{Agent, Impala};

    fn sent<T: Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
    }

    #[test]
    fn serialised_weights_give_an_unroll_whose_probabilities_are_the_learners() {
        let mut learner = Agent::new(Impala::default(), "CartPole-v1").unwrap();
        learner.learn(3000).unwrap();
        let envs =
            SerialEnvs::new([crate::run::builtin("CartPole-v1").unwrap().make(500)]).unwrap();
        let mut actor = Actor::new(Box::new(envs), 3, learner.policy().blank_copy(), &[], 0);
        actor.take_weights(&sent(&Weights::of(learner.policy(), 7)));
        let unroll: Unroll = (0..20).map(|_| actor.act().unwrap()).collect();
        for Acted { step, first_env, log_probs, version, .. } in sent(&unroll) {
            let obs: Vec<_> = step.obs.vector.iter().map(|&x| f64::from(x)).collect();
            let probs = learner.policy().inspect(&[obs[..].into()]).unwrap().probs;
            assert!((probs[step.action[0] as usize].ln() - f64::from(log_probs[0])).abs() < 1e-5);
            assert_eq!((first_env, version), (3, 7));
        }
    }
}
