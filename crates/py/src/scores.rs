//! An evaluation, on its way to Python.

use std::path::PathBuf;

use kestrel_rl::Evaluation;
use kestrel_rl::host::EvalPlan;

/// An evaluation, as JSON.
pub(crate) type Scores = String;

/// Lets `run` follow the `plan`, and keeps its episodes if there is a file to `record` them in.
pub(crate) fn scores(
    plan: EvalPlan,
    record: Option<PathBuf>,
    run: impl FnOnce(EvalPlan) -> kestrel_rl::Result<Evaluation>,
) -> kestrel_rl::Result<Scores> {
    let mut evaluation = run(plan.recording(record.is_some()))?;
    if let Some((recording, path)) = evaluation.recording.take().zip(record) {
        recording.save(&path)?;
    }
    Ok(serde_json::json!(evaluation).to_string())
}
