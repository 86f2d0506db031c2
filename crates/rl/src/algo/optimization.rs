//! The settings of optimizers.

use std::f64::consts::PI;

use kestrel_nn::{Block, NonFinite, Optimizer, Rule, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clock, Log, Unused, unused_if};
use crate::maths::linear;

/// How gradients become steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Optimization {
    /// The optimizer's learning rate.
    #[schemars(range(min = 0, max = 1))]
    pub learning_rate: f64,
    /// Whether learning rates are constant, or decay until `schedule_steps`, linearly or along half
    /// a cosine. They restart if a run continues past that.
    pub lr_schedule: LrSchedule,
    /// The fraction of each learning rate that remains at the end of its decay.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1))]
    pub lr_final_fraction: f64,
    /// Gradient clipping: the largest norm of the gradient.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_grad_norm: Option<f64>,
    /// Adam, or RMSProp with decay 0.99.
    #[schemars(extend("fixed" = true))]
    pub optimizer: OptimizerKind,
    /// The optimizer's epsilon, which is added to the root of the average squared gradient.
    #[schemars(range(min = 1e-12, max = 1), extend("fixed" = true))]
    pub optimizer_eps: f64,
    /// The decay of Adam's average of the gradient.
    #[serde(default = "adam_beta1")]
    #[schemars(range(min = 0, max = 0.999), extend("fixed" = true))]
    pub adam_beta1: f64,
    /// The decay of Adam's average of the squared gradient. It must be at least the square of `adam_beta1`.
    #[serde(default = "adam_beta2")]
    #[schemars(range(min = 0, max = 0.99999), extend("fixed" = true))]
    pub adam_beta2: f64,
    /// Each step first shrinks the weights by this times the learning rate, as AdamW does. Biases, norms and
    /// temperatures are left alone.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1000), extend("fixed" = "while running"))]
    pub weight_decay: f64,
}

fn adam_beta1() -> f64 {
    0.9
}

fn adam_beta2() -> f64 {
    0.999
}

/// How learning rates change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LrSchedule {
    /// Not at all.
    Constant,
    /// Down to `lr_final_fraction` of themselves at `schedule_steps`, or to 1e-10 if that is more.
    Linear,
    /// The same, along half a cosine (Loshchilov and Hutter, 2017).
    Cosine,
}

/// The rule of an optimizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OptimizerKind {
    /// Kingma and Ba (2015).
    Adam,
    /// Tieleman and Hinton (2012).
    RmsProp,
}

impl Default for Optimization {
    fn default() -> Self {
        Self {
            learning_rate: 3e-4,
            lr_schedule: LrSchedule::Constant,
            lr_final_fraction: 0.0,
            max_grad_norm: None,
            optimizer: OptimizerKind::Adam,
            optimizer_eps: 1e-8,
            adam_beta1: adam_beta1(),
            adam_beta2: adam_beta2(),
            weight_decay: 0.0,
        }
    }
}

impl Optimization {
    /// A new optimizer of `blocks`.
    pub fn optimizer<'a>(&self, blocks: impl IntoIterator<Item = &'a Block>) -> Optimizer {
        let epsilon = self.optimizer_eps as f32;
        let rule = match self.optimizer {
            OptimizerKind::Adam => {
                Rule::Adam { betas: [self.adam_beta1 as f32, self.adam_beta2 as f32], epsilon }
            }
            OptimizerKind::RmsProp => Rule::RmsProp { epsilon },
        };
        Optimizer::new(rule, blocks).with_weight_decay(self.weight_decay as f32)
    }

    /// The present rate of an optimizer that has its `own` starting rate, or `learning_rate`.
    pub fn rate(&self, own: Option<f64>, clock: &Clock) -> f32 {
        let start = own.unwrap_or(self.learning_rate);
        let (end, [from, until]) =
            (start.min(1e-10).max(self.lr_final_fraction * start), clock.decay_interval());
        let [time, length] = [clock.time(), until].map(|time| time.saturating_sub(from) as f64);
        let rate = match self.lr_schedule {
            LrSchedule::Constant => start,
            LrSchedule::Linear => linear(start, end, time, length),
            LrSchedule::Cosine => {
                end + (start - end) * 0.5 * (1.0 + linear(0.0, PI, time, length).cos())
            }
        };
        rate as f32
    }

    /// Takes a step on `loss` at the present rate, and logs `train/loss`, `train/grad_norm` and
    /// `train/learning_rate`.
    pub fn step(
        &self,
        optimizer: &mut Optimizer,
        loss: Var,
        clock: &Clock,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let rate = self.rate(None, clock);
        log.stepped("train/", optimizer.minimize(loss, rate, self.clip())?);
        log.add("train/learning_rate", rate);
        Ok(())
    }

    /// `max_grad_norm`, as an optimizer takes it.
    pub fn clip(&self) -> Option<f32> {
        self.max_grad_norm.map(|norm| norm as f32)
    }

    /// Adam's step is bounded only while the gradient's average forgets faster than the root of its square's.
    pub(super) fn check(&self) -> Result<(), String> {
        let Self { adam_beta1, adam_beta2, .. } = *self;
        match adam_beta1 * adam_beta1 {
            min if adam_beta2 < min && self.optimizer == OptimizerKind::Adam => Err(format!(
                "adam_beta2 is {adam_beta2}, which is below the square of adam_beta1, so steps would have no \
                 bound; raise it to {:.3} or more, or lower adam_beta1",
                (min * 1e3).ceil() / 1e3
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn unused(&self) -> Unused {
        let is_rmsprop = self.optimizer == OptimizerKind::RmsProp;
        let is_constant = self.lr_schedule == LrSchedule::Constant;
        [
            unused_if(is_rmsprop, &["adam_beta1", "adam_beta2"], "optimizer is rmsprop"),
            unused_if(is_constant, &["lr_final_fraction"], "lr_schedule is constant"),
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As PyTorch's `CosineAnnealingLR(T_max=400)` gives them, and then no rise.
    #[test]
    fn a_cosine_schedule_falls_slowly_at_both_ends_and_stays_down() {
        let cosine = Optimization { lr_schedule: LrSchedule::Cosine, ..Optimization::default() };
        let rates = [0, 100, 200, 300, 400, 700].map(|steps| {
            let clock = Clock { steps, schedule_steps: 400, ..Clock::default() };
            (cosine.rate(Some(1.0), &clock) * 1e4).round()
        });
        assert_eq!(rates, [10_000.0, 8536.0, 5000.0, 1464.0, 0.0, 0.0]);
    }

    #[test]
    fn a_rate_may_stop_at_a_share_of_itself() {
        let (lr_schedule, lr_final_fraction) = (LrSchedule::Linear, 0.2);
        let falling = Optimization { lr_schedule, lr_final_fraction, ..Optimization::default() };
        let rates = [0, 200, 400, 700].map(|steps| {
            falling.rate(Some(0.5), &Clock { steps, schedule_steps: 400, ..Clock::default() })
        });
        assert_eq!(rates, [0.5, 0.3, 0.1, 0.1]);
    }
}
