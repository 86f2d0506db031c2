//! Drawing from the store: uniformly or by priority, and one step or several at a time.

use kestrel_env::{ObsNormalizer, Rng};
use kestrel_nn::Var;

use super::sequences::Sequences;
use super::{Batch, Store};
use crate::model::{Encoder, EncoderNetwork, gather};

/// The most transitions whose bonus is found in one pass.
const CHUNK: usize = 256;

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
    pub(super) horizons: Vec<usize>,

    /// Where each row stands in its episode, if the encoder has a memory.
    pub(super) sequences: Sequences,
    /// What the batch's random crops are drawn from, if it has any.
    pub(super) crop_seed: Option<u64>,
    /// For each stored transition, if there is a [`Bonus`]. Only those that are in use are up to date.
    bonuses: Vec<f32>,
    /// Transitions that are listed for a moment.
    spare: Vec<u32>,
}

/// What adds to each step's reward, and learns from the steps as it goes.
pub(crate) trait Bonus {
    /// Writes the bonus of each of `transitions` to its place among `bonuses`, and then `learns` from them.
    fn judge(
        &mut self,
        experience: &mut Experience,
        transitions: &[u32],
        bonuses: Option<&mut [f32]>,
        learns: bool,
    );
}

impl Scratch {
    /// Lets each row stand for its own step again.
    pub(super) fn forget_windows(&mut self) {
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
    /// With a memory: the most steps of a sequence, those that lead up to it, and whether they start
    /// from the memory that was stored.
    pub(crate) sequence_length: usize,
    pub(crate) burn_in: usize,
    pub(crate) stored_memory: bool,
}

impl Drawing {
    /// One step at a time, and all alike.
    pub(crate) fn plain(gamma: f32, reward_factor: f32) -> Self {
        Self {
            gamma,
            reward_factor,
            horizon: 1,
            floor: 1.0,
            alpha: 0.0,
            beta: 0.0,
            sequence_length: 1,
            burn_in: 0,
            stored_memory: true,
        }
    }
}

/// The transitions that an update can learn from: the replay buffer, or the latest rollout.
pub struct Experience<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) encoder: &'a Encoder,
    pub(crate) network: &'a EncoderNetwork,
    pub(crate) bonus: Option<&'a mut (dyn Bonus + 'static)>,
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
    ///
    /// With a memory they come in sequences, and are fewer where an episode cuts one short.
    pub fn sample(&mut self, size: usize, rng: &mut Rng) -> Batch<'_> {
        let Drawing { sequence_length, burn_in, beta, .. } = self.drawing;
        let (store, remembers) = (&*self.store, self.remembers());
        let Scratch { rows, weights, sequences, crop_seed, awaits_priorities, .. } =
            &mut *self.scratch;
        let draws = if remembers { size.div_ceil(sequence_length) } else { size };
        rows.clear();
        weights.clear();
        match &store.priorities {
            None => rows.extend((0..draws).map(|_| rng.below(store.len()) as u32)),
            Some(priorities) => {
                let slice = priorities.total() / draws as f64;
                rows.extend(
                    (0..draws).map(|i| {
                        priorities.find((i as f64 + rng.uniform(0.0, 1.0)) * slice) as u32
                    }),
                );
            }
        }
        if remembers {
            sequences.extend(rows, store, sequence_length.min(size), burn_in);
        }
        if let Some(priorities) = &store.priorities {
            let least = priorities.least();
            for span in spans(rows, remembers.then_some(sequences)) {
                let weight =
                    ((least / priorities.get(rows[span.start] as usize)) as f32).powf(beta as f32);
                weights.resize(span.end, weight);
            }
            *awaits_priorities = true;
        }
        *crop_seed = self.network.crops().then(|| rng.seed());
        self.judge_batch();
        self.assemble()
    }

    /// Sets the priorities of the latest batch from its `[B, 1]` errors, if it was drawn by them. That
    /// of a sequence is 0.9 of its largest error and 0.1 of the mean (Kapturowski et al., 2019).
    pub fn reprioritize(&mut self, errors: Var) {
        let sequences = self.remembers().then_some(&self.scratch.sequences);
        let Some(priorities) = &mut self.store.priorities else { return };
        let (Drawing { floor, alpha, .. }, rows) = (self.drawing, &self.scratch.rows);
        assert_eq!(errors.shape(), [rows.len(), 1], "there must be one error for each transition");
        let errors = errors.values();
        for span in spans(rows, sequences) {
            let sizes = errors[span.clone()].iter().map(|error| error.abs().min(1e30));
            let (most, mean) =
                (sizes.clone().fold(0.0, f32::max), sizes.sum::<f32>() / span.len() as f32);
            let priority = (most + 0.1 * (mean - most) + floor as f32).powf(alpha as f32);
            priorities.set(rows[span.start] as usize, priority.min(f32::MAX).into());
        }
        self.scratch.awaits_priorities = false;
    }

    /// The transitions with these indices. Those of a rollout are in the order of time.
    ///
    /// With a memory, any that follow each other form a sequence, which starts from the stored one.
    pub fn batch(&mut self, transitions: impl IntoIterator<Item = u32>) -> Batch<'_> {
        self.scratch.rows.clear();
        self.scratch.rows.extend(transitions);
        self.scratch.weights.clear();
        self.scratch.crop_seed = None;
        if self.remembers() {
            self.scratch.sequences.join(&self.scratch.rows, self.store);
        }
        self.assemble()
    }

    /// Shuffles an `order` of every transition. With a memory, up to `sequence_length` that follow each
    /// other stay together.
    pub(crate) fn shuffle(&mut self, order: &mut Vec<u32>, sequence_length: usize, rng: &mut Rng) {
        let mut shuffle =
            |items: &mut [u32]| (1..items.len()).for_each(|i| items.swap(i, rng.below(i + 1)));
        if !self.remembers() {
            return shuffle(order);
        }
        let (store, starts) = (&*self.store, &mut self.scratch.spare);
        let heads = (0..store.len()).filter(|&t| store.predecessor(t).is_none());
        starts.clear();
        starts.extend(
            heads.flat_map(|t| store.onwards(t).step_by(sequence_length)).map(|t| t as u32),
        );
        shuffle(starts);
        order.clear();
        order.extend(
            starts
                .iter()
                .flat_map(|&t| store.onwards(t as usize).take(sequence_length))
                .map(|t| t as u32),
        );
    }

    /// The batch that was drawn last.
    pub(crate) fn latest(&self) -> Batch<'_> {
        Batch(self)
    }

    #[inline]
    pub(crate) fn remembers(&self) -> bool {
        self.network.state_size() > 0
    }

    /// The same transitions, each by itself, as another encoder sees them.
    pub(crate) fn single_steps<'b>(
        &'b mut self,
        network: &'b EncoderNetwork,
        scratch: &'b mut Scratch,
    ) -> Experience<'b> {
        let drawing = Drawing { horizon: 1, ..self.drawing };
        Experience {
            store: self.store,
            encoder: self.encoder,
            network,
            bonus: None,
            scratch,
            drawing,
        }
    }

    /// Finds the bonus of every step that the batch stands for.
    fn judge_batch(&mut self) {
        self.judge(
            |this, judged| {
                judged.extend(
                    this.scratch
                        .rows
                        .iter()
                        .flat_map(|&t| this.window(t as usize))
                        .map(|t| t as u32),
                )
            },
            true,
            true,
        );
    }

    /// For a rollout's update: finds every step's bonus if it `is_first`, and then lets the bonus learn
    /// from up to `size` of them.
    pub(crate) fn judge_rollout(&mut self, is_first: bool, size: usize, rng: &mut Rng) {
        let count = self.count();
        for start in (0..count).step_by(CHUNK).filter(|_| is_first) {
            self.judge(
                |_, judged| judged.extend(start as u32..count.min(start + CHUNK) as u32),
                true,
                false,
            );
        }
        self.judge(
            |_, judged| judged.extend((0..size.min(count)).map(|_| rng.below(count) as u32)),
            false,
            true,
        );
    }

    pub(super) fn judge(
        &mut self,
        choose: impl FnOnce(&Self, &mut Vec<u32>),
        is_kept: bool,
        learns: bool,
    ) {
        let Some(bonus) = self.bonus.take() else { return };
        let (mut judged, mut bonuses) =
            (std::mem::take(&mut self.scratch.spare), std::mem::take(&mut self.scratch.bonuses));
        judged.clear();
        choose(self, &mut judged);
        bonuses.resize(self.count(), 0.0);
        bonus.judge(self, &judged, is_kept.then_some(&mut bonuses), learns);
        (self.scratch.spare, self.scratch.bonuses, self.bonus) = (judged, bonuses, Some(bonus));
    }

    /// Every transition, in order.
    pub fn all(&mut self) -> Batch<'_> {
        self.batch(0..self.count() as u32)
    }

    fn assemble(&mut self) -> Batch<'_> {
        self.scratch.forget_windows();
        for row in 0..if self.drawing.horizon > 1 { self.scratch.rows.len() } else { 0 } {
            let (mut last, mut steps, mut reward, mut discount) = (0, 0, 0.0, 1.0);
            for t in self.window(self.scratch.rows[row] as usize) {
                (last, steps, reward) = (t, steps + 1, reward + discount * self.reward(t));
                discount *= self.discount(t);
            }
            self.scratch.add_window(last, steps, reward, discount);
        }

        let (store, mut masks) = (&*self.store, std::mem::take(&mut self.scratch.masks));
        let width = if store.masked { store.pool.plain.shape().mask } else { 0 };
        let sides = [(&store.obs, &self.scratch.rows[..]), (&store.next_obs, self.scratch.lasts())];
        for (mask, (column, transitions)) in masks.iter_mut().zip(sides) {
            mask.resize(transitions.len() * width, true);
            let rows = transitions.iter().map(|&t| column[t as usize] as usize);
            gather(mask, &store.pool.plain.mask, width, rows);
        }
        self.scratch.masks = masks;
        Batch(self)
    }

    /// The transitions that a row stands for, from its `first` on.
    pub(super) fn window(&self, first: usize) -> impl Iterator<Item = usize> {
        self.store.onwards(first).take(self.drawing.horizon)
    }

    /// The transition that continues this one's episode, if it is stored.
    #[inline]
    pub fn successor(&self, transition: usize) -> Option<usize> {
        self.store.successor(transition)
    }

    /// The one step's reward to learn from, with any bonus of curiosity.
    #[inline]
    pub fn reward(&self, transition: usize) -> f32 {
        let [reward, _] = self.of_agent(transition, 0);
        self.scratch.bonuses.get(transition).map_or(reward, |bonus| reward + bonus)
    }

    /// gamma, or 0 on termination. A truncation keeps it.
    #[inline]
    pub fn discount(&self, transition: usize) -> f32 {
        self.of_agent(transition, 0)[1]
    }

    /// The reward and the discount of one agent.
    #[inline]
    pub(super) fn of_agent(&self, transition: usize, agent: usize) -> [f32; 2] {
        let place = transition * self.store.agents + agent;
        let discount = if self.store.terminated[place] { 0.0 } else { self.drawing.gamma };
        [self.store.reward[place] * self.drawing.reward_factor, discount]
    }

    /// What the algorithm noted of it.
    #[inline]
    pub(crate) fn notes(&self, transition: usize) -> &[f32] {
        &self.store.notes[transition * self.store.note_size..][..self.store.note_size]
    }

    /// The vector part of s, which in replay has yet to meet the normaliser.
    #[inline]
    pub(crate) fn vector(&self, transition: usize) -> &[f32] {
        self.store.pool.plain.row(self.store.obs[transition] as usize).0
    }

    /// The same of s'.
    #[inline]
    pub(crate) fn next_vector(&self, transition: usize) -> &[f32] {
        self.store.pool.plain.row(self.store.next_obs[transition] as usize).0
    }

    pub(crate) fn normalizer(&self) -> Option<&ObsNormalizer> {
        self.encoder.normalizer.as_ref()
    }
}

/// The rows of each thing that was drawn: a sequence, or else a transition.
fn spans<'a>(
    rows: &[u32],
    sequences: Option<&'a Sequences>,
) -> impl Iterator<Item = std::ops::Range<usize>> + use<'a> {
    let singles = std::iter::repeat_n(1, if sequences.is_some() { 0 } else { rows.len() });
    let lengths = sequences.into_iter().flat_map(Sequences::spans).chain(singles);
    lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len)..*end))
}
