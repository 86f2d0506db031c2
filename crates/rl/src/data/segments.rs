//! Runs of steps that followed one goal. Each step's first note counts it within its run, from 1.

use kestrel_env::Rng;

use super::batch::Batch;
use super::experience::Experience;
use super::intrinsic;

/// The draws for each step of a batch's segments, after which those that were found have to do.
const MAX_DRAWS_PER_STEP: usize = 4;

/// Some segments, in buffers that every draw reuses.
#[derive(Default)]
pub(crate) struct Segments {
    /// Their transitions, one segment after another.
    steps: Vec<u32>,
    lengths: Vec<usize>,
}

impl Segments {
    pub(crate) fn len(&self) -> usize {
        self.lengths.len()
    }

    /// The transitions of each.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.lengths.iter().scan(&self.steps[..], |rest, &len| rest.split_off(..len))
    }
}

impl Experience<'_> {
    /// Draws up to `size` finished segments of at most `period` steps, uniformly and with replacement.
    pub(crate) fn draw_segments(
        &self,
        size: usize,
        period: usize,
        rng: &mut Rng,
        into: &mut Segments,
    ) {
        let Segments { steps, lengths } = into;
        steps.clear();
        steps.reserve(size * period.min(self.count()));
        lengths.clear();
        let draws = (0..MAX_DRAWS_PER_STEP * size * period.min(self.count()))
            .map(|_| rng.below(self.count()));
        for first in draws.filter(|&t| self.notes(t)[0] == 1.0) {
            let later = self.store.onwards(first).skip(1).take_while(|&t| self.notes(t)[0] > 1.0);
            let start = steps.len();
            steps.extend(std::iter::once(first).chain(later).map(|t| t as u32));
            match steps.len() - start {
                len if len < period && self.store.is_newest(steps[start + len - 1]) => {
                    steps.truncate(start)
                }
                len => lengths.push(len),
            }
            if lengths.len() == size {
                break;
            }
        }
    }

    /// Every step of the `segments`, in their order.
    pub(crate) fn steps_of(&mut self, segments: &Segments) -> Batch<'_> {
        self.listed(segments.steps.iter().copied())
    }

    /// Each as one transition, whose reward is the plain sum, and which is discounted once, for up to `period` steps.
    pub(crate) fn across(&mut self, segments: &Segments, period: usize) -> Batch<'_> {
        let of_steps = self.options.rewards;
        self.options.rewards = of_steps.discounted_every(period);
        intrinsic::for_steps(self, segments.steps.iter().copied());
        self.listed(segments.iter().map(|steps| steps[0]));
        self.scratch.clear_windows();
        for steps in segments.iter() {
            let last = steps[steps.len() - 1] as usize;
            let reward = steps.iter().map(|&t| self.reward(t as usize)).sum();
            let discount = self.discount(last);
            self.scratch.add_window(last, steps.len(), reward, discount);
        }
        self.options.rewards = of_steps;
        Batch(self)
    }
}
