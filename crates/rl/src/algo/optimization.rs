//! The settings of optimisers.

use kestrel_nn::{Block, NonFinite, Optimizer, Rule, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clock, Log};
use crate::maths::linear;

/// How gradients become steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Optimization {
    /// The optimiser's step size.
    #[schemars(range(min = 0, max = 1))]
    pub learning_rate: f64,
    /// Whether learning rates stay as they are, or fall linearly to 0 at `schedule_steps`. A run that goes
    /// on past that starts them afresh.
    pub lr_schedule: LrSchedule,
    /// The length to which a longer gradient is scaled down.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_grad_norm: Option<f64>,
    /// Adam, or RMSProp with decay 0.99.
    #[schemars(extend("fixed" = true))]
    pub optimizer: OptimizerKind,
    /// What the optimiser adds to the root of the squared gradient's average.
    #[schemars(range(min = 1e-12, max = 1), extend("fixed" = true))]
    pub optimizer_eps: f64,
}

/// How learning rates change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LrSchedule {
    /// Not at all.
    Constant,
    /// Down to 1e-10 at `schedule_steps`.
    Linear,
}

/// The rule of an optimiser.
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
            max_grad_norm: None,
            optimizer: OptimizerKind::Adam,
            optimizer_eps: 1e-8,
        }
    }
}

impl Optimization {
    /// A new optimiser of `blocks`.
    pub fn optimizer<'a>(&self, blocks: impl IntoIterator<Item = &'a Block>) -> Optimizer {
        let epsilon = self.optimizer_eps as f32;
        let rule = match self.optimizer {
            OptimizerKind::Adam => Rule::Adam { epsilon },
            OptimizerKind::RmsProp => Rule::RmsProp { epsilon },
        };
        Optimizer::new(rule, blocks)
    }

    /// The present rate of an optimiser that has its `own` starting rate, or `learning_rate`.
    pub fn rate(&self, own: Option<f64>, clock: &Clock) -> f32 {
        let start = own.unwrap_or(self.learning_rate);
        let end = if self.lr_schedule == LrSchedule::Linear { start.min(1e-10) } else { start };
        let [from, until] = clock.fall();
        let [time, length] = [clock.time(), until].map(|time| time.saturating_sub(from) as f64);
        linear(start, end, time, length) as f32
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

    /// `max_grad_norm`, as an optimiser takes it.
    pub fn clip(&self) -> Option<f32> {
        self.max_grad_norm.map(|norm| norm as f32)
    }
}
