//! Cutting a rollout into minibatches.

use kestrel_env::Rng;

use super::{Batch, Experience};
use crate::state::{State, Visitor};

/// Every transition of a rollout, as the present epoch visits them. Empty until one is cut from it.
#[derive(Default)]
pub(crate) struct Order(Vec<u32>);

impl Order {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether it can be that of a rollout of `count` transitions.
    pub(crate) fn fits(&self, count: usize) -> bool {
        self.0.is_empty() || self.0.len() == count && self.0.iter().all(|&t| (t as usize) < count)
    }
}

impl State for Order {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("order", &mut self.0);
    }
}

fn shuffle(items: &mut [u32], rng: &mut Rng) {
    (1..items.len()).for_each(|i| items.swap(i, rng.below(i + 1)));
}

impl Experience<'_> {
    /// This update's part of a rollout. Each epoch puts the transitions in a new order, and cuts them
    /// into equal minibatches of at most `batch_size`.
    pub fn minibatch(&mut self, rng: &mut Rng) -> Batch<'_> {
        let (count, mut order) = (self.count(), std::mem::take(&mut self.scratch.order.0));
        let minibatches = count.div_ceil(self.drawing.batch_size);
        let index = self.drawing.index % minibatches;
        if order.len() != count {
            order.clear();
            order.extend(0..count as u32);
        }
        match index {
            0 if self.remembers() => self.shuffle_sequences(&mut order, rng),
            0 => shuffle(&mut order, rng),
            _ => {}
        }
        let part = index * count / minibatches..(index + 1) * count / minibatches;
        self.listed(order[part].iter().copied());
        self.scratch.order.0 = order;
        self.latest()
    }

    /// Up to `sequence_length` transitions that follow each other stay together.
    fn shuffle_sequences(&mut self, order: &mut Vec<u32>, rng: &mut Rng) {
        let (store, length) = (&*self.store, self.drawing.sequence_length);
        let starts = &mut self.scratch.spare;
        let heads = (0..store.len()).filter(|&t| store.predecessor(t).is_none());
        starts.clear();
        starts.extend(heads.flat_map(|t| store.onwards(t).step_by(length)).map(|t| t as u32));
        shuffle(starts, rng);
        let sequences = starts.iter().flat_map(|&t| store.onwards(t as usize).take(length));
        order.clear();
        order.extend(sequences.map(|t| t as u32));
    }
}
