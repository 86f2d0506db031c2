//! An actor in lock-step with the learner, whose weights are a fixed number of updates old.

use crate::Policy;
use crate::state::{State, Visitor};

pub(in crate::run) struct Lagging {
    pub(in crate::run) policy: Policy,
    lag: usize,
    /// The weights after each of the last updates, in a ring.
    history: Vec<u8>,
    /// The place of those that act.
    oldest: usize,
    size: usize,
}

impl Lagging {
    pub(in crate::run) fn new(learner: &mut Policy, lag: usize) -> Self {
        let (policy, history) = (learner.blank_copy(), learner.export_bytes());
        let mut lagging = Self { policy, lag, oldest: 0, size: history.len(), history };
        lagging.follow_history();
        lagging
    }

    /// How many updates old the weights that act are.
    pub(in crate::run) fn age(&self) -> usize {
        self.history.len() / self.size - 1
    }

    /// Notes the learner's weights after an update.
    pub(in crate::run) fn follow(&mut self, learner: &mut Policy) {
        if self.age() < self.lag {
            return self.history.extend(learner.export_bytes());
        }
        self.history[self.oldest * self.size..][..self.size]
            .copy_from_slice(&learner.export_bytes());
        self.oldest += 1;
        self.follow_history();
    }

    /// Forgets all but the learner's present weights.
    pub(in crate::run) fn catch_up(&mut self, learner: &mut Policy) {
        self.history = learner.export_bytes();
        self.follow_history();
    }

    fn follow_history(&mut self) {
        self.history.resize((self.history.len() / self.size).max(1) * self.size, 0);
        self.oldest %= self.age() + 1;
        self.policy.import_bytes(&self.history[self.oldest * self.size..][..self.size]);
    }
}

impl State for Lagging {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("oldest", &mut self.oldest);
        visitor.column("history", &mut self.history);
        self.follow_history();
    }
}
