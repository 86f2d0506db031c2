//! What an environment makes of other goals than its own.

use std::ops::Range;

use kestrel_env::{GoalColumns, Layout, ObsNormalizer, Outcome};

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

/// A `row` of a batch, its transition, and the later one whose achieved goal it gets.
#[derive(Clone, Copy)]
pub(super) struct FutureGoal {
    pub(super) row: usize,
    pub(super) step: usize,
    pub(super) reached: usize,
}

/// Which of the goals in a stored vector is taken as the desired one.
#[derive(Clone, Copy)]
pub(super) enum Desired<'a> {
    AchievedIn(&'a [f32]),
    DesiredIn(&'a [f32]),
}

pub(crate) struct Hindsight {
    pub(super) columns: GoalColumns,
    /// See [`Layout::shifts`].
    shifts: Vec<f64>,
    /// What the stored rewards were multiplied by.
    pub(super) reward_scale: f64,
    rule: Box<dyn GoalRule>,
    /// The rows of the latest batch that get another goal, in order, and others that were tried in their place.
    pub(super) chosen: Vec<FutureGoal>,
    pub(super) others: Vec<FutureGoal>,
    // A pair of goals for each outcome that is asked for, in the environment's units.
    achieved: Vec<f64>,
    desired: Vec<f64>,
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
        let (chosen, others) = Default::default();
        Some(Self {
            columns,
            shifts,
            reward_scale,
            rule,
            chosen,
            others,
            achieved,
            desired,
            outcomes,
            peak,
            reward_check,
            failure,
        })
    }

    pub(super) fn clear_pairs(&mut self) {
        self.achieved.clear();
        self.desired.clear();
    }

    /// Adds the achieved goal of a stored `vector`, and a `desired` one.
    pub(super) fn add_pair(
        &mut self,
        vector: &[f32],
        desired: Desired,
        normalizer: Option<&ObsNormalizer>,
    ) {
        let Self { columns, shifts, .. } = self;
        let widen = |vector: &[f32], columns: &Range<usize>, out: &mut Vec<f64>| {
            out.extend(columns.clone().map(|column| {
                let [offset, unit] = origin(normalizer, column);
                f64::from(vector[column]) * unit + offset + shifts[column]
            }));
        };
        widen(vector, &columns.achieved, &mut self.achieved);
        match desired {
            Desired::AchievedIn(other) => widen(other, &columns.achieved, &mut self.desired),
            Desired::DesiredIn(other) => widen(other, &columns.desired, &mut self.desired),
        }
    }

    /// The desired goal of the latest pair, as replay would hold it.
    pub(super) fn latest_goal(
        &self,
        normalizer: Option<&ObsNormalizer>,
    ) -> impl Iterator<Item = f32> {
        let latest = &self.desired[self.desired.len() - self.columns.desired.len()..];
        self.columns.desired.clone().zip(latest).map(move |(column, x)| {
            let [offset, unit] = origin(normalizer, column);
            ((x - self.shifts[column] - offset) / unit) as f32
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

fn origin(normalizer: Option<&ObsNormalizer>, column: usize) -> [f64; 2] {
    normalizer.map_or([0.0, 1.0], |own| own.origin_of(column))
}
