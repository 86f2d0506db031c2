//! Twin delayed DDPG (Fujimoto et al., 2018, arXiv:1802.09477).
//!
//! y = r + discount min_j Q_target_j(s', a'), where a' is mu_target(s') with clipped noise
//! The actor climbs Q_1, and the targets move, only in every `policy_delay`th update.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ddpg;
use super::ddpg::{Learner, Sample};
use crate::algo::variant::extends;
use crate::algo::{Actions, Algorithm, Clock, Data, Log, Unused, Update, presets, unused_if};
use crate::model::{DeterministicShape, Interface, Manner, Model, Noise};

/// The settings of TD3, which include [`Ddpg`]'s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "TD3")]
pub struct Td3 {
    /// The critics' updates for each one of the actor.
    #[schemars(range(min = 1))]
    pub policy_delay: u64,
    /// The sigma of the noise on a target's action, where the bounds are -1 and 1.
    #[schemars(range(min = 0, max = 1000))]
    pub target_policy_noise: f64,
    /// The most that this noise adds or takes.
    #[schemars(range(min = 0))]
    pub target_noise_clip: f64,
    #[serde(flatten)]
    base: Ddpg,
}

extends!(Td3, Ddpg);

impl Default for Td3 {
    fn default() -> Self {
        Self {
            policy_delay: 2,
            target_policy_noise: 0.2,
            target_noise_clip: 0.5,
            base: Ddpg::default(),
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
        self.base.data()
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        self.build_as(&self.twin_shape(), interface, rng)
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let batch = experience.sample(self.off_policy.replay.batch_size, rng);
        let sample = Sample::of(batch, learner, tape.cleared());
        let error = self.step(learner, sample, clock.updates, &clock, rng, log)?;
        experience.reprioritize(error);
        Ok(())
    }

    fn manner(&self, clock: &Clock) -> Manner {
        self.base.manner(clock)
    }

    fn weights_replaced(learner: &mut Learner) {
        Ddpg::weights_replaced(learner);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        let keys = ["target_policy_noise", "target_noise_clip"];
        let smoothing = match action.quantities() {
            0 => unused_if(true, &keys, "a discrete action is drawn from the actor"),
            _ => self.idle_smoothing(),
        };
        [self.base.unused(action), smoothing].concat()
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
        clock: &Clock,
        rng: &mut Rng,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let [mut next_action, _] =
            learner.target_actor.action(next_features, batch.next_mask(), rng);
        if !learner.target_actor.is_discrete {
            let smoothing = Noise::Gaussian {
                std: self.target_policy_noise,
                clip: Some(self.target_noise_clip),
            };
            next_action = features.tape().constant_from(
                [next_action],
                next_action.shape(),
                |[plain], smoothed| {
                    smoothed.copy_from_slice(plain);
                    smoothing.disturb(smoothed, &mut [], rng);
                },
            );
        }
        let error = self.fit_critic(learner, sample, next_action, clock, log)?;

        if (updates + 1).is_multiple_of(self.policy_delay) {
            self.climb_critic(learner, sample, clock, rng, log)?;
        }
        Ok(error)
    }

    pub(super) fn twin_shape(&self) -> DeterministicShape {
        DeterministicShape { twins: true, ..self.shape() }
    }

    pub(super) fn idle_smoothing(&self) -> Unused {
        unused_if(
            self.target_policy_noise == 0.0,
            &["target_noise_clip"],
            "target_policy_noise is 0",
        )
    }
}
