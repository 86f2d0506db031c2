//! XQC (Palenicek et al., 2025, arXiv:2509.25174): SAC with a well-conditioned critic.
//!
//! Every network has batch norm on its input and before each activation, and each unit's incoming weights
//! are scaled to length 1 after every step. Rewards are scaled so that returns stay within the atoms z.
//!
//! The target m is the distribution at (s', a') of the target critic with the lowest mean, moved to
//! r + discount (z - alpha ln pi(a' | s')) and projected back on the atoms.
//! L_Q = -sum_j mean sum_i m_i ln p_j,i(s, a), and the actor maximizes min_j E Z_j
//!
//! With `sale_dim`, which is not in the paper, the actor and the critics take TD7's embeddings too.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{CriticLearner, describe_values};
use super::sale::SaleLearner;
use super::soft::{ActorLearner, ActorUpdate, architecture, check_target_entropy};
use super::{OffPolicy, Sale, SampleNoise, SoftActor};
use crate::algo::atoms::{Atoms, Overflow, describe_distribution};
use crate::algo::{
    Actions, Algorithm, Data, LrSchedule, Needs, Run, Unused, Update, presets, unused_if,
};
use crate::model::{
    ActorCriticShape, Architecture, BatchNorm, Inputs, Interface, Model, Norm, Values,
};
use crate::state::{State, Visitor};

/// How far the atoms reach, in normalized rewards.
const REACH: f64 = 5.0;

/// The settings of XQC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "XQC")]
#[non_exhaustive]
pub struct Xqc {
    /// The number of atoms: the evenly spaced returns that a distribution is over.
    #[schemars(range(min = 2, max = 4096), extend("fixed" = "by the weights"))]
    pub n_atoms: usize,
    /// The lowest atom's return. A number turns `normalize_reward` off. Auto is -5, which suits
    /// normalized rewards.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto", "fixed" = "by the weights"))]
    #[schemars(extend("in reward units" = true))]
    pub v_min: Option<f64>,
    /// The highest atom's return. A number turns `normalize_reward` off. Auto is 5, which suits
    /// normalized rewards.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto", "fixed" = "by the weights"))]
    #[schemars(extend("in reward units" = true))]
    pub v_max: Option<f64>,
    /// Normalized rewards are scaled down until every discounted return so far is within this
    /// bound. A bound below the highest atom leaves room for the distribution's tail.
    #[schemars(range(min = 0.01, max = 5), extend("fixed" = "by the weights"))]
    pub return_bound: f64,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// Its actor.
    #[serde(flatten)]
    pub soft: SoftActor,
    /// Its embeddings.
    #[serde(flatten)]
    pub sale: Sale,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Xqc {
    fn default() -> Self {
        let (mut soft, mut off_policy, run): (SoftActor, OffPolicy, _) = Default::default();
        (soft.temperature.ent_coef_init, soft.policy_delay) = (0.01, 2);
        soft.action_noise = SampleNoise::Pink;
        let OffPolicy { network, replay, optimization, .. } = &mut off_policy;
        (network.norm, replay.batch_size) = (Norm::Batch, 128);
        (optimization.learning_rate, optimization.lr_schedule) = (2e-3, LrSchedule::Linear);
        optimization.lr_final_fraction = 0.1;
        Self {
            n_atoms: 64,
            v_min: None,
            v_max: None,
            return_bound: 3.0,
            tau: 0.01,
            soft,
            sale: Sale::default(),
            off_policy,
            run,
        }
    }
}

impl Xqc {
    fn shape(&self) -> ActorCriticShape {
        self.off_policy.shape(2).with_batch_norm(BatchNorm::InputAndBefore)
    }

