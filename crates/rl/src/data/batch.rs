//! Batches: rows of the store, gathered and normalized straight onto a tape when a loss asks for them.

use kestrel_env::{RewardScaling, Rng};
use kestrel_nn::{Tape, Var};

use super::experience::Experience;
use super::options::Imitation;
use super::scratch::Scratch;
use super::store::Store;
use crate::model::{EncoderNetwork, OtherGoals, Variation, View, gather, one_hot};

/// Which observation of a transition is looked at. Each has crops and shifts of its own.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Now,
    Again,
    Next,
}

/// Some transitions. Each method puts one column on a tape, with a row for each.
///
/// With `n_steps` above 1 in replay, each stands for itself and the steps that follow it: its
/// reward is their discounted sum, and s' is where the last one leads.
#[derive(Clone, Copy)]
pub struct Batch<'a>(pub(super) &'a Experience<'a>);

impl<'a> Batch<'a> {
    /// The index of each transition.
    #[inline]
    pub fn indices(self) -> impl ExactSizeIterator<Item = usize> {
        self.0.scratch.rows.iter().map(|&t| t as usize)
    }

    /// s, encoded.
    pub fn features(self, tape: &Tape) -> Var<'_> {
        self.encoded(self.0.network, Side::Now, tape)
    }

    /// s', encoded. At an episode's end it is the true final observation.
    pub fn next_features(self, tape: &Tape) -> Var<'_> {
        self.encoded(self.0.network, Side::Next, tape)
    }

    /// s', as a copy of the encoder sees it, for target networks.
    pub fn target_features<'t>(self, target: &EncoderNetwork, tape: &'t Tape) -> Var<'t> {
        self.encoded(target, Side::Next, tape)
    }

    /// Both of those, which are the same where the encoder has nothing to learn.
    pub(crate) fn both_next_features<'t>(
        self,
        target: &EncoderNetwork,
        tape: &'t Tape,
    ) -> [Var<'t>; 2] {
        let online = self.next_features(tape);
        [online, if target.is_empty() { online } else { self.target_features(target, tape) }]
    }

    /// The features of the images of s: of the crop that [`Batch::features`] has, and of another as
    /// `target` sees it.
    pub(crate) fn two_crops<'t>(self, target: &EncoderNetwork, tape: &'t Tape) -> [Var<'t>; 2] {
        let images = self.0.encoder.vector.width()..target.width();
        [(self.0.network, Side::Now), (target, Side::Again)]
            .map(|(network, side)| self.encoded(network, side, tape).cols(images.clone()))
    }

    /// a: the index of each discrete action, then the binary ones, then the continuous ones scaled to +-1.
    pub fn action(self, tape: &Tape) -> Var<'_> {
        let Store { action, action_size, .. } = &*self.0.store;
        tape.constant_with(self.indices().len(), *action_size, |out| {
            gather(out, action, *action_size, self.indices());
        })
    }

    /// a, as a critic takes it: one-hot if it is discrete. It panics unless there is one discrete action,
    /// or only continuous ones.
    pub fn critic_action(self, tape: &Tape) -> Var<'_> {
        match self.0.store.pool.plain.shape().mask {
            0 => self.action(tape),
            count if self.0.store.action_size == 1 => one_hot(self.action(tape), count),
            _ => panic!("a critic takes one discrete action, or continuous ones"),
        }
    }

    /// An actor's `loss`, which after a start from a clone gains TD3+BC's term: w mean |Q| mean (action - a)^2.
    /// `q` is the value of its `action`. A log's actions may be worse than the clone's, and a relabeled row's was
    /// meant for another goal, so those are left out.
    pub(crate) fn with_imitation<'t>(self, loss: Var<'t>, action: Var<'t>, q: Var<'t>) -> Var<'t> {
        let Some(Imitation { weight, logged }) = self.0.options.imitation else { return loss };
        let is_own = loss.tape().constant_with(self.indices().len(), 1, |out| {
            let is_own = |t| self.0.store.serial(t) >= logged as u64;
            out.iter_mut().zip(self.indices()).for_each(|(x, t)| *x = f32::from(is_own(t)));
            self.0.scratch.relabeled.iter().for_each(|&row| out[row] = 0.0);
        });
        let errors = (action - self.critic_action(loss.tape())).square().sum_cols();
        let count = is_own.values().iter().sum::<f32>().max(1.0) * action.shape()[1] as f32;
        let distance = (errors * is_own).mean() * (action.shape()[0] as f32 / count);
        loss + weight * self.mean_size(q) * distance
    }

    /// mean |Q|. What the normalizer has taken off all values counts towards it.
    pub(crate) fn mean_size(self, q: Var) -> f32 {
        let RewardScaling { offset, factor, .. } = self.0.options.rewards;
        (q + (offset * factor) as f32).abs().mean().item()
    }

    /// The cost, as `[B, 1]`, summed as the reward is but never scaled. It panics unless the
    /// algorithm has [`crate::extend::Algorithm::NEEDS_COST`].
    pub fn cost(self, tape: &Tape) -> Var<'_> {
        self.scaled_cost(RewardScaling::NONE, tape)
    }

    pub(crate) fn scaled_cost(self, scaling: RewardScaling, tape: &Tape) -> Var<'_> {
        let Store { cost, terminated, .. } = &*self.0.store;
        let costs = cost.as_ref().expect("the algorithm needs no cost");
        if self.0.scratch.relabeled.is_empty() {
            return self.discounted_sum(tape, |t| scaling.apply(costs[t], terminated[t]));
        }
        // Another goal may end a row's steps elsewhere.
        let Scratch { horizons, discounts, .. } = &*self.0.scratch;
        tape.constant_with(horizons.len(), 1, |out| {
            for (row, first) in self.indices().enumerate() {
                let ends = |step| step + 1 == horizons[row] && discounts[row] == 0.0;
                let steps = self.0.window(first).take(horizons[row]).enumerate();
                let gamma = |step| self.0.options.gamma.powi(step as i32);
                out[row] = steps.map(|(i, t)| gamma(i) * scaling.apply(costs[t], ends(i))).sum();
            }
        })
    }

    /// The `value` of each step that a row stands for, summed as the reward is.
    pub(crate) fn discounted_sum(self, tape: &Tape, value: impl Fn(usize) -> f32) -> Var<'_> {
        self.column(tape, |first| self.fold(first, |t| [value(t), self.0.discount(t)])[0])
    }

    /// [`Batch::reward`] and [`Batch::discount`] for one agent of a team.
    pub(crate) fn of_agent(self, agent: usize, tape: &Tape) -> [Var<'_>; 2] {
        [0, 1]
            .map(|i| self.column(tape, |first| self.fold(first, |t| self.0.of_agent(t, agent))[i]))
    }

    /// The discounted sum and the whole discount of a row's steps, from the value and the discount of each.
    #[inline]
    fn fold(self, first: usize, each: impl Fn(usize) -> [f32; 2]) -> [f32; 2] {
        let add = |[sum, whole]: [f32; 2], [value, discount]: [f32; 2]| {
            [sum + whole * value, whole * discount]
        };
        self.0.window(first).map(each).fold([0.0, 1.0], add)
    }

    /// The first and the last transition that each row stands for.
    pub(crate) fn spans(self) -> impl Iterator<Item = [usize; 2]> {
        self.indices().zip(self.0.scratch.lasts()).map(|(first, &last)| [first, last as usize])
    }

    /// The reward to learn from, as `[B, 1]`.
    pub fn reward(self, tape: &Tape) -> Var<'_> {
        match &self.0.scratch.rewards[..] {
            [] => self.column(tape, |t| self.0.reward(t)),
            sums => tape.constant(sums, 1),
        }
    }

    /// What the value of s' counts for, as `[B, 1]`: gamma for each step, or 0 on termination.
    pub fn discount(self, tape: &Tape) -> Var<'_> {
        match &self.0.scratch.discounts[..] {
            [] => self.column(tape, |t| self.0.discount(t)),
            products => tape.constant(products, 1),
        }
    }

    /// gamma for each step, as if no episode terminated.
    pub(crate) fn discount_past_the_end(self, tape: &Tape) -> Var<'_> {
        self.column(tape, |first| self.fold(first, |_| [0.0, self.0.options.gamma])[1])
    }

    /// The mean of a `[B, 1]` loss, under the weights that make up for a draw by priority.
    pub fn weighted_mean(self, loss: Var<'_>) -> Var<'_> {
        match &self.0.scratch.weights[..] {
            [] => loss.mean(),
            weights => (loss * loss.tape().constant(weights, 1)).mean(),
        }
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

    /// The lambda-returns of [`Experience::all`] of a rollout, from the `[B, 1]` values V' of each s':
    /// R_t = r_t + discount_t ((1 - lambda) V'_t + lambda R_{t+1}), where V'_t stands in for R_{t+1} at
    /// the end of an episode or of the rollout. No gradient passes through them.
    pub fn returns(self, next_value: Var<'_>, lambda: f32) -> Var<'_> {
        let shape = [self.0.count(), 1];
        assert!(self.indices().eq(0..shape[0]), "returns need the whole rollout, in order");
        assert_eq!(next_value.shape(), shape, "there must be one value for each transition");
        next_value.tape().constant_from([next_value], shape, |[next_value], returns| {
            for t in (0..returns.len()).rev() {
                let mixed = |next: usize| (1.0 - lambda) * next_value[t] + lambda * returns[next];
                let later = self.0.successor(t).map_or(next_value[t], mixed);
                returns[t] = self.0.reward(t) + self.0.discount(t) * later;
            }
        })
    }

    /// One of the numbers that were noted for each transition, as `[B, 1]`.
    pub(crate) fn note(self, tape: &Tape, index: usize) -> Var<'_> {
        self.column(tape, |t| self.0.notes(t)[index])
    }

    /// Whether s has the same images in two of its rows.
    pub(crate) fn have_same_images(self, a: usize, b: usize) -> bool {
        let Experience { store, encoder, scratch, .. } = self.0;
        let rows = [a, b].map(|row| store.obs[scratch.rows[row] as usize]);
        store.pool.have_same_images(rows)
            && encoder.have_same_float_images(&store.pool, rows.map(|row| row as usize))
    }

    /// Where it was drawn from.
    pub(crate) fn experience(self) -> &'a Experience<'a> {
        self.0
    }

    /// How many transitions were ever stored before this one. No other has the same number.
    pub(crate) fn serial(self, transition: usize) -> u64 {
        self.0.store.serial(transition)
    }

    #[inline]
    fn encoded<'t>(self, network: &EncoderNetwork, side: Side, tape: &'t Tape) -> Var<'t> {
        let Experience { store, encoder, scratch, options, hindsight, .. } = self.0;
        let goals = hindsight.as_ref().map(|own| OtherGoals {
            columns: &own.columns.desired,
            rows: &scratch.relabeled,
            values: &scratch.goals,
        });
        let view = || {
            let variation = scratch.variation_seed.map(|seed| Variation {
                rng: Rng::new(seed.wrapping_add(side as u64)),
                shifts: options.shifts,
                is_training: side == Side::Now,
            });
            View { network, is_raw: store.is_replay, is_acting: false, variation, goals }
        };
        if network.state_size() > 0 {
            let ahead =
                |row| if side == Side::Next { *scratch.horizons.get(row).unwrap_or(&1) } else { 0 };
            let see = |rows: &[u32]| {
                encoder.encode(tape, &store.pool, rows.iter().map(|&row| row as usize), view())
            };
            return scratch.sequences.features(
                (store, network, tape),
                options.stored_memory,
                ahead,
                see,
            );
        }
        let (column, transitions) = match side {
            Side::Next => (&store.next_obs, scratch.lasts()),
            _ => (&store.obs, &scratch.rows[..]),
        };
        encoder.encode(
            tape,
            &store.pool,
            transitions.iter().map(|&t| column[t as usize] as usize),
            view(),
        )
    }
}
