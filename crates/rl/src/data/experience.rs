//! Drawing from the store: uniformly or by priority, and one step or several at a time.

use kestrel_env::Rng;
use kestrel_nn::Var;

use super::{Batch, Store};
use crate::model::{Encoder, gather};

/// The latest batch, in buffers that every batch reuses.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) rows: Vec<u32>,
    pub(super) masks: [Vec<bool>; 2],
    /// Empty unless the batch was drawn by priority.
    pub(crate) weights: Vec<f32>,
    /// Whether it was, and its new priorities have yet to come.
    pub(crate) awaits_priorities: bool,

    // Empty unless each row stands for several steps.
    lasts: Vec<u32>,
    pub(super) rewards: Vec<f32>,
    pub(super) discounts: Vec<f32>,
}

impl Scratch {
    /// The last transition that each row stands for.
    pub(super) fn lasts(&self) -> &[u32] {
        if self.lasts.is_empty() { &self.rows } else { &self.lasts }
    }
}

/// How transitions are drawn and read, as the settings stand.
#[derive(Clone, Copy)]
pub(crate) struct Drawing {
    pub(crate) gamma: f32,
    /// What rewards are multiplied by.
    pub(crate) reward_factor: f32,
    /// The most steps that a row stands for.
    pub(crate) horizon: usize,
    /// A priority is (|error| + `floor`)^`alpha`, and its weight (p / least p)^-`beta`.
    pub(crate) floor: f64,
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
}

impl Drawing {
    /// One step at a time, and all alike.
    pub(crate) fn plain(gamma: f32, reward_factor: f32) -> Self {
        Self { gamma, reward_factor, horizon: 1, floor: 1.0, alpha: 0.0, beta: 0.0 }
    }
}

/// The transitions that an update can learn from: the replay buffer, or the latest rollout.
pub struct Experience<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) encoder: &'a Encoder,
    pub(crate) scratch: &'a mut Scratch,
    pub(crate) drawing: Drawing,
}

