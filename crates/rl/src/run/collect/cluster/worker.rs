//! An actor that takes its requests as bytes.

use kestrel_env::{Layout, VecEnv};

use super::messages::{self, Request, WorkerConfig};
use crate::algo::Run;
use crate::run::collect::actor::{Actor, Weights};
use crate::run::envs::{Envs, Factory, Purpose, check_spaces};
use crate::{Error, Policy, Result, error::invalid};

/// What runs in a worker's process.
pub struct Worker {
    actor: Actor,
    run: Run,
    factory: Box<dyn Factory>,
    /// Made when first needed.
    eval_envs: Option<Box<dyn VecEnv>>,
}

impl Worker {
    /// Makes its environments.
    pub fn new(config: &str, envs: Envs) -> Result<Self> {
        let WorkerConfig { policy, mut run, actor } = messages::from_json(config)?;
        // What environments draw as they are made differs from worker to worker.
        run.seed ^= (actor.first_env as u64) << 32;
        let mut factory = envs.into_factory()?;
        factory.probe(&run)?;
        if factory.evaluation_interferes() == Some(true) {
            return Err(invalid!(
                "a second instance of this simulator does not open, or shares its world with the first; \
                 set workers to n_envs, to give each a process"
            ));
        }
        let envs = factory.make(Purpose::Training, &run)?;
        check_spaces(&policy.spaces, envs.layout().spaces())?;
        let layout = Layout::new(policy.spaces.clone())?;
        let policy = Policy::blank(policy, layout, u64::MAX)
            .ok_or_else(|| invalid!("this algorithm's networks cannot be built on a worker"))?;
        let actor = Actor::new(envs, actor, policy, &run.log_info, 0);
        Ok(Self { actor, run, factory, eval_envs: None })
    }

    /// Carries out a request on these weights.
    pub fn work(&mut self, weights: &[u8], request: &str) -> Result<Vec<u8>> {
        let (actor, bytes) = (&mut self.actor, weights.to_vec());
        match messages::from_json(request)? {
            Request::Unroll { steps, seed, version, epsilon, exploration_mode } => {
                actor.set_weights(&Weights { version, bytes });
                (actor.policy.about.epsilon, actor.policy.about.exploration_mode) =
                    (epsilon, exploration_mode);
                seed.inspect(|&seed| actor.restart(seed));
                let unroll = (0..steps).map(|_| actor.step()).collect::<kestrel_env::Result<_>>();
                Ok(messages::pack(unroll.map_err(|error| Error::running(error, "on a worker"))?))
            }
            Request::Evaluate { plan, epsilon, exploration_mode } => {
                actor.policy.import_bytes(weights);
                (actor.policy.about.epsilon, actor.policy.about.exploration_mode) =
                    (epsilon, exploration_mode);
                let envs = match &mut self.eval_envs {
                    Some(envs) => envs,
                    none => none.insert(self.factory.make(Purpose::Evaluation, &self.run)?),
                };
                Ok(messages::bytes(&plan.run_on(&mut actor.policy, &mut **envs, &mut || Ok(()))?))
            }
        }
    }
}
