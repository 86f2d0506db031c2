//! Batches: rows of the store, gathered straight onto a tape when a loss asks for them.

use kestrel_env::Rng;
use kestrel_nn::{Tape, Var};

use super::Store;
use crate::model::{Encoder, gather};

/// Buffers that every batch reuses.
#[derive(Default)]
pub(crate) struct Scratch {
    rows: Vec<u32>,
    masks: [Vec<bool>; 2],
}

/// The transitions that an update can learn from: the replay buffer, or the latest rollout.
pub struct Experience<'a> {
    pub(crate) store: &'a Store,
    pub(crate) encoder: &'a Encoder,
    pub(crate) scratch: &'a mut Scratch,
    pub(crate) gamma: f32,
    /// What rewards are multiplied by.
    pub(crate) reward_factor: f32,
}

/// Some transitions. Each method puts one column on a tape, with a row for each.
#[derive(Clone, Copy)]
pub struct Batch<'a>(&'a Experience<'a>);

impl Experience<'_> {
    /// The number of transitions, which is never 0 in an update.
    pub fn count(&self) -> usize {
        self.store.len()
    }

    /// `size` transitions, drawn uniformly and with replacement.
    pub fn sample(&mut self, size: usize, rng: &mut Rng) -> Batch<'_> {
        let count = self.count();
        self.batch((0..size).map(|_| rng.below(count) as u32))
    }

    /// The transitions with these indices. Those of a rollout are in the order of time.
    pub fn batch(&mut self, transitions: impl IntoIterator<Item = u32>) -> Batch<'_> {
        let Scratch { rows, masks } = &mut *self.scratch;
        rows.clear();
        rows.extend(transitions);
        let width = if self.store.masked { self.store.pool.shape().mask } else { 0 };
        for (mask, column) in masks.iter_mut().zip([&self.store.obs, &self.store.next_obs]) {
            mask.resize(rows.len() * width, true);
            let rows = rows.iter().map(|&t| column[t as usize] as usize);
            gather(mask, &self.store.pool.mask, width, rows);
        }
        Batch(self)
    }

    /// The transition that continues this one's episode, if it is stored.
    #[inline]
    pub fn successor(&self, transition: usize) -> Option<usize> {
        self.store.successor(transition)
    }

    /// The reward to learn from.
    #[inline]
    pub fn reward(&self, transition: usize) -> f32 {
        self.store.reward[transition] * self.reward_factor
    }

    /// gamma, or 0 on termination. A truncation keeps it.
    #[inline]
    pub fn discount(&self, transition: usize) -> f32 {
        if self.store.terminated[transition] { 0.0 } else { self.gamma }
    }
}

impl<'a> Batch<'a> {
    /// The index of each transition.
    #[inline]
    pub fn indices(self) -> impl ExactSizeIterator<Item = usize> {
        self.0.scratch.rows.iter().map(|&t| t as usize)
    }

    /// s, encoded.
    pub fn features(self, tape: &Tape) -> Var<'_> {
        self.encoded(tape, &self.0.store.obs)
    }

    /// s', encoded. At an episode's end it is the true final observation.
    pub fn next_features(self, tape: &Tape) -> Var<'_> {
        self.encoded(tape, &self.0.store.next_obs)
    }

    /// a: the index of each choice, then each switch, then each quantity scaled to +-1.
    pub fn action(self, tape: &Tape) -> Var<'_> {
        let Store { action, action_size, .. } = self.0.store;
        tape.constant_with(self.indices().len(), *action_size, |out| {
            gather(out, action, *action_size, self.indices());
        })
    }

    /// [`Experience::reward`], as `[B, 1]`.
    pub fn reward(self, tape: &Tape) -> Var<'_> {
        self.column(tape, |t| self.0.reward(t))
    }

    /// [`Experience::discount`], as `[B, 1]`.
    pub fn discount(self, tape: &Tape) -> Var<'_> {
        self.column(tape, |t| self.0.discount(t))
    }

    /// The `value` of each transition's index, as `[B, 1]`.
    #[inline]
    pub fn column(self, tape: &Tape, value: impl Fn(usize) -> f32) -> Var<'_> {
        tape.constant_with(self.indices().len(), 1, |out| {
            out.iter_mut().zip(self.indices()).for_each(|(out, t)| *out = value(t));
        })
    }

    /// The actions allowed in s, for [`crate::extend::masked`]. Empty if all are.
    pub fn mask(self) -> &'a [bool] {
        &self.0.scratch.masks[0]
    }

    /// The same for s'.
    pub fn next_mask(self) -> &'a [bool] {
        &self.0.scratch.masks[1]
    }

    fn encoded<'t>(self, tape: &'t Tape, column: &[u32]) -> Var<'t> {
        let (store, rows) = (self.0.store, self.indices().map(|t| column[t] as usize));
        self.0.encoder.encode(tape, &store.pool, rows, store.is_replay)
    }
}
