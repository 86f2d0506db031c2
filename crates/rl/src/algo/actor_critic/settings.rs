//! The settings that off-policy actor-critics share.

use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Clock, Log, Optimization, Replay, Unused, unused_if};
use crate::model::{Activation, Network};

/// The settings of every off-policy actor-critic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct OffPolicy {
    /// The actor's step size. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub actor_learning_rate: Option<f64>,
    /// The critics' step size. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub critic_learning_rate: Option<f64>,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// The actor's and each critic's.
    #[serde(flatten)]
    pub network: Network,
    /// The actor and the critics have an optimiser each.
    #[serde(flatten)]
    pub optimization: Optimization,
}

impl Default for OffPolicy {
    fn default() -> Self {
        Self {
            actor_learning_rate: None,
            critic_learning_rate: None,
            replay: Replay::default(),
            network: Network::new(&[128, 128], Activation::Relu),
            optimization: Optimization { learning_rate: 5e-4, ..Optimization::default() },
        }
    }
}

impl OffPolicy {
    pub(super) fn critic_rate(&self, clock: &Clock) -> f32 {
        self.optimization.rate(self.critic_learning_rate, clock)
    }

    pub(super) fn actor_rate(&self, clock: &Clock) -> f32 {
        self.optimization.rate(self.actor_learning_rate, clock)
    }

    pub(super) fn step_actor(
        &self,
        optimizer: &mut Optimizer,
        loss: Var,
        rate: f32,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        log.stepped(
            "train/actor_",
            optimizer
                .minimize(loss, rate, self.optimization.clip())
                .map_err(NonFinite::of("actor's "))?,
        );
        log.add("train/actor_learning_rate", rate);
        Ok(())
    }

    /// Where nothing but the actor and the critics is stepped.
    pub(super) fn unused(&self) -> Unused {
        let have_their_own = self.actor_learning_rate.and(self.critic_learning_rate).is_some();
        unused_if(
            have_their_own,
            &["learning_rate"],
            "the actor and the critics have rates of their own",
        )
    }
}
