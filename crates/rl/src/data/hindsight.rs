//! What an environment makes of other goals than its own.

use kestrel_env::{GoalColumns, Layout, Outcome};

use super::reward_check::RewardCheck;
use crate::{Error, Result, error::invalid};

/// Gymnasium-Robotics' `compute_reward` and `compute_terminated`.
pub trait GoalRule: Send {
    /// Adds the outcome of a step to `out` for each pair of goals, which have `size` numbers each.
    fn compute(
        &mut self,
        achieved: &[f64],
        desired: &[f64],
        size: usize,
        out: &mut Vec<Outcome>,
    ) -> Result<()>;
}

pub(crate) struct Hindsight {
    pub(super) columns: GoalColumns,
    /// See [`Layout::shifts`].
    pub(super) shifts: Vec<f64>,
    /// What the stored rewards were multiplied by.
    pub(super) reward_scale: f64,
    rule: Box<dyn GoalRule>,
    // A pair of goals for each outcome that is asked for, in the environment's units.
    pub(super) achieved: Vec<f64>,
    pub(super) desired: Vec<f64>,
    pub(super) outcomes: Vec<Outcome>,
    /// The largest size of a reward among those, as it would be stored.
    pub(crate) peak: f64,
    pub(super) reward_check: RewardCheck,
    /// Why the latest batch kept its own goals.
    pub(crate) failure: Option<Error>,
}

impl Hindsight {
    pub(crate) fn new(layout: &Layout, rule: Box<dyn GoalRule>, reward_scale: f64) -> Option<Self> {
        let (columns, shifts) = (layout.goals()?, layout.shifts());
        let (achieved, desired, outcomes, peak, reward_check, failure) = Default::default();
        Some(Self {
            columns,
            shifts,
            reward_scale,
            rule,
            achieved,
            desired,
            outcomes,
            peak,
            reward_check,
            failure,
        })
    }

    /// Fills `outcomes`, with the rewards as they would be stored.
    pub(super) fn compute(&mut self) -> Result<()> {
        let size = self.columns.desired.len();
        self.outcomes.clear();
        self.rule.compute(&self.achieved, &self.desired, size, &mut self.outcomes)?;
        assert_eq!(self.outcomes.len() * size, self.desired.len(), "one outcome for each pair");
        for Outcome { reward, .. } in &mut self.outcomes {
            if !(*reward as f32).is_finite() {
                return Err(invalid!("compute_reward gave {reward}; it must be a finite number"));
            }
            *reward *= self.reward_scale;
            self.peak = self.peak.max(reward.abs());
        }
        Ok(())
    }
}