    fn atoms(&self) -> Atoms {
        Atoms::new(self.n_atoms, [self.v_min, self.v_max], REACH, &self.run)
    }
}

pub struct Learner {
    actor: ActorLearner,
    critic: CriticLearner,
    sale: Option<SaleLearner>,
    overflow: Overflow,
}

impl Algorithm for Xqc {
    const NAME: &str = "xqc";
    const ABOUT: &str =
        "SAC with a well-conditioned critic: continuous control from the fewest steps";
    const ACTIONS: Actions = Actions::Continuous;
    const PRESETS: &[&str] = presets!("xqc");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        Needs { return_bound: Some(self.return_bound), ..self.soft.action_noise.needs() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(architecture((&self.shape(), &self.atoms().head(), self.sale.shape().as_ref()))))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (embeddings, optimization) = (self.sale.shape(), &self.off_policy.optimization);
        let shape = (&self.shape(), &self.atoms().head(), embeddings.as_ref());
        let actor = ActorLearner::new(shape, (&self.soft, &self.off_policy), -0.5, interface, rng);
        for stack in actor.model.stacks() {
            stack.zero_biases();
            stack.normalize_units();
        }
        let critic = CriticLearner::new(&actor.model.critics, interface.encoder(), optimization);
        let sale = actor.model.embeddings.as_ref().map(|own| SaleLearner::new(own, optimization));
        (actor.model.clone(), Learner { actor, critic, sale, overflow: Overflow::default() })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, ref clock, .. } = update;
        let (Learner { actor, critic, sale, overflow }, Self { soft, off_policy, .. }) =
            (learner, self);
        let (batch, tape) = (experience.sample(off_policy.replay.batch_size, rng), tape.cleared());
        let (features, action, head) =
            (batch.features(tape), batch.action(tape), self.atoms().head());
        let [next_features, next_target_features] =
            batch.both_next_features(&critic.target_encoder, tape);

        let [seen, next_seen] = [features, next_features].map(|own| actor.model.actor_inputs(own));
        let [next_action, bonus] = actor.next_action(soft, next_seen, clock, rng);
        let inputs = Inputs::of(
            [features, actor.model.critic_action(seen, action)],
            [next_target_features, actor.model.critic_action(next_seen, next_action)],
        );
        let next = critic.target.next_outputs(inputs, rng);
        let lowest = next.map(|logits| -head.mean(logits)).concat().argmax();
        let next_probs = next.concat().pick_group(lowest, self.n_atoms).probs();
        let (reward, discount) = (batch.reward(tape), batch.discount(tape));
        let target =
            overflow.project(self.atoms(), next_probs, [reward + discount * bonus, discount], log);

        let logits = critic.online.training_outputs(inputs, rng);
        let losses = logits.map(|logits| logits.cross_entropy(target));
        critic.minimize(losses.sum(), batch, off_policy.rates(clock), log)?;
        critic.online.normalize_units();
        critic.update_targets(self.tau as f32);
        if log.is_detailed() {
            describe_values(logits.map(|logits| head.mean(logits)), log);
            describe_distribution(&head, logits.first, target, log);
        }

        if soft.is_due(clock) {
            let step = ActorUpdate {
                soft,
                off_policy,
                mode: Mode::Training,
                batch,
                features: seen,
                clock,
            };
            actor.update(step, Values::min, rng, log)?;
            actor.model.actor.normalize_units();
        }
        if let Some(sale) = sale {
            let transition = [features, action, next_seen];
            sale.update((&self.sale, off_policy), batch, transition, clock, log)?;
            sale.update_average(self.tau as f32);
        }
        experience.reprioritize(losses.mean());
        Ok(())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.critic.update_targets(1.0);
        learner.sale.iter().for_each(SaleLearner::restart);
    }

    fn check(&self, action: &ActionLayout) -> Result<(), String> {
        self.sale.check()?;
        self.atoms().check().and(check_target_entropy(self.soft.target_entropy, action))
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        let decay = ("weight_decay", "xqc keeps each unit's weights at length 1");
        let bound =
            unused_if(!self.run.normalize_reward, &["return_bound"], "normalize_reward is false");
        let of_actor = self.soft.unused(&self.off_policy, self.sale.takes_learning_rate());
        [of_actor, self.sale.unused(), vec![decay], bound].concat()
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("critic", &mut self.critic);
        self.actor.visit(visitor);
        self.sale.iter_mut().for_each(|own| visitor.part("sale", own));
        self.overflow.visit(visitor);
    }
}
