//! The state of a run's evaluations.

use serde::{Deserialize, Serialize};

use super::best_policy::BestPolicy;
use super::early_stopping::EarlyStopping;
use super::schedule::{LastEvaluation, Schedule, TrainingStatus};
use super::scores::Evaluation;
use crate::Policy;
use crate::run::event::StopReason;

/// What a checkpoint keeps of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct EvaluatorState {
    #[serde(flatten)]
    last: LastEvaluation,
    #[serde(flatten)]
    pub(crate) early_stopping: EarlyStopping,
}

#[derive(Default)]
pub(crate) struct Evaluator {
    pub(crate) state: EvaluatorState,
    /// There while the run has a directory.
    pub(crate) best_policy: Option<BestPolicy>,
}

impl Evaluator {
    #[inline]
    pub(crate) fn schedule<'a>(&self, training: TrainingStatus<'a>) -> Schedule<'a> {
        Schedule::new(training, self.state.last, self.best_policy.is_some())
    }

    /// Counts a scheduled evaluation of `policy` after so many `updates`, and returns the rule for stopping
    /// that it meets.
    pub(crate) fn count(
        &mut self,
        evaluation: &Evaluation,
        policy: &Policy,
        training: TrainingStatus,
        updates: u64,
    ) -> Option<StopReason> {
        self.state.last = LastEvaluation::new(evaluation, training);
        let counts = [training.steps, updates];
        self.state.early_stopping.check(evaluation.score(), policy, training.run, counts)
    }
}
