//! What an environment makes of other goals than its own.

use kestrel_env::{GoalColumns, Layout, Outcome};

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
    /// Why the latest batch kept its own goals.
    pub(crate) failure: Option<Error>,
}

impl Hindsight {
    pub(crate) fn new(layout: &Layout, rule: Box<dyn GoalRule>, reward_scale: f64) -> Option<Self> {
        let (columns, shifts) = (layout.goals()?, layout.shifts());
        let (achieved, desired, outcomes, peak, failure) = Default::default();
        Some(Self {
            columns,
            shifts,
            reward_scale,
            rule,
            achieved,
            desired,
            outcomes,
            peak,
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

/// Refuses rewards that do not follow the rule one for one, given pairs of the rule's reward and the real one. They may
/// have terms of their own beside it.
pub(super) fn check_rewards(pairs: impl Iterator<Item = [f64; 2]> + Clone) -> Result<()> {
    const FEWEST: f64 = 32.0;
    let count = pairs.clone().count() as f64;
    let [x, y] = [0, 1].map(|i| pairs.clone().map(|pair| pair[i]).sum::<f64>() / count);
    let moment = |f: fn(f64, f64) -> f64| pairs.clone().map(|[a, b]| f(a - x, b - y)).sum::<f64>();
    let (xx, xy, yy) = (moment(|a, _| a * a), moment(|a, b| a * b), moment(|_, b| b * b));
    let slope = xy / xx;
    let error = ((yy - slope * xy).max(0.0) / xx / (count - 2.0)).sqrt();
    // One step that rounding puts on the other side of a threshold must not count.
    let largest = pairs.clone().map(|[a, _]| (a - x).powi(2)).fold(0.0, f64::max);
    let varies = xx > 3.0 * largest && xx > 1e-10 * count * x * x;
    if count >= FEWEST && varies && (slope - 1.0).abs() > (10.0 * error).max(0.4) {
        return Err(invalid!(
            "the environment's rewards change by {slope:.3} times those of its compute_reward, so her would mix two \
             tasks; let a wrapper that changes rewards or goals define compute_reward too, or set her to false"
        ));
    }
    Ok(())
}
