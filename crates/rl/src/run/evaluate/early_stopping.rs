//! The rules that end a run early: `stop_at_return` and `stop_patience`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::algo::Run;
use crate::run::event::StopReason;
use crate::{Policy, Result, error::invalid};

/// Refuses a rule that no evaluation would ever apply.
pub(crate) fn check_stop_rules(run: &Run) -> Result<()> {
    let rule = run.stop_at_return.map(|_| "stop_at_return");
    match rule.or(run.stop_patience.map(|_| "stop_patience")) {
        Some(rule) if run.eval_every == Some(0) => {
            Err(invalid!("{rule} needs evaluations, but eval_every is 0; raise it"))
        }
        _ => Ok(()),
    }
}

/// The best evaluation so far, and how long it has stood.
#[derive(Clone, Default, Serialize, Deserialize)]
struct BestScore {
    score: Option<f64>,
    /// What the score was measured on.
    #[serde(rename = "trial")]
    eval_settings: Value,
    /// The evaluations since, leaving out those that followed no update.
    unbeaten: u64,
    updates: u64,
}

impl BestScore {
    fn count(&mut self, score: f64, eval_settings: Value, updates: u64) {
        if eval_settings != self.eval_settings || self.score.is_none_or(|best| score > best) {
            *self = Self { score: Some(score), eval_settings, unbeaten: 0, updates };
        }
        self.unbeaten += u64::from(std::mem::replace(&mut self.updates, updates) < updates);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct EarlyStopping {
    best: BestScore,
    /// The rule that has ended the run, and whether a call has returned that.
    #[serde(rename = "verdict")]
    stopped: Option<(StopReason, bool)>,
}

impl EarlyStopping {
    /// Counts the `score` of `policy` after so many `steps` and `updates`, and returns the rule that it meets.
    pub(super) fn check(
        &mut self,
        score: f64,
        policy: &Policy,
        run: &Run,
        [steps, updates]: [u64; 2],
    ) -> Option<StopReason> {
        self.best.count(score, policy.about.eval_settings(), updates);
        let is_stale = run.stop_patience.is_some_and(|n| self.best.unbeaten >= n);
        let rule = match run.stop_at_return {
            Some(enough) if score >= enough => Some(StopReason::StopAtReturn),
            _ => (is_stale && steps < run.steps).then_some(StopReason::StopPatience),
        };
        rule.inspect(|&rule| self.stopped = Some((rule, false)))
    }

    /// The rule that has ended the run.
    pub(crate) fn reason(&self) -> Option<StopReason> {
        self.stopped.map(|(rule, _)| rule)
    }

    /// Notes that a call of `learn` has returned this `reason`.
    pub(crate) fn mark_reported(&mut self, reason: StopReason) {
        self.stopped.iter_mut().for_each(|(rule, is_reported)| *is_reported |= *rule == reason);
    }

    /// Lets the run continue, if the user asks for that after having seen why it stopped.
    pub(crate) fn clear_if_reported(&mut self) {
        self.stopped.take_if(|&mut (_, is_reported)| is_reported);
    }
}
