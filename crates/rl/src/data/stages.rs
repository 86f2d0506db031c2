//! The stages of sampling. Each leaves the batch as it is where its feature is off.

use std::ops::Range;

use kestrel_env::{Rng, append};
use kestrel_nn::Var;

use super::experience::Experience;
use super::options::SampleOptions;
use super::scratch::Scratch;
use super::sequences::Sequences;
use crate::model::gather;

/// For a recurrent encoder, only the first step of each sequence is drawn.
#[inline]
fn draws(experience: &Experience, size: usize) -> usize {
    if experience.is_recurrent() { size.div_ceil(experience.options.sequence_length) } else { size }
}

/// Starts a batch of `size` steps that are held out of training.
pub(super) fn draw_held_out(experience: &mut Experience, size: usize, rng: &mut Rng) {
    let (draws, Experience { store, scratch, .. }) = (draws(experience, size), experience);
    scratch.clear_batch();
    if let Some(held_out) = store.log.as_ref().map(|log| &log.held_out) {
        scratch.rows.extend((0..draws).map(|_| held_out[rng.below(held_out.len())]));
    }
}

/// Starts a batch of `size` steps: uniformly, with the log's share from that, or one from each equal slice of
/// the priorities.
#[inline]
pub(super) fn draw(experience: &mut Experience, size: usize, rng: &mut Rng) {
    let (draws, Experience { store, scratch, options, .. }) = (draws(experience, size), experience);
    scratch.clear_batch();
    let logged = store.log_len().unwrap_or(0);
    if logged > 0 {
        let share = |rng: &mut Rng| options.data_fraction * draws as f64 + rng.uniform(0.0, 1.0);
        let count = if logged == store.len() { draws } else { share(rng) as usize };
        scratch.rows.extend((0..count).map(|_| store.draw(true, rng) as u32));
    }
    match &store.priorities {
        None => {
            let others = scratch.rows.len()..draws;
            scratch.rows.extend(others.map(|_| store.draw(false, rng) as u32));
        }
        Some(priorities) => {
            let slice = priorities.total() / draws as f64;
            let in_slice = |i| priorities.find((i as f64 + rng.uniform(0.0, 1.0)) * slice) as u32;
            scratch.rows.extend((0..draws).map(in_slice));
        }
    }
}

/// Starts a batch of just these `transitions`.
#[inline]
pub(super) fn select(experience: &mut Experience, transitions: impl IntoIterator<Item = u32>) {
    experience.scratch.clear_batch();
    experience.scratch.rows.extend(transitions);
}

/// Puts the sequence that it starts in the place of each row, with a burn-in before it.
#[inline]
pub(super) fn extend_to_sequences(experience: &mut Experience, size: usize) {
    if experience.is_recurrent() {
        let SampleOptions { sequence_length, burn_in, .. } = experience.options;
        let Scratch { rows, sequences, .. } = experience.scratch;
        sequences.extend(rows, experience.store, sequence_length.min(size), burn_in);
    }
}

/// Joins rows that follow each other into sequences.
#[inline]
pub(super) fn join_sequences(experience: &mut Experience) {
    if experience.is_recurrent() {
        let Scratch { rows, sequences, .. } = experience.scratch;
        sequences.join(rows, experience.store);
    }
}

/// Makes up for a draw by priority: w = (p / min p)^-beta.
#[inline]
pub(super) fn importance_weights(experience: &mut Experience) {
    let Some(priorities) = &experience.store.priorities else { return };
    let (is_recurrent, beta) = (experience.is_recurrent(), experience.options.beta as f32);
    let Scratch { rows, weights, sequences, awaits_priorities, .. } = experience.scratch;
    let min = priorities.min();
    for span in spans(rows, is_recurrent.then_some(sequences)) {
        let weight = ((min / priorities.get(rows[span.start] as usize)) as f32).powf(beta);
        weights.resize(span.end, weight);
    }
    *awaits_priorities = true;
}

/// Seeds the crops and the shifts of the batch's images, and its encoder's dropout.
#[inline]
pub(super) fn variation(experience: &mut Experience, rng: &mut Rng) {
    let varies = experience.options.shifts || experience.network.varies();
    experience.scratch.variation_seed = varies.then(|| rng.seed());
}

/// Lets each row stand for up to `horizon` steps, with their discounted sum of normalized rewards.
#[inline]
pub(super) fn n_step(experience: &mut Experience) {
    if experience.options.horizon <= 1 || experience.scratch.has_windows() {
        return;
    }
    for row in 0..experience.scratch.rows.len() {
        let (mut last, mut steps, mut reward, mut discount) = (0, 0, 0.0, 1.0);
        for t in experience.window(experience.scratch.rows[row] as usize) {
            (last, steps, reward) = (t, steps + 1, reward + discount * experience.reward(t));
            discount *= experience.discount(t);
        }
        experience.scratch.add_window(last, steps, reward, discount);
    }
}

/// Gathers the action masks of s and s'.
#[inline]
pub(super) fn action_masks(Experience { store, scratch, .. }: &mut Experience) {
    let mut masks = std::mem::take(&mut scratch.masks);
    let width = if store.masked { store.pool.plain.shape().mask } else { 0 };
    let sides = [(&store.obs, &scratch.rows[..]), (&store.next_obs, scratch.lasts())];
    for (mask, (column, transitions)) in masks.iter_mut().zip(sides) {
        mask.resize(transitions.len() * width, true);
        let rows = transitions.iter().map(|&t| column[t as usize] as usize);
        gather(mask, &store.pool.plain.mask, width, rows);
    }
    scratch.masks = masks;
}

/// After the loss: p = (|error| + epsilon)^alpha.
#[inline]
pub(super) fn update_priorities(experience: &mut Experience, errors: Var) {
    let is_recurrent = experience.is_recurrent();
    let Scratch { rows, sequences, awaits_priorities, .. } = experience.scratch;
    let is_awaited = std::mem::take(awaits_priorities);
    let Some(priorities) = experience.store.priorities.as_mut().filter(|_| is_awaited) else {
        return;
    };
    let SampleOptions { epsilon, alpha, .. } = experience.options;
    assert_eq!(errors.shape(), [rows.len(), 1], "there must be one error for each transition");
    let errors = errors.values();
    for span in spans(rows, is_recurrent.then_some(sequences)) {
        let sizes = errors[span.clone()].iter().map(|error| error.abs().min(1e30));
        let (max, mean) =
            (sizes.clone().fold(0.0, f32::max), sizes.sum::<f32>() / span.len() as f32);
        let priority = (max + 0.1 * (mean - max) + epsilon as f32).powf(alpha as f32);
        priorities.set(rows[span.start] as usize, priority.min(f32::MAX).into());
    }
}

/// The rows of each thing that was drawn: a sequence, or else a transition.
fn spans<'a>(
    rows: &[u32],
    sequences: Option<&'a Sequences>,
) -> impl Iterator<Item = Range<usize>> + use<'a> {
    let singles = std::iter::repeat_n(1, if sequences.is_some() { 0 } else { rows.len() });
    let lengths = sequences.into_iter().flat_map(Sequences::spans).chain(singles);
    lengths.scan(0, |end, len| Some(append(end, len)))
}
