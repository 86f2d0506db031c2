//! Evaluations: their episodes and scores, their schedule, the best policy and early stopping.

mod best_policy;
mod early_stopping;
mod evaluator;
mod game;
mod plan;
mod schedule;
mod scores;
mod standalone;

pub(crate) use best_policy::BestPolicy;
pub(crate) use early_stopping::check_stop_rules;
pub(crate) use evaluator::{Evaluator, EvaluatorState};
pub use game::Opponent;
pub use plan::EvalPlan;
pub(crate) use schedule::{Schedule, TrainingStatus};
pub use scores::Evaluation;
pub use standalone::evaluate;
