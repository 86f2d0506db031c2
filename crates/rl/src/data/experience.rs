//! Drawing from the store: uniformly or by priority, and one step or several at a time.

use kestrel_env::{ObsNormalizer, RewardScaling, Rng, append};
use kestrel_nn::Var;

use super::sequences::Sequences;
use super::{Batch, Bonus, Order, Store};
use crate::model::{Encoder, EncoderNetwork, gather};

/// The latest batch, in buffers that every batch reuses.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) rows: Vec<u32>,
    pub(super) masks: [Vec<bool>; 2],
    /// Empty unless the batch was drawn by priority.
    pub(crate) weights: Vec<f32>,
    /// Whether it was, and its new priorities have yet to come.
    pub(crate) awaits_priorities: bool,
    /// Whether the algorithm wants no more updates on this rollout.
    pub(crate) stops_early: bool,

    // Empty unless each row stands for several steps.
    lasts: Vec<u32>,
    pub(super) rewards: Vec<f32>,
    pub(super) discounts: Vec<f32>,
    pub(super) horizons: Vec<usize>,

    /// Where each row stands in its episode, if the encoder has a memory.
    pub(super) sequences: Sequences,
    /// The order in which a rollout's minibatches come.
    pub(crate) order: Order,
    /// What the batch's random crops are drawn from, if it has any.
    pub(super) crop_seed: Option<u64>,
    /// For each stored transition, if there is a [`Bonus`]. Only those that are in use are up to date.
    pub(super) bonuses: Vec<f32>,
    /// Transitions that are listed for a moment.
    pub(super) spare: Vec<u32>,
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
    pub(crate) rewards: RewardScaling,
    pub(crate) costs: RewardScaling,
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
    /// In a rollout: the most transitions in a minibatch, and the updates that it has had.
    pub(crate) batch_size: usize,
    pub(crate) index: usize,
}

impl Drawing {
    /// One step at a time, and all alike.
    pub(crate) fn plain(gamma: f32) -> Self {
        Self {
            gamma,
            rewards: RewardScaling::NONE,
            costs: RewardScaling::NONE,
            horizon: 1,
            floor: 1.0,
            alpha: 0.0,
            beta: 0.0,
            sequence_length: 1,
            burn_in: 0,
            stored_memory: true,
            batch_size: usize::MAX,
            index: 0,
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
    /// With a memory they come in whole sequences, so there may be more or fewer. Curiosity adds its
    /// bonus to these and to a rollout, but not to what [`Experience::batch`] takes from replay.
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
        let is_awaited = std::mem::take(&mut self.scratch.awaits_priorities);
        let Some(priorities) = self.store.priorities.as_mut().filter(|_| is_awaited) else {
            return;
        };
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
    }

    /// The transitions with these indices. Those of a rollout are in the order of time.
    ///
    /// With a memory, any that follow each other form a sequence, which starts from the stored one.
    pub fn batch(&mut self, transitions: impl IntoIterator<Item = usize>) -> Batch<'_> {
        self.listed(transitions.into_iter().map(|t| t as u32))
    }

    pub(crate) fn listed(&mut self, transitions: impl IntoIterator<Item = u32>) -> Batch<'_> {
        self.scratch.rows.clear();
        self.scratch.rows.extend(transitions);
        self.scratch.weights.clear();
        self.scratch.crop_seed = None;
        if self.remembers() {
            self.scratch.sequences.join(&self.scratch.rows, self.store);
        }
        self.assemble()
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

    /// Every transition, by its index.
    pub fn all(&mut self) -> Batch<'_> {
        self.batch(0..self.count())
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
        let terminated = self.store.terminated[place];
        let discount = if terminated { 0.0 } else { self.drawing.gamma };
        [self.drawing.rewards.apply(self.store.reward[place], terminated), discount]
    }

    /// Ends a rollout's updates. The present one, which must take no step, does not count.
    pub(crate) fn stop_early(&mut self) {
        self.scratch.stops_early = true;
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
    lengths.scan(0, |end, len| Some(append(end, len)))
}
