//! The temperature alpha, which weighs entropy against reward: learned, fixed or annealed.

use kestrel_nn::{Block, NonFinite, Optimizer, Tape};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clock, Log, Optimization, Unused, unused_if};
use crate::maths::linear;
use crate::model::MIN_ENT_COEF;

/// The settings of a temperature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Temperature {
    /// The entropy coefficient (temperature alpha), which weighs entropy against reward. Auto
    /// learns it.
    #[schemars(range(min = 0), extend("null" = "auto"))]
    pub ent_coef: Option<f64>,
    /// The initial value of a learned entropy coefficient.
    #[schemars(range(min = 1e-12, max = 1e12), extend("fixed" = true))]
    pub ent_coef_init: f64,
    /// The final value of a fixed `ent_coef`, which is annealed linearly over `schedule_steps`.
    #[schemars(range(min = 0))]
    pub ent_coef_final: Option<f64>,
}

/// It starts near the size of a normalized reward.
impl Default for Temperature {
    fn default() -> Self {
        Self { ent_coef: None, ent_coef_init: 0.03, ent_coef_final: None }
    }
}

impl Temperature {
    pub(super) fn is_learned(&self) -> bool {
        self.ent_coef.is_none()
    }

    pub(super) fn start(&self) -> f32 {
        (self.ent_coef.unwrap_or(self.ent_coef_init) as f32).max(MIN_ENT_COEF)
    }

    /// Alpha for this update. One that is not learned is written to `log_ent_coef`, for acting.
    pub(super) fn current(&self, log_ent_coef: &Block, tape: &Tape, clock: &Clock) -> f32 {
        let Some(start) = self.ent_coef else {
            return tape.parameter(log_ent_coef).exp().item().max(MIN_ENT_COEF);
        };
        let end = self.ent_coef_final.unwrap_or(start);
        let alpha = (linear(start, end, clock.time() as f64, clock.schedule_steps as f64) as f32)
            .max(MIN_ENT_COEF);
        log_ent_coef.update(|_, _, value| value[0] = alpha.ln());
        alpha
    }

    /// If it is learned, takes a step on alpha (entropy - target), of which the latter is `excess`.
    pub(super) fn learn(
        &self,
        (log_ent_coef, optimizer): (&Block, &mut Optimizer),
        excess: f32,
        optimization: &Optimization,
        tape: &Tape,
        clock: &Clock,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        if self.is_learned() {
            let (loss, rate) =
                (tape.parameter(log_ent_coef).exp() * excess, optimization.rate(None, clock));
            log.stepped(
                "train/ent_coef_",
                optimizer
                    .minimize(loss, rate, optimization.clip())
                    .map_err(NonFinite::of("temperature's "))?,
            );
        }
        Ok(())
    }

    /// `targets` are the keys that say what a learned temperature aims for.
    pub(super) fn unused(&self, targets: &[&'static str]) -> Unused {
        let fixed = unused_if(
            !self.is_learned(),
            &[&["ent_coef_init"], targets].concat(),
            "ent_coef is fixed",
        );
        [fixed, unused_if(self.is_learned(), &["ent_coef_final"], "ent_coef is auto")].concat()
    }
}
