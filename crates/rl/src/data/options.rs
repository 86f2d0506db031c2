//! What the settings say about sampling.

use kestrel_env::RewardScaling;

/// How transitions are sampled and read, as the settings stand.
#[derive(Clone, Copy)]
pub(crate) struct SampleOptions {
    pub(crate) gamma: f32,
    pub(crate) rewards: RewardScaling,
    pub(crate) costs: RewardScaling,
    /// The most steps that a row stands for.
    pub(crate) horizon: usize,
    /// A priority is (|error| + `epsilon`)^`alpha`, and its weight (p / min p)^-`beta`.
    pub(crate) epsilon: f64,
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
    /// With a recurrent encoder: the most steps of a sequence, those that lead up to it, and whether they start
    /// from the stored state.
    pub(crate) sequence_length: usize,
    pub(crate) burn_in: usize,
    pub(crate) stored_memory: bool,
    /// The share of a batch that comes from a log which the store keeps apart.
    pub(crate) data_fraction: f64,
    /// The share of a batch that gets other goals, if there is hindsight.
    pub(crate) relabeled_fraction: f64,
    /// The share of those whose goals should not be met before their step.
    pub(crate) unmet_goal_fraction: f64,
    /// Whether images are shifted at random.
    pub(crate) shifts: bool,
    pub(crate) imitation: Option<Imitation>,
    /// In a rollout: the most transitions in a minibatch, and the updates that it has had.
    pub(crate) batch_size: usize,
    pub(crate) index: usize,
}

/// How an actor is drawn to the stored actions, after a start from a clone.
#[derive(Clone, Copy)]
pub(crate) struct Imitation {
    pub(crate) weight: f32,
    /// How many of the first transitions that were stored are a log's.
    pub(crate) logged: usize,
}

impl SampleOptions {
    /// One step at a time, and all alike.
    pub(crate) fn plain(gamma: f32) -> Self {
        Self {
            gamma,
            rewards: RewardScaling::NONE,
            costs: RewardScaling::NONE,
            horizon: 1,
            epsilon: 1.0,
            alpha: 0.0,
            beta: 0.0,
            sequence_length: 1,
            burn_in: 0,
            stored_memory: true,
            data_fraction: 1.0,
            relabeled_fraction: 0.0,
            unmet_goal_fraction: 0.0,
            shifts: false,
            imitation: None,
            batch_size: usize::MAX,
            index: 0,
        }
    }
}