impl Experience<'_> {
    /// The number of transitions, which is never 0 in an update.
    pub fn count(&self) -> usize {
        self.store.len()
    }

    /// `size` transitions, drawn with replacement: uniformly, or if replay is `prioritized` one
    /// from each of `size` equal slices of the priorities. Then take [`Batch::weighted_mean`] of
    /// the loss, and call [`Experience::reprioritize`].
    pub fn sample(&mut self, size: usize, rng: &mut Rng) -> Batch<'_> {
        let (count, Scratch { rows, weights, .. }) = (self.store.len(), &mut *self.scratch);
        let Some(priorities) = &self.store.priorities else {
            return self.batch((0..size).map(|_| rng.below(count) as u32));
        };
        let (slice, least) = (priorities.total() / size as f64, priorities.least());
        rows.clear();
        rows.extend(
            (0..size).map(|i| priorities.find((i as f64 + rng.uniform(0.0, 1.0)) * slice) as u32),
        );
        let beta = self.drawing.beta as f32;
        weights.clear();
        weights
            .extend(rows.iter().map(|&t| ((least / priorities.get(t as usize)) as f32).powf(beta)));
        self.scratch.awaits_priorities = true;
        self.assemble()
    }

    /// Sets the priorities of the latest batch from its `[B, 1]` errors, if it was drawn by them.
    pub fn reprioritize(&mut self, errors: Var) {
        let Some(priorities) = &mut self.store.priorities else { return };
        let (Drawing { floor, alpha, .. }, rows) = (self.drawing, &self.scratch.rows);
        assert_eq!(errors.shape(), [rows.len(), 1], "there must be one error for each transition");
        for (&t, error) in rows.iter().zip(&*errors.values()) {
            let priority = (error.abs().min(f32::MAX) + floor as f32).powf(alpha as f32);
            priorities.set(t as usize, priority.min(f32::MAX).into());
        }
        self.scratch.awaits_priorities = false;
    }

    /// The transitions with these indices. Those of a rollout are in the order of time.
    pub fn batch(&mut self, transitions: impl IntoIterator<Item = u32>) -> Batch<'_> {
        self.scratch.rows.clear();
        self.scratch.rows.extend(transitions);
        self.scratch.weights.clear();
        self.assemble()
    }

    /// Every transition, in order.
    pub fn all(&mut self) -> Batch<'_> {
        self.batch(0..self.count() as u32)
    }

    fn assemble(&mut self) -> Batch<'_> {
        self.scratch.lasts.clear();
        self.scratch.rewards.clear();
        self.scratch.discounts.clear();
        for row in 0..if self.drawing.horizon > 1 { self.scratch.rows.len() } else { 0 } {
            let (mut last, mut reward, mut discount) = (0, 0.0, 1.0);
            for t in self.window(self.scratch.rows[row] as usize) {
                (last, reward) = (t, reward + discount * self.reward(t));
                discount *= self.discount(t);
            }
            self.scratch.lasts.push(last as u32);
            self.scratch.rewards.push(reward);
            self.scratch.discounts.push(discount);
        }

        let (store, mut masks) = (&*self.store, std::mem::take(&mut self.scratch.masks));
        let width = if store.masked { store.pool.shape().mask } else { 0 };
        let sides = [(&store.obs, &self.scratch.rows[..]), (&store.next_obs, self.scratch.lasts())];
        for (mask, (column, transitions)) in masks.iter_mut().zip(sides) {
            mask.resize(transitions.len() * width, true);
            let rows = transitions.iter().map(|&t| column[t as usize] as usize);
            gather(mask, &store.pool.mask, width, rows);
        }
        self.scratch.masks = masks;
        Batch(self)
    }

    /// The transitions that a row stands for, from its `first` on.
    pub(super) fn window(&self, first: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |&t| self.successor(t)).take(self.drawing.horizon)
    }

    /// The transition that continues this one's episode, if it is stored.
    #[inline]
    pub fn successor(&self, transition: usize) -> Option<usize> {
        self.store.successor(transition)
    }

    /// The one step's reward to learn from.
    #[inline]
    pub fn reward(&self, transition: usize) -> f32 {
        self.store.reward[transition] * self.drawing.reward_factor
    }

    /// gamma, or 0 on termination. A truncation keeps it.
    #[inline]
    pub fn discount(&self, transition: usize) -> f32 {
        if self.store.terminated[transition] { 0.0 } else { self.drawing.gamma }
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::{Layout, Outcome, Space, Spaces, Step};
    use kestrel_nn::Tape;

    use super::*;

    /// Step t leads from t to t + 1 and pays 2^t. Step 2 is truncated, and step 5 terminates.
    fn with_eight_steps(is_prioritized: bool, drawing: Drawing, test: impl FnOnce(Experience)) {
        let layout = Layout::new(Spaces::new(Space::unbounded(1), Space::discrete(2))).unwrap();
        let mut store = Store::replay(&layout, 8, is_prioritized);
        let mut step = Step::new(&layout, 1, &[]);
        step.start(&layout, 0, &[0.0].into()).unwrap();
        for t in 0..8 {
            step.begin();
            let outcome = Outcome::new(2_f64.powi(t), t == 5).truncated(t == 2);
            step.finish(&layout, 0, &[f64::from(t + 1)].into(), outcome).unwrap();
            store.push(&step, [&step.obs, &step.next_obs], &step.reward, &[], 0);
        }
        let (encoder, scratch) = (&Encoder::new(&layout, false), &mut Scratch::default());
        test(Experience { store: &mut store, encoder, scratch, drawing });
    }

    #[test]
    fn n_step_sums_stop_at_either_end_of_an_episode_and_at_the_newest_step() {
        with_eight_steps(false, Drawing { horizon: 2, ..Drawing::plain(0.5, 1.0) }, |mut all| {
            let (batch, tape) = (all.batch(0..8), &Tape::default());
            assert_eq!(*batch.reward(tape).values(), [2., 4., 4., 16., 32., 32., 128., 128.]);
            assert_eq!(*batch.discount(tape).values(), [0.25, 0.25, 0.5, 0.25, 0., 0., 0.25, 0.5]);
            assert_eq!(*batch.next_features(tape).values(), [2., 3., 3., 5., 6., 6., 8., 8.]);
        });
    }

    #[test]
    fn draws_follow_the_priorities_and_weights_undo_them() {
        let drawing = Drawing { floor: 1.0, alpha: 0.5, beta: 1.0, ..Drawing::plain(1.0, 1.0) };
        with_eight_steps(true, drawing, |mut all| {
            let (tape, rng) = (&Tape::default(), &mut Rng::new(0));
            all.batch(0..8);
            all.reprioritize(tape.constant(&[0., -3., 8., 15., 0., 3., -8., 15.], 1));
            let batch = all.sample(200, rng);
            let counts = [0, 1, 2, 3].map(|t| batch.indices().filter(|&drawn| drawn == t).count());
            assert_eq!(counts, [10, 20, 30, 40]);
            for (t, weight) in batch.indices().zip(&batch.0.scratch.weights) {
                assert!((weight - 1.0 / (t % 4 + 1) as f32).abs() < 1e-6);
            }
        });
    }
}
