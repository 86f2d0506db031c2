//! CrossQ (Bhatt et al., 2024, arXiv:1902.05605): SAC without target networks.
//!
//! Every network has batch renormalization on its input and after each activation. The critics take (s, a) and
//! (s', a') in one pass, so that both sides of the error share their statistics.
//!
//! y = r + discount (min_j Q_j(s', a') - alpha ln pi(a' | s')), and L_Q = sum_j mean (y - Q_j(s, a))^2 / 2

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::describe;
use super::soft::{ActorLearner, ActorUpdate, architecture, check_target_entropy};
use super::{OffPolicy, SoftActor};
use crate::algo::{Actions, Algorithm, Data, Needs, Run, Unused, Update, presets, unused_if};
use crate::maths::losses::td_target;
use crate::model::{
    ActorCriticShape, Architecture, BatchNorm, Head, Inputs, Interface, Model, Norm, Values,
};
use crate::state::{State, Visitor};

/// The settings of CrossQ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "CrossQ")]
#[non_exhaustive]
pub struct CrossQ {
    /// The number of gradient steps that each network takes with plain batch norm, before batch
    /// renormalization starts.
    pub renorm_warmup_steps: u64,
    /// Its actor.
    #[serde(flatten)]
    pub soft: SoftActor,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for CrossQ {
    fn default() -> Self {
        let (mut soft, mut off_policy, run): (SoftActor, OffPolicy, _) = Default::default();
        (soft.policy_delay, off_policy.network.norm) = (3, Norm::Batch);
        (off_policy.optimization.learning_rate, off_policy.optimization.adam_beta1) = (1e-3, 0.5);
        Self { renorm_warmup_steps: 100_000, soft, off_policy, run }
    }
}

impl CrossQ {
    fn shape(&self) -> ActorCriticShape {
        self.off_policy.shape(2).with_batch_norm(BatchNorm::InputAndAfter)
    }

    /// That of a network which has taken so many `steps`.
    fn mode(&self, steps: u64) -> Mode {
        if steps < self.renorm_warmup_steps { Mode::Training } else { Mode::Renormalizing }
    }
}

pub struct Learner {
    actor: ActorLearner,
    critic_optimizer: Optimizer,
}

impl Algorithm for CrossQ {
    const NAME: &str = "crossq";
    const ABOUT: &str = "SAC with batch renormalization in place of target networks";
    const ACTIONS: Actions = Actions::Continuous;
    const PRESETS: &[&str] = presets!("crossq");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        self.soft.action_noise.needs()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(architecture((&self.shape(), &Head::Values, None))))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (networks, settings) =
            ((&self.shape(), &Head::Values, None), (&self.soft, &self.off_policy));
        let actor = ActorLearner::new(networks, settings, -1.0, interface, rng);
        let blocks = actor.model.critics.blocks().chain(interface.encoder().blocks());
        let critic_optimizer = self.off_policy.optimization.optimizer(blocks);
        (actor.model.clone(), Learner { actor, critic_optimizer })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, ref clock, .. } = update;
        let (Learner { actor, critic_optimizer }, Self { soft, off_policy, .. }) = (learner, self);
        let (batch, tape) = (experience.sample(off_policy.replay.batch_size, rng), tape.cleared());
        let (features, next_features) = (batch.features(tape), batch.next_features(tape));

        let [next_action, bonus] = actor.next_action(soft, next_features, clock, rng);
        let inputs = Inputs::of([features, batch.action(tape)], [next_features, next_action]);
        let [q, next_q] = actor.model.critics.joint_outputs(self.mode(clock.updates), inputs, rng);
        let y = td_target(batch.reward(tape), batch.discount(tape), next_q.min() + bonus);
        let (errors, rates) = (q.map(|q| y - q), off_policy.rates(clock));
        let loss = 0.5 * batch.weighted_mean(errors.map(Var::square).sum());
        rates.update_critics("train/critic_", critic_optimizer, loss, log)?;
        let error = errors.map(Var::abs).mean();
        if log.is_detailed() {
            log.add("train/critic_learning_rate", rates.critic);
            describe(q, error, log);
        }

        if soft.is_due(clock) {
            let mode = self.mode(clock.updates / soft.policy_delay);
            actor.update(
                ActorUpdate { soft, off_policy, mode, batch, features, clock },
                Values::min,
                rng,
                log,
            )?;
        }
        experience.reprioritize(error);
        Ok(())
    }

    fn check(&self, action: &ActionLayout) -> Result<(), String> {
        check_target_entropy(self.soft.target_entropy, action)
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        let is_other = self.off_policy.network.norm != Norm::Batch;
        let warmup = unused_if(is_other, &["renorm_warmup_steps"], "norm is not batch");
        [self.soft.unused(&self.off_policy, false), warmup].concat()
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("critic_optimizer", &mut self.critic_optimizer);
        self.actor.visit(visitor);
    }
}
