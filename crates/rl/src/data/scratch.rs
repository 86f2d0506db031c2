//! The latest batch, in buffers that every batch reuses.

use super::sequences::Sequences;
use crate::state::{State, Visitor};

/// What the stages of sampling have made of the latest batch.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The transition of each row, and the action masks of its s and s'.
    pub(super) rows: Vec<u32>,
    pub(super) masks: [Vec<bool>; 2],
    /// Empty unless the batch was drawn by priority.
    pub(crate) weights: Vec<f32>,
    /// Whether it was, and its new priorities have yet to come.
    pub(crate) awaits_priorities: bool,
    /// Whether the algorithm wants no more updates on this rollout.
    pub(crate) stops_early: bool,

    // Empty unless each row stands for several steps.
    lasts: Vec<u32>,
    pub(super) rewards: Vec<f32>,
    pub(super) discounts: Vec<f32>,
    pub(super) horizons: Vec<usize>,

    /// The rows that have another desired goal, and those goals as replay would hold them.
    pub(super) relabeled: Vec<usize>,
    pub(super) goals: Vec<f32>,

    /// Where each row stands in its episode, if the encoder is recurrent.
    pub(super) sequences: Sequences,
    /// The order in which a rollout's minibatches come.
    pub(crate) order: EpochOrder,
    /// What the batch's crops, shifts and dropout are drawn from, if it has any.
    pub(super) variation_seed: Option<u64>,
    /// For each stored transition, if there is curiosity. Only those that are in use are up to date.
    pub(super) intrinsic_rewards: Vec<f32>,
    /// Transitions that are listed for a moment.
    pub(super) spare: Vec<u32>,
}

impl Scratch {
    /// Forgets what every stage has added to the batch before.
    #[inline]
    pub(super) fn clear_batch(&mut self) {
        self.rows.clear();
        self.weights.clear();
        self.relabeled.clear();
        self.goals.clear();
        self.variation_seed = None;
        self.clear_windows();
    }

    /// Lets each row stand for its own step again.
    pub(super) fn clear_windows(&mut self) {
        self.lasts.clear();
        self.rewards.clear();
        self.discounts.clear();
        self.horizons.clear();
    }

    /// Lets the next row stand for some `steps`, up to `last`.
    #[inline]
    pub(super) fn add_window(&mut self, last: usize, steps: usize, reward: f32, discount: f32) {
        self.lasts.push(last as u32);
        self.horizons.push(steps);
        self.rewards.push(reward);
        self.discounts.push(discount);
    }

    pub(super) fn has_windows(&self) -> bool {
        !self.lasts.is_empty()
    }

    /// The last transition that each row stands for.
    pub(super) fn lasts(&self) -> &[u32] {
        if self.lasts.is_empty() { &self.rows } else { &self.lasts }
    }
}

/// Every transition of a rollout, as the present epoch visits them. Empty until one is cut from it.
#[derive(Default)]
pub(crate) struct EpochOrder(pub(super) Vec<u32>);

impl EpochOrder {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether it can be that of a rollout of `count` transitions.
    pub(crate) fn fits(&self, count: usize) -> bool {
        self.0.is_empty() || self.0.len() == count && self.0.iter().all(|&t| (t as usize) < count)
    }
}

impl State for EpochOrder {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("order", &mut self.0);
    }
}
