//! Proximal policy optimization (Schulman et al., 2017, arXiv:1707.06347).
//!
//! q = pi(a | s) / pi_old(a | s)
//! L = -mean min(q A, clip(q, 1 - eps, 1 + eps) A) - c_H mean H + c_V mean (R - V(s))^2
//!     + mean huber(ln q - clip(ln q, ln(1 - eps) - m, ln(1 + eps) + m))
//!
//! The last term is not the paper's. It is 0 unless a ratio has gone far beyond the clip.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::learner::{Learner, PolicyGradient, Terms};
use super::targets::{Gae, ValueTarget};
use crate::algo::{Actions, Algorithm, Data, Needs, Run, Unused, Update, presets};
use crate::maths::losses::{approx_kl, clipped_surrogate};
use crate::model::{Architecture, Interface, Model};

/// The settings of PPO.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "PPO")]
#[non_exhaustive]
pub struct Ppo {
    /// The largest number of transitions in a minibatch.
    #[schemars(range(min = 1))]
    pub batch_size: usize,
    /// The number of epochs over each rollout.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub n_epochs: usize,
    /// PPO's clipping parameter: how far from 1 the ratio of new to old probability is pushed.
    #[schemars(range(max = 100), extend("exclusiveMinimum" = 0))]
    pub clip_range: f64,
    /// How far the log of the probability ratio may exceed the clip before it is pulled back,
    /// whatever its advantage. This keeps a policy that has solved its task from collapsing.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub rollback_margin: Option<f64>,
    /// Value clipping: how far a value is pushed from the one it had at the end of the rollout, in
    /// the units of the rewards that are learned from (normalized by default).
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub clip_range_vf: Option<f64>,
    /// Early stopping: a rollout's updates end when a minibatch's approximate KL divergence exceeds
    /// 1.5 times this.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub target_kl: Option<f64>,
    /// With `recurrent`, the length of the sequences for backpropagation through time.
    #[schemars(range(min = 1))]
    pub sequence_length: usize,
    /// The rollout length: the number of steps of each environment per round of updates.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// The lambda of generalized advantage estimation (GAE): 0 uses one step, and 1 the whole
    /// episode.
    #[schemars(range(min = 0, max = 1))]
    pub gae_lambda: f64,
    /// Normalize each rollout's advantages to mean 0 and standard deviation 1.
    pub normalize_advantage: bool,
    /// The value function's target: the GAE return (value plus advantage), or the plain discounted
    /// return.
    pub value_target: ValueTarget,
    /// Its networks and its loss.
    #[serde(flatten)]
    pub gradient: PolicyGradient,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

/// The paper's settings for MuJoCo.
impl Default for Ppo {
    fn default() -> Self {
        Self {
            batch_size: 64,
            n_epochs: 10,
            clip_range: 0.2,
            rollback_margin: Some(0.3),
            clip_range_vf: None,
            target_kl: None,
            sequence_length: 16,
            n_steps: 2048,
            gae_lambda: 0.95,
            normalize_advantage: true,
            value_target: ValueTarget::Gae,
            gradient: PolicyGradient::default(),
            run: Run { steps: 300_000, ..Run::default() },
        }
    }
}

impl Ppo {
    fn gae(&self) -> Gae {
        let Self { gae_lambda: lambda, value_target, normalize_advantage, .. } = *self;
        Gae { lambda, value_target, normalize_advantage }
    }

    /// The values of ln q outside which it is pulled back.
    fn rollback_bounds(&self) -> Option<[f32; 2]> {
        let (margin, eps) = (self.rollback_margin?, self.clip_range);
        Some([(1.0 - eps).max(0.0).ln() - margin, eps.ln_1p() + margin].map(|x| x as f32))
    }
}

impl Algorithm for Ppo {
    const NAME: &str = "ppo";
    const ABOUT: &str = "Proximal policy optimization: robust, and the first one to try";
    const ACTIONS: Actions = Actions::Any;
    const PRESETS: &[&str] = presets!("ppo");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        let Self { batch_size, n_epochs, sequence_length, .. } = *self;
        Data::Rollout { n_steps: self.n_steps, batch_size, n_epochs, sequence_length }
    }

    fn needs(&self) -> Needs {
        PolicyGradient::needs()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(self.gradient.architecture()))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        self.gradient.build(interface, rng)
    }

    fn update(&self, learner: &mut Learner, mut update: Update) -> Result<(), NonFinite> {
        if update.index == 0 {
            learner.targets.compute(&learner.model, self.gae(), true, &mut update);
        }
        let Update { mut experience, tape, rng, log, clock, index, .. } = update;
        let (Learner { model, targets, .. }, tape) = (&*learner, tape.cleared());
        let batch = experience.minibatch(rng);
        let features = batch.features(tape);

        let pi = model.policy(features, batch.mask());
        let log_ratio =
            pi.log_prob(batch.action(tape)) - batch.column(tape, |t| targets.log_prob[t]);
        let ratio = log_ratio.exp();
        if let Some(target) = self.target_kl.filter(|_| index > 0)
            && f64::from(approx_kl(ratio, log_ratio)) > 1.5 * target
        {
            log.add("train/stopped_after", index as f64);
            experience.stop_early();
            return Ok(());
        }
        let advantage = batch.column(tape, |t| targets.advantage[t]);
        let policy_loss = -clipped_surrogate(ratio, advantage, self.clip_range as f32).mean();
        // The clip stops pushing a ratio, but lets other rows and the optimizer's momentum carry it anywhere.
        let policy_loss = match self.rollback_bounds() {
            Some([low, high]) if log_ratio.values().iter().any(|x| !(low..=high).contains(x)) => {
                policy_loss + (log_ratio - log_ratio.clamp(low, high)).huber(1.0).mean()
            }
            _ => policy_loss,
        };
        if log.is_detailed() {
            let clipped = |q: &&f32| f64::from((**q - 1.0).abs()) > self.clip_range;
            let clipped = ratio.values().iter().filter(clipped).count();
            log.add("train/clip_fraction", clipped as f64 / ratio.shape()[0] as f64);
            log.add("train/approx_kl", approx_kl(ratio, log_ratio));
        }

        let (mut value, value_target) =
            (model.training_value(features, rng), batch.column(tape, |t| targets.value_target[t]));
        if let Some(range) = self.clip_range_vf {
            let old = batch.column(tape, |t| targets.value[t]);
            value = old + (value - old).clamp(-range as f32, range as f32);
        }
        let loss = self.gradient.loss(Terms { policy_loss, pi, value, value_target }, log);
        self.gradient.step(learner, loss, &clock, log)
    }

    fn has_begun(learner: &Learner, count: usize) -> bool {
        learner.targets.cover(count)
    }

    fn check(&self, _: &ActionLayout) -> Result<(), String> {
        if self.clip_range_vf.is_some() && self.gradient.network.dropout > 0.0 {
            return Err(
                "dropout alone would move values past clip_range_vf; leave one of them out".into(),
            );
        }
        Ok(())
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.gradient.unused(action), self.gae().unused()].concat()
    }
}
