//! An actor in lock-step with the learner, whose weights are a fixed number of updates old.

use crate::Policy;
use crate::state::{State, Visitor};

pub(super) struct LaggedPolicy {
    pub(super) policy: Policy,
    lag: usize,
    /// The weights after each of the last updates, in a ring.
    history: Vec<u8>,
    /// The place of those that act.
    oldest: usize,
    size: usize,
}

impl LaggedPolicy {
    pub(super) fn new(learner: &mut Policy, lag: usize) -> Self {
        let (policy, history) = (learner.blank_copy(), learner.export_bytes());
        let mut lagged = Self { policy, lag, oldest: 0, size: history.len(), history };
        lagged.load_oldest();
        lagged
    }

    /// How many updates old the weights that act are.
    pub(super) fn age(&self) -> usize {
        self.history.len() / self.size - 1
    }

    /// Keeps the learner's weights after an update.
    pub(super) fn push(&mut self, learner: &mut Policy) {
        if self.age() < self.lag {
            return self.history.extend(learner.export_bytes());
        }
        self.history[self.oldest * self.size..][..self.size]
            .copy_from_slice(&learner.export_bytes());
        self.oldest += 1;
        self.load_oldest();
    }

    /// Forgets all but the learner's present weights.
    pub(super) fn reset_to(&mut self, learner: &mut Policy) {
        self.history = learner.export_bytes();
        self.load_oldest();
    }

    fn load_oldest(&mut self) {
        self.history.resize((self.history.len() / self.size).max(1) * self.size, 0);
        self.oldest %= self.age() + 1;
        self.policy.import_bytes(&self.history[self.oldest * self.size..][..self.size]);
    }
}

impl State for LaggedPolicy {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("oldest", &mut self.oldest);
        visitor.column("history", &mut self.history);
        self.load_oldest();
    }
}
