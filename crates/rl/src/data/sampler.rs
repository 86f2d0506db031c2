//! The ways to get a batch, each as its list of stages.
//!
//! A stage is a function that adds to the batch in `Scratch`, which holds indices and a few numbers for
//! each row. The last stage is [`Batch`] itself: it gathers a column when a loss asks for it, and in the
//! same pass normalizes observations and rewards and applies the crops and shifts.

use kestrel_env::Rng;
use kestrel_nn::Var;

use super::batch::Batch;
use super::experience::Experience;
use super::{intrinsic, minibatches, relabel, stages};

impl Experience<'_> {
    /// `size` transitions, drawn with replacement: uniformly, or if replay is `prioritized` one
    /// from each of `size` equal slices of the priorities. Then take [`Batch::weighted_mean`] of
    /// the loss, and call [`Experience::reprioritize`].
    ///
    /// With a recurrent policy they come in whole sequences, so there may be more or fewer. Curiosity adds its
    /// intrinsic reward to these and to a rollout, but not to what [`Experience::batch`] takes from replay.
    pub fn sample(&mut self, size: usize, rng: &mut Rng) -> Batch<'_> {
        stages::draw(self, size, rng);
        stages::extend_to_sequences(self, size);
        stages::importance_weights(self);
        stages::variation(self, rng);
        intrinsic::for_batch(self);
        relabel::with_future_goals(self, rng);
        stages::n_step(self);
        stages::action_masks(self);
        Batch(self)
    }

    /// After every so many `updates`, `size` transitions that are held out of training, if there are any. They
    /// have a random stream of their own.
    pub(crate) fn held_out(&mut self, size: usize, updates: u64) -> Option<Batch<'_>> {
        const EVERY: u64 = 50;
        self.store.log.as_ref().filter(|log| !log.held_out.is_empty())?;
        updates.is_multiple_of(EVERY).then_some(())?;
        stages::draw_held_out(self, size, &mut Rng::stream(updates, "held out"));
        stages::extend_to_sequences(self, size);
        stages::action_masks(self);
        Some(Batch(self))
    }

    /// The transitions with these indices. Those of a rollout are in the order of time.
    ///
    /// With a recurrent policy, any that follow each other form a sequence, which starts from the stored state.
    pub fn batch(&mut self, transitions: impl IntoIterator<Item = usize>) -> Batch<'_> {
        self.listed(transitions.into_iter().map(|t| t as u32))
    }

    /// [`Experience::batch`], from indices as the store keeps them.
    pub(crate) fn listed(&mut self, transitions: impl IntoIterator<Item = u32>) -> Batch<'_> {
        stages::select(self, transitions);
        stages::join_sequences(self);
        stages::n_step(self);
        stages::action_masks(self);
        Batch(self)
    }

    /// Every transition, by its index.
    pub fn all(&mut self) -> Batch<'_> {
        self.batch(0..self.count())
    }

    /// This update's part of a rollout. Each epoch puts the transitions in a new order, and cuts them
    /// into equal minibatches of at most `batch_size`.
    pub fn minibatch(&mut self, rng: &mut Rng) -> Batch<'_> {
        let part = minibatches::next(self, rng);
        let order = std::mem::take(&mut self.scratch.order);
        self.listed(order.0[part].iter().copied());
        self.scratch.order = order;
        Batch(self)
    }

    /// The stages that a rollout goes through as a whole, before each of its updates.
    pub(crate) fn prepare_rollout(&mut self, rng: &mut Rng) {
        intrinsic::for_rollout(self, rng);
    }

    /// The batch that was sampled last.
    pub(crate) fn latest(&self) -> Batch<'_> {
        Batch(self)
    }

    /// Sets the priorities of the latest batch from its `[B, 1]` errors, if it was drawn by them. That
    /// of a sequence is 0.9 of its largest error and 0.1 of the mean (Kapturowski et al., 2019).
    pub fn reprioritize(&mut self, errors: Var) {
        stages::update_priorities(self, errors);
    }
}
