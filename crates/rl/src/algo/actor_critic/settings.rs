//! The settings that off-policy actor-critics share.

use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::unused::unused_net_arch;
use crate::algo::{Clock, Log, Optimization, Replay, Unused, unused_if};
use crate::model::{Activation, ActorCriticShape, Network};

/// The settings of every off-policy actor-critic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct OffPolicy {
    /// The actor's learning rate. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub actor_learning_rate: Option<f64>,
    /// The critics' learning rate. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub critic_learning_rate: Option<f64>,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// The actor's and each critic's.
    #[serde(flatten)]
    pub network: Network,
    /// The widths of the actor's hidden layers. Auto is `net_arch`.
    #[schemars(inner(range(min = 1)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub actor_arch: Option<Vec<usize>>,
    /// The widths of each critic's hidden layers. Auto is `net_arch`.
    #[schemars(inner(range(min = 1)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub critic_arch: Option<Vec<usize>>,
    /// The number of critics. In most algorithms a target takes their minimum. Auto is one or two,
    /// depending on the algorithm.
    #[schemars(range(min = 1, max = 64), extend("null" = "auto", "fixed" = "by the weights"))]
    pub n_critics: Option<usize>,
    /// The actor and the critics have an optimizer each.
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
            actor_arch: None,
            critic_arch: None,
            n_critics: None,
            optimization: Optimization { learning_rate: 5e-4, ..Optimization::default() },
        }
    }
}

impl OffPolicy {
    fn archs(&self) -> [Option<&Vec<usize>>; 2] {
        [self.actor_arch.as_ref(), self.critic_arch.as_ref()]
    }

    /// Its networks, for a paper that has so many critics.
    pub(super) fn shape(&self, n_critics: usize) -> ActorCriticShape {
        ActorCriticShape::new(&self.network, self.archs(), self.n_critics.unwrap_or(n_critics))
    }

    pub(super) fn rates(&self, clock: &Clock) -> Rates {
        self.rates_from([None; 2], clock)
    }

    /// The same, where the actor or the critics may have their `own` starting rate.
    pub(super) fn rates_from(&self, own: [Option<f64>; 2], clock: &Clock) -> Rates {
        Rates {
            actor: self.optimization.rate(own[0].or(self.actor_learning_rate), clock),
            critic: self.optimization.rate(own[1].or(self.critic_learning_rate), clock),
            max_grad_norm: self.optimization.clip(),
        }
    }

    /// With `steps_more`, something beside the actor and the critics takes `learning_rate`.
    pub(super) fn unused(&self, steps_more: bool) -> Unused {
        let have_their_own = self.actor_learning_rate.and(self.critic_learning_rate).is_some();
        let reason = "the actor and the critics have rates of their own";
        let rate = unused_if(have_their_own && !steps_more, &["learning_rate"], reason);
        [rate, unused_net_arch(self.archs())].concat()
    }
}

/// The learning rates of one update.
#[derive(Clone, Copy)]
pub(super) struct Rates {
    pub(super) actor: f32,
    pub(super) critic: f32,
    pub(super) max_grad_norm: Option<f32>,
}

impl Rates {
    /// Takes the critics' step on `loss`, and logs it under `prefix`.
    pub(super) fn update_critics(
        self,
        prefix: &str,
        optimizer: &mut Optimizer,
        loss: Var,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let stepped = optimizer.minimize(loss, self.critic, self.max_grad_norm);
        log.stepped(prefix, stepped.map_err(NonFinite::of("critic's "))?);
        Ok(())
    }

    /// Takes the actor's step on `loss`, and logs it.
    pub(super) fn update_actor(
        self,
        optimizer: &mut Optimizer,
        loss: Var,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let stepped = optimizer.minimize(loss, self.actor, self.max_grad_norm);
        log.stepped("train/actor_", stepped.map_err(NonFinite::of("actor's "))?);
        log.add("train/actor_learning_rate", self.actor);
        Ok(())
    }
}
