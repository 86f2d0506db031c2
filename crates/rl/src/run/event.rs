//! What a run tells its caller.

/// Something that happened during `learn`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What it was.
    pub kind: EventKind,
    /// The agent's environment steps.
    pub steps: u64,
    /// Which of the training environments ended its episode.
    pub env: Option<usize>,
    /// Its numbers, such as `episode/return`, `train/loss` or `eval/return_mean`.
    pub metrics: Vec<(String, f64)>,
}

impl Event {
    /// One of its numbers.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.metrics.iter().find(|(ours, _)| ours == name).map(|&(_, value)| value)
    }
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A training episode ended.
    Episode,
    /// A round of updates ended.
    Update,
    /// A scheduled evaluation ended.
    Evaluation,
    /// A row of metrics is complete.
    Metrics,
}

/// Why `learn` returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// It took all the steps asked for.
    Steps,
    /// The callback said so.
    Callback,
    /// An evaluation reached `stop_at_return`.
    StopAtReturn,
    /// `stop_patience` evaluations brought no new best.
    StopPatience,
    /// `max_seconds` have passed.
    MaxSeconds,
}
