//! What DDPG and its descendants share: target networks and optimizers, and a batch as critics take it.

use kestrel_env::Rng;
use kestrel_nn::{NonFinite, Optimizer, Tape, Var};

use super::critic::{CriticLearner, Fitting};
use super::settings::Rates;
use crate::algo::{Log, Optimization};
use crate::data::Batch;
use crate::model::{Actor, Deterministic, EncoderNetwork, Inputs, Noise};
use crate::state::{State, Visitor};

pub struct Learner {
    pub(super) actor: Actor,
    pub(super) target_actor: Actor,
    pub(super) actor_optimizer: Optimizer,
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

    /// (s, a) and (s', a')
    pub(super) fn inputs(self, next_action: Var<'t>) -> Inputs<'t> {
        Inputs::of([self.features, self.action], [self.next_features, next_action])
    }
}

impl Learner {
    pub(super) fn new(
        model: &Deterministic,
        encoder: &EncoderNetwork,
        optimization: &Optimization,
    ) -> Self {
        Self {
            actor: model.actor.clone(),
            target_actor: model.actor.duplicate(),
            actor_optimizer: optimization
                .optimizer([model.actor.stack.block()].into_iter().chain(encoder.actor_blocks())),
            critic: CriticLearner::new(&model.critics, encoder, optimization),
        }
    }

    /// One step on sum_j mean (y - Q_j(s, a))^2 / 2. Returns each transition's error.
    pub(super) fn update_critics<'t>(
        &mut self,
        Sample { batch, weight, .. }: Sample<'t, '_>,
        inputs: Inputs<'t>,
        y: Var<'t>,
        rates: Rates,
        rng: &mut Rng,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let q = self.critic.online.training_outputs(inputs, rng);
        self.critic.fit(q, y, &Fitting { batch, rates, weight }, log)
    }

    pub(super) fn update_targets(&self, tau: f64) {
        self.critic.update_targets(tau as f32);
        self.target_actor.stack.block().move_toward(self.actor.stack.block(), tau as f32);
    }
}

/// clip(a + clip(N(0, sigma^2), -c, c), -1, 1)
pub(super) fn smoothed<'t>(action: Var<'t>, [sigma, c]: [f64; 2], rng: &mut Rng) -> Var<'t> {
    action.tape().constant_from([action], action.shape(), |[plain], smoothed| {
        smoothed.copy_from_slice(plain);
        Noise::Gaussian { std: sigma, clip: Some(c) }.add_to(smoothed, &mut [], rng);
    })
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("target_actor", &mut self.target_actor.stack);
        visitor.part("actor_optimizer", &mut self.actor_optimizer);
        visitor.part("critic", &mut self.critic);
    }
}
