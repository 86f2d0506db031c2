//! Proximal policy optimisation (Schulman et al., 2017, arXiv:1707.06347).
//!
//! q = pi(a | s) / pi_old(a | s)
//! L = -mean min(q A, clip(q, 1 - eps, 1 + eps) A) - c_H mean H + c_V mean (R - V(s))^2

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::targets::Targets;
use crate::algo::{Actions, Algorithm, Data, Optimization, Run, Update, presets};
use crate::maths::losses::clipped_surrogate;
use crate::maths::returns::standardize;
use crate::model::{Activation, ActorCritic, Model, Network};
use crate::state::{State, Visitor};

/// The settings of PPO.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "PPO")]
#[non_exhaustive]
pub struct Ppo {
    /// The steps of each environment in a rollout.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// The most transitions in a minibatch.
    #[schemars(range(min = 1))]
    pub batch_size: usize,
    /// The passes over each rollout.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub n_epochs: usize,
    /// How far advantages look ahead: 0 for one step, 1 for the whole episode.
    #[schemars(range(min = 0, max = 1))]
    pub gae_lambda: f64,
    /// How far the ratio of new to old probability is pushed from 1.
    #[schemars(range(max = 100), extend("exclusiveMinimum" = 0))]
    pub clip_range: f64,
    /// The weight of the entropy bonus.
    #[schemars(range(min = 0))]
    pub ent_coef: f64,
    /// The weight of the value's squared error.
    #[schemars(range(min = 0))]
    pub vf_coef: f64,
    /// Bring each rollout's advantages to mean 0 and deviation 1.
    pub normalize_advantage: bool,
    /// What the value learns: itself plus the advantage, or the plain discounted return.
    pub value_target: ValueTarget,
    /// The first ln std of continuous actions, where the bounds are -1 and 1.
    #[schemars(range(min = -20, max = 20), extend("fixed" = true))]
    pub log_std_init: f64,
    /// The actor's and the critic's.
    #[serde(flatten)]
    pub network: Network,
    /// One optimiser steps both.
    #[serde(flatten)]
    pub optimization: Optimization,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

/// What a state's value is moved towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ValueTarget {
    /// The value plus the advantage.
    Gae,
    /// The discounted return, bootstrapped only where it is cut short.
    Return,
}

/// The paper's settings for MuJoCo, with the gradient clip and Adam epsilon of Stable-Baselines3.
impl Default for Ppo {
    fn default() -> Self {
        Self {
            n_steps: 2048,
            batch_size: 64,
            n_epochs: 10,
            gae_lambda: 0.95,
            clip_range: 0.2,
            ent_coef: 0.0,
            vf_coef: 0.5,
            normalize_advantage: true,
            value_target: ValueTarget::Gae,
            log_std_init: 0.0,
            network: Network::new(&[64, 64], Activation::Tanh),
            optimization: Optimization {
                max_grad_norm: Some(0.5),
                optimizer_eps: 1e-5,
                ..Optimization::default()
            },
            run: Run { steps: 300_000, ..Run::default() },
        }
    }
}

pub struct Learner {
    model: ActorCritic,
    optimizer: Optimizer,
    targets: Targets,
}

impl Algorithm for Ppo {
    const NAME: &str = "ppo";
    const ABOUT: &str = "Proximal policy optimisation: robust, and the first one to try";
    const ACTIONS: Actions = Actions::Any;
    const PRESETS: &[&str] = presets!("ppo");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Rollout {
            n_steps: self.n_steps,
            batch_size: self.batch_size,
            n_epochs: self.n_epochs,
        }
    }

    fn build(&self, layout: &Layout, rng: &mut Rng) -> (impl Model, Learner) {
        let model = ActorCritic::new(&self.network, layout, self.log_std_init as f32, rng);
        let optimizer = self.optimization.optimizer(model.blocks());
        (model.clone(), Learner { model, optimizer, targets: Targets::default() })
    }

    fn update(&self, learner: &mut Learner, mut update: Update) -> Result<(), NonFinite> {
        let Learner { model, optimizer, targets } = learner;
        if update.index == 0 {
            let lambda = self.gae_lambda as f32;
            let value_lambda = if self.value_target == ValueTarget::Gae { lambda } else { 1.0 };
            targets.compute(model, [lambda, value_lambda], &mut update);
            if self.normalize_advantage {
                standardize(&mut targets.advantage);
            }
        }

        let Update { mut experience, tape, rng, log, clock, index } = update;
        let tape = tape.cleared();
        let batch =
            experience.batch(targets.minibatch(index, self.batch_size, rng).iter().copied());
        let features = batch.features(tape);

        let pi = model.policy(features, batch.mask());
        let log_ratio =
            pi.log_prob(batch.action(tape)) - batch.column(tape, |t| targets.log_prob[t]);
        let ratio = log_ratio.exp();
        let advantage = batch.column(tape, |t| targets.advantage[t]);
        let policy_loss = -clipped_surrogate(ratio, advantage, self.clip_range as f32).mean();

        let value = model.value(features);
        let error = batch.column(tape, |t| targets.value_target[t]) - value;
        let value_loss = error.square().mean();

        let mut loss = policy_loss + self.vf_coef as f32 * value_loss;
        if self.ent_coef > 0.0 {
            loss = loss - self.ent_coef as f32 * pi.mean_entropy();
        }
        if log.is_detailed() {
            let clipped = |q: &&f32| f64::from((**q - 1.0).abs()) > self.clip_range;
            let clipped = ratio.values().iter().filter(clipped).count();
            log.add("train/clip_fraction", clipped as f64 / ratio.shape()[0] as f64);
            log.add("train/approx_kl", (ratio - 1.0 - log_ratio).mean().item());
            log.add("train/entropy", pi.mean_entropy().item());
            log.add("train/td_error", error.abs().mean().item());
            log.spread("train/value_", value);
        }

        let rate = self.optimization.rate(None, &clock);
        log.stepped("train/", optimizer.minimize(loss, rate, self.optimization.clip())?);
        log.add("train/policy_loss", policy_loss.item());
        log.add("train/value_loss", value_loss.item());
        log.add("train/learning_rate", rate);
        Ok(())
    }

    fn unused(&self, action: &ActionLayout) -> Vec<(&'static str, &'static str)> {
        Vec::from_iter(
            (action.quantities() == 0).then_some(("log_std_init", "no action is continuous")),
        )
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("optimizer", &mut self.optimizer);
        visitor.part("rollout", &mut self.targets);
    }
}
