//! Twin delayed DDPG (Fujimoto et al., 2018, arXiv:1802.09477).
//!
//! y = r + discount min_j Q_target_j(s', a'), where a' is mu_target(s') with clipped noise
//! L_Q = sum_j mean (y - Q_j(s, a))^2 / 2, and L_mu = -mean Q_1(s, mu(s))
//!
//! The actor and the targets are updated only in every `policy_delay`th update.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deterministic::{Learner, Sample, smoothed};
use super::settings::Rates;
use super::{ActionNoise, Ddpg, OffPolicy};
use crate::algo::{
    Actions, Algorithm, Clock, Data, Log, Needs, Run, Unused, Update, presets, unused_if,
};
use crate::maths::losses::{td_target, with_saturation};
use crate::model::{
    Architecture, Deterministic, DeterministicShape, ExplorationMode, Interface, Model,
};

/// The settings of TD3.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "TD3")]
#[non_exhaustive]
pub struct Td3 {
    /// The number of critic updates per actor update.
    #[schemars(range(min = 1))]
    pub policy_delay: u64,
    /// Target policy smoothing: the standard deviation of the noise on a target's action, where the
    /// bounds are -1 and 1.
    #[schemars(range(min = 0, max = 1000))]
    pub target_policy_noise: f64,
    /// The clip on the target policy smoothing noise.
    #[schemars(range(min = 0))]
    pub target_noise_clip: f64,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The weight of a penalty on the squares of the actor's outputs before tanh or softmax. It
    /// keeps them from saturating.
    #[schemars(range(min = 0))]
    pub saturation_penalty: f64,
    /// How it explores.
    #[serde(flatten)]
    pub noise: ActionNoise,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Td3 {
    fn default() -> Self {
        let Ddpg { tau, saturation_penalty, noise, off_policy, run } = Ddpg::default();
        Self {
            policy_delay: 2,
            target_policy_noise: 0.2,
            target_noise_clip: 0.5,
            tau,
            saturation_penalty,
            noise,
            off_policy,
            run,
        }
    }
}

impl Algorithm for Td3 {
    const NAME: &str = "td3";
    const ABOUT: &str = "Twin delayed DDPG: DDPG that does not chase its critic's errors";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("off-policy", "deterministic", "td3");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        self.noise.needs()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Deterministic(self.shape())))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let model = Deterministic::new(&self.shape(), interface, rng);
        (model.clone(), Learner::new(&model, interface.encoder(), &self.off_policy.optimization))
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let batch = experience.sample(self.off_policy.replay.batch_size, rng);
        let (sample, rates) =
            (Sample::of(batch, learner, tape.cleared()), self.off_policy.rates(&clock));
        let error = self.step(learner, sample, clock.updates, rates, rng, log)?;
        experience.reprioritize(error);
        Ok(())
    }

    fn exploration_mode(&self, _: &Clock) -> ExplorationMode {
        ExplorationMode::Noise(self.noise.noise())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.update_targets(1.0);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        let (keys, is_discrete) =
            (["target_policy_noise", "target_noise_clip"], action.quantities() == 0);
        let smoothing = unused_if(is_discrete, &keys, "a discrete action is drawn from the actor");
        [smoothing, self.unused_with_smoothing(action)].concat()
    }
}

/// What each of HIRO's levels takes too.
impl Td3 {
    /// The update that follows `updates` others. Returns the critics' error.
    pub(super) fn step<'t>(
        &self,
        learner: &mut Learner,
        sample @ Sample { batch, features, next_features, .. }: Sample<'t, '_>,
        updates: u64,
        rates: Rates,
        rng: &mut Rng,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let [mut next_action, _] =
            learner.target_actor.action(Mode::Inference, next_features, batch.next_mask(), rng);
        if !learner.target_actor.is_discrete {
            let noise = [self.target_policy_noise, self.target_noise_clip];
            next_action = smoothed(next_action, noise, rng);
        }
        let inputs = sample.inputs(next_action);
        let next_q = learner.critic.target.next_outputs(inputs, rng).min();
        let y = td_target(sample.reward, sample.discount, next_q);
        let error = learner.update_critics(sample, inputs, y, rates, rng, log)?;

        if (updates + 1).is_multiple_of(self.policy_delay) {
            let [action, outputs] =
                learner.actor.action(Mode::Training, features, batch.mask(), rng);
            let q = learner.critic.online.first_q(features, action);
            let loss = batch.with_imitation(-q.mean(), action, q);
            let loss = with_saturation(loss, outputs, self.saturation_penalty);
            rates.update_actor(&mut learner.actor_optimizer, loss, log)?;
            learner.update_targets(self.tau);
        }
        Ok(error)
    }

    pub(super) fn shape(&self) -> DeterministicShape {
        self.noise.shape(self.off_policy.shape(2))
    }

    /// The settings that have no effect even where targets are smoothed.
    pub(super) fn unused_with_smoothing(&self, action: &ActionLayout) -> Unused {
        let clip = unused_if(
            self.target_policy_noise == 0.0,
            &["target_noise_clip"],
            "target_policy_noise is 0",
        );
        [self.noise.unused(action), self.off_policy.unused(false), clip].concat()
    }
}
