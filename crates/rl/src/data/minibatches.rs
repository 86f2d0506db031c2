//! Cutting a rollout into minibatches.

use std::ops::Range;

use kestrel_env::Rng;

use super::experience::Experience;
use super::scratch::Scratch;
use super::store::Store;

/// This update's part of the epoch's order, which is shuffled if the epoch begins here.
pub(super) fn next(experience: &mut Experience, rng: &mut Rng) -> Range<usize> {
    let (count, options) = (experience.count(), experience.options);
    let is_recurrent = experience.is_recurrent();
    let Scratch { order, spare, .. } = experience.scratch;
    let (order, minibatches) = (&mut order.0, count.div_ceil(options.batch_size));
    let index = options.index % minibatches;
    if order.len() != count {
        order.clear();
        order.extend(0..count as u32);
    }
    match index {
        0 if is_recurrent => {
            shuffle_sequences(order, spare, experience.store, options.sequence_length, rng)
        }
        0 => shuffle(order, rng),
        _ => {}
    }
    index * count / minibatches..(index + 1) * count / minibatches
}

fn shuffle(items: &mut [u32], rng: &mut Rng) {
    (1..items.len()).for_each(|i| items.swap(i, rng.below(i + 1)));
}

/// Up to `length` transitions that follow each other stay together. It overwrites `starts`.
fn shuffle_sequences(
    order: &mut Vec<u32>,
    starts: &mut Vec<u32>,
    store: &Store,
    length: usize,
    rng: &mut Rng,
) {
    let heads = (0..store.len()).filter(|&t| store.predecessor(t).is_none());
    starts.clear();
    starts.extend(heads.flat_map(|t| store.onwards(t).step_by(length)).map(|t| t as u32));
    shuffle(starts, rng);
    let sequences = starts.iter().flat_map(|&t| store.onwards(t as usize).take(length));
    order.clear();
    order.extend(sequences.map(|t| t as u32));
}
