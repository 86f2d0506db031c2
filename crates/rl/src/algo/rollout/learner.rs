//! What A2C, PPO and IMPALA share: the networks, and all of the loss but the policy's own part.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::targets::Targets;
use crate::algo::unused::unused_net_arch;
use crate::algo::{Clock, Log, Needs, Optimization, Unused, unused_if};
use crate::model::{
    Activation, ActorCritic, ActorCriticShape, Architecture, Distribution, Interface, Network,
};
use crate::state::{State, Visitor};

/// The settings of every actor-critic that learns from rollouts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PolicyGradient {
    /// The weight of the entropy bonus.
    #[schemars(range(min = 0))]
    pub ent_coef: f64,
    /// The weight of the value loss.
    #[schemars(range(min = 0))]
    pub vf_coef: f64,
    /// The initial log standard deviation of continuous actions, where the bounds are -1 and 1.
    #[schemars(range(min = -20, max = 20), extend("fixed" = true))]
    pub log_std_init: f64,
    /// Take tanh of the actor's outputs as the mean of continuous actions, as behavior cloning does.
    #[serde(default)]
    #[schemars(extend("fixed" = "by the weights"))]
    pub squash_mean: bool,
    /// The actor's and the critic's.
    #[serde(flatten)]
    pub network: Network,
    /// The widths of the actor's hidden layers. Auto is `net_arch`.
    #[schemars(inner(range(min = 1)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub actor_arch: Option<Vec<usize>>,
    /// The widths of the critic's hidden layers. Auto is `net_arch`.
    #[schemars(inner(range(min = 1)), extend("null" = "auto", "fixed" = "by the weights"))]
    pub critic_arch: Option<Vec<usize>>,
    /// One optimizer steps both.
    #[serde(flatten)]
    pub optimization: Optimization,
}

/// With the gradient clip and the Adam epsilon of Stable-Baselines3.
impl Default for PolicyGradient {
    fn default() -> Self {
        Self {
            ent_coef: 0.0,
            vf_coef: 0.5,
            log_std_init: 0.0,
            squash_mean: false,
            network: Network::new(&[64, 64], Activation::Tanh),
            actor_arch: None,
            critic_arch: None,
            optimization: Optimization {
                max_grad_norm: Some(0.5),
                optimizer_eps: 1e-5,
                ..Optimization::default()
            },
        }
    }
}

pub struct Learner {
    pub(super) model: ActorCritic,
    pub(super) optimizer: Optimizer,
    pub(super) targets: Targets,
}

/// The parts of one update's loss.
pub(super) struct Terms<'t, 'a> {
    pub(super) policy_loss: Var<'t>,
    pub(super) pi: Distribution<'t, 'a>,
    pub(super) value: Var<'t>,
    pub(super) value_target: Var<'t>,
}

impl PolicyGradient {
    /// For one update on each rollout. So few steps are slow to narrow a Gaussian, and the best mean
    /// of a wide one that is clipped lies beyond the bounds.
    pub(super) fn for_one_step() -> Self {
        let mut settings = Self { log_std_init: -1.0, ..Self::default() };
        settings.optimization.learning_rate = 1e-3;
        settings
    }

    /// With batch norm, the policy that is fitted would not be the one that acted.
    pub(super) fn needs() -> Needs {
        Needs { takes_dropout: true, ..Needs::default() }
    }

    fn archs(&self) -> [Option<&Vec<usize>>; 2] {
        [self.actor_arch.as_ref(), self.critic_arch.as_ref()]
    }

    fn shape(&self) -> ActorCriticShape {
        ActorCriticShape::new(&self.network, self.archs(), 1)
    }

    pub(super) fn architecture(&self) -> Architecture {
        Architecture::ActorCritic { networks: self.shape(), squashes_mean: self.squash_mean }
    }

    pub(super) fn build(&self, interface: &Interface, rng: &mut Rng) -> (ActorCritic, Learner) {
        let model = ActorCritic::shaped(&self.shape(), interface, self.log_std_init as f32, rng)
            .squashing_mean(self.squash_mean);
        let optimizer =
            self.optimization.optimizer(model.blocks().chain(interface.encoder().all_blocks()));
        (model.clone(), Learner { model, optimizer, targets: Targets::default() })
    }

    /// policy loss - c_H mean H + c_V mean (R - V(s))^2
    pub(super) fn loss<'t>(&self, terms: Terms<'t, '_>, log: &mut Log) -> Var<'t> {
        let Terms { policy_loss, pi, value, value_target } = terms;
        let error = value_target - value;
        let value_loss = error.square().mean();
        log.add("train/policy_loss", policy_loss.item());
        log.add("train/value_loss", value_loss.item());
        if log.is_detailed() {
            log.add("train/entropy", pi.mean_entropy().item());
            log.add("train/td_error", error.abs().mean().item());
            log.spread("train/value_", value);
        }
        let loss = policy_loss + self.vf_coef as f32 * value_loss;
        if self.ent_coef > 0.0 { loss - self.ent_coef as f32 * pi.mean_entropy() } else { loss }
    }

    pub(super) fn step(
        &self,
        learner: &mut Learner,
        loss: Var,
        clock: &Clock,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        self.optimization.step(&mut learner.optimizer, loss, clock, log)
    }

    pub(super) fn unused(&self, action: &ActionLayout) -> Unused {
        let keys = ["log_std_init", "squash_mean"];
        let gaussian = unused_if(action.quantities() == 0, &keys, "no action is continuous");
        let squashing = unused_if(!action.is_bounded(), &keys[1..], "an action has no bounds");
        [gaussian, squashing, unused_net_arch(self.archs())].concat()
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("optimizer", &mut self.optimizer);
        visitor.part("rollout", &mut self.targets);
    }
}
