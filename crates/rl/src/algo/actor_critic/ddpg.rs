//! Deep deterministic policy gradient (Lillicrap et al., 2016, arXiv:1509.02971).
//!
//! y = r + discount Q_target(s', mu_target(s'))
//! L_Q = mean (y - Q(s, a))^2 / 2, and then L_mu = -mean Q(s, mu(s))

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Tape, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{CriticLearner, Fitting};
use super::{ActionNoise, NoiseKind, OffPolicy};
use crate::algo::{Actions, Algorithm, Clock, Data, Log, Run, Unused, Update, presets};
use crate::data::Batch;
use crate::maths::losses::{td_target, with_saturation};
use crate::model::{
    Actor, Deterministic, DeterministicShape, EncoderNetwork, Interface, Manner, Model, Sizes,
};
use crate::state::{State, Visitor};

/// The settings of DDPG.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "DDPG")]
#[non_exhaustive]
pub struct Ddpg {
    /// How far each move takes the target networks.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The weight of the squares of the actor's outputs before tanh or softmax. It keeps them where
    /// they still have a gradient.
    #[schemars(range(min = 0))]
    pub saturation_penalty: f64,
    /// How it explores.
    #[serde(flatten)]
    pub noise: ActionNoise,
    /// Its replay, networks and optimisers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Ddpg {
    fn default() -> Self {
        let (noise, off_policy, run) = Default::default();
        Self { tau: 0.005, saturation_penalty: 1e-3, noise, off_policy, run }
    }
}

pub struct Learner {
    pub(super) actor: Actor,
    pub(super) target_actor: Actor,
    actor_optimizer: Optimizer,
    pub(super) critic: CriticLearner,
}

/// Transitions, as the critics take them.
#[derive(Clone, Copy)]
pub(super) struct Sample<'t, 'a> {
    pub(super) batch: Batch<'a>,
    pub(super) features: Var<'t>,
    pub(super) action: Var<'t>,
    pub(super) reward: Var<'t>,
    pub(super) discount: Var<'t>,
    /// By the target encoder.
    pub(super) next_features: Var<'t>,
    /// What each row counts for, unless they all count alike.
    pub(super) weight: Option<Var<'t>>,
}

impl<'t, 'a> Sample<'t, 'a> {
    pub(super) fn of(batch: Batch<'a>, learner: &Learner, tape: &'t Tape) -> Self {
        Self {
            features: batch.features(tape),
            action: batch.critic_action(tape),
            reward: batch.reward(tape),
            discount: batch.discount(tape),
            next_features: batch.target_features(&learner.critic.target_encoder, tape),
            weight: None,
            batch,
        }
    }
}

impl Algorithm for Ddpg {
    const NAME: &str = "ddpg";
    const ABOUT: &str = "Deep deterministic policy gradient: an actor that climbs its critic";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("off-policy", "deterministic", "ddpg");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        self.build_as(&self.shape(), interface, rng)
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let batch = experience.sample(self.off_policy.replay.batch_size, rng);
        let sample @ Sample { next_features, .. } = Sample::of(batch, learner, tape.cleared());

        let [next_action, _] = learner.target_actor.action(next_features, batch.next_mask(), rng);
        let error = self.fit_critic(learner, sample, next_action, &clock, log)?;
        self.climb_critic(learner, sample, &clock, rng, log)?;
        experience.reprioritize(error);
        Ok(())
    }

    fn manner(&self, _: &Clock) -> Manner {
        Manner::Noise(self.noise.noise())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.move_targets(1.0);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.noise.unused(action), self.off_policy.unused()].concat()
    }
}

/// The steps of the update, which DDPG's descendants take too.
impl Ddpg {
    pub(super) fn shape(&self) -> DeterministicShape {
        let (network, drifts) =
            (self.off_policy.network.clone(), self.noise.action_noise == NoiseKind::Ou);
        DeterministicShape { network, twins: false, has_cost: false, drifts }
    }

    pub(super) fn build_as(
        &self,
        shape: &DeterministicShape,
        interface: &Interface,
        rng: &mut Rng,
    ) -> (Deterministic, Learner) {
        let model =
            Deterministic::new(shape, Sizes::of(interface.features(), interface.action()), rng);
        let learner = self.learner(&model, interface.encoder());
        (model, learner)
    }

    pub(super) fn learner(&self, model: &Deterministic, encoder: &EncoderNetwork) -> Learner {
        Learner {
            actor: model.actor.clone(),
            target_actor: model.actor.duplicate(),
            actor_optimizer: self.off_policy.optimization.optimizer([model.actor.stack.block()]),
            critic: CriticLearner::new(&model.critics, encoder, &self.off_policy),
        }
    }

    /// Steps the critics towards the lesser target's value of `next_action`, and returns their error.
    pub(super) fn fit_critic<'t>(
        &self,
        Learner { critic, .. }: &mut Learner,
        sample: Sample<'t, '_>,
        next_action: Var<'t>,
        clock: &Clock,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let Sample { batch, features, action, reward, discount, next_features, weight } = sample;
        let y = td_target(reward, discount, critic.target.q(next_features, next_action).min());
        let fitting = Fitting { settings: &self.off_policy, batch, clock, weight };
        critic.fit(critic.online.q(features, action), y, &fitting, log)
    }

    /// Steps the actor up the first critic, and then moves the targets.
    pub(super) fn climb_critic(
        &self,
        learner: &mut Learner,
        Sample { batch, features, .. }: Sample,
        clock: &Clock,
        rng: &mut Rng,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let q = |action| learner.critic.online.first_q(features, action);
        let loss = self.actor_loss(learner, batch, features, rng, q);
        self.step_actor(learner, loss, clock, log)?;
        learner.move_targets(self.tau as f32);
        Ok(())
    }

    /// Minus the mean `worth` of the actor's actions.
    pub(super) fn actor_loss<'t>(
        &self,
        learner: &Learner,
        batch: Batch,
        features: Var<'t>,
        rng: &mut Rng,
        worth: impl FnOnce(Var<'t>) -> Var<'t>,
    ) -> Var<'t> {
        let [action, outputs] = learner.actor.action(features, batch.mask(), rng);
        with_saturation(-worth(action).mean(), outputs, self.saturation_penalty)
    }

    pub(super) fn step_actor(
        &self,
        learner: &mut Learner,
        loss: Var,
        clock: &Clock,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let settings = &self.off_policy;
        settings.step_actor(&mut learner.actor_optimizer, loss, settings.actor_rate(clock), log)
    }
}

impl Learner {
    pub(super) fn move_targets(&self, tau: f32) {
        self.critic.move_target(tau);
        self.target_actor.stack.block().move_toward(self.actor.stack.block(), tau);
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("target_actor", &mut self.target_actor.stack);
        visitor.part("actor_optimizer", &mut self.actor_optimizer);
        visitor.part("critic", &mut self.critic);
    }
}
