//! Deep deterministic policy gradient (Lillicrap et al., 2016, arXiv:1509.02971).
//!
//! y = r + discount Q_target(s', mu_target(s'))
//! L_Q = mean (y - Q(s, a))^2 / 2, and then L_mu = -mean Q(s, mu(s))

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{CriticLearner, Fitting};
use super::{ActionNoise, NoiseKind, OffPolicy};
use crate::algo::{Actions, Algorithm, Clock, Data, Log, Run, Unused, Update, presets};
use crate::data::Batch;
use crate::maths::losses::{td_target, with_saturation};
use crate::model::{Actor, Deterministic, DeterministicShape, Interface, Manner, Model};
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
    actor: Actor,
    pub(super) target_actor: Actor,
    actor_optimizer: Optimizer,
    pub(super) critic: CriticLearner,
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
        self.build_with(false, false, interface, rng)
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (batch, tape) =
            (experience.sample(self.off_policy.replay.batch_size, rng), tape.cleared());
        let features = batch.features(tape);
        let next_features = batch.target_features(&learner.critic.target_encoder, tape);

        let [next_action, _] = learner.target_actor.action(next_features, batch.next_mask(), rng);
        let error =
            self.fit_critic(learner, batch, [features, next_features, next_action], &clock, log)?;
        let critic = &learner.critic.online;
        let loss = self
            .actor_loss(learner, batch, features, rng, |action| critic.first_q(features, action));
        self.step_actor(learner, loss, &clock, log)?;
        experience.reprioritize(error);
        Ok(())
    }

    fn manner(&self, _: &Clock) -> Manner {
        self.noise.manner()
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.move_targets(1.0);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.noise.unused(action), self.off_policy.unused()].concat()
    }
}

/// The steps of the update, which TD3 and constrained DDPG take too.
impl Ddpg {
    pub(super) fn build_with(
        &self,
        twins: bool,
        has_cost: bool,
        interface: &Interface,
        rng: &mut Rng,
    ) -> (Deterministic, Learner) {
        let (network, drifts) =
            (self.off_policy.network.clone(), self.noise.action_noise == NoiseKind::Ou);
        let model = Deterministic::new(
            &DeterministicShape { network, twins, has_cost, drifts },
            interface,
            rng,
        );
        let learner = Learner {
            actor: model.actor.clone(),
            target_actor: Actor { stack: model.actor.stack.duplicate(), ..model.actor },
            actor_optimizer: self.off_policy.optimization.optimizer([model.actor.stack.block()]),
            critic: CriticLearner::new(&model.critics, interface.encoder(), &self.off_policy),
        };
        (model, learner)
    }

    /// Steps the critics towards the lesser target's value of `next_action`, and returns their error.
    pub(super) fn fit_critic<'t>(
        &self,
        Learner { critic, .. }: &mut Learner,
        batch: Batch,
        [features, next_features, next_action]: [Var<'t>; 3],
        clock: &Clock,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let tape = features.tape();
        let next_value = critic.target.q(next_features, next_action).min();
        let y = td_target(batch.reward(tape), batch.discount(tape), next_value);
        let q = critic.online.q(features, batch.critic_action(tape));
        critic.fit(q, y, &Fitting { settings: &self.off_policy, batch, clock }, log)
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

    /// Steps the actor, and then moves every target.
    pub(super) fn step_actor(
        &self,
        learner: &mut Learner,
        loss: Var,
        clock: &Clock,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let settings = &self.off_policy;
        settings.step_actor(&mut learner.actor_optimizer, loss, settings.actor_rate(clock), log)?;
        learner.move_targets(self.tau as f32);
        Ok(())
    }
}

impl Learner {
    fn move_targets(&self, tau: f32) {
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
