//! Single transitions, linked along their episodes, over a pool that holds each observation once.

use kestrel_env::{Layout, Observations, Step};

use super::priorities::Priorities;
use crate::state::{State, Visitor};

const NONE: u32 = u32::MAX;

pub(crate) struct Store {
    /// Once it holds this many, each new transition replaces the oldest.
    capacity: usize,
    /// Replay holds raw observations. A rollout holds them as the policy saw them, and grows
    /// until it is cleared.
    pub(super) is_replay: bool,
    pub(super) action_size: usize,
    pub(crate) note_size: usize,
    oldest: usize,
    /// How many transitions it has ever been given.
    pushed: u64,
    pub(super) priorities: Option<Priorities>,
    /// Whether any stored mask forbids an action.
    pub(super) masked: bool,
    pub(super) pool: Observations,
    free: Vec<u32>,
    /// The latest transition of each environment, while its episode goes on.
    newest: Vec<u32>,

    // One entry for each transition. `obs` and `next_obs` are rows of the pool.
    pub(super) obs: Vec<u32>,
    pub(super) next_obs: Vec<u32>,
    pub(super) action: Vec<f32>,
    /// Not normalised, so that a change of scale reaches old transitions too.
    pub(super) reward: Vec<f32>,
    /// Kept only for an algorithm that needs it.
    pub(super) cost: Option<Vec<f32>>,
    pub(super) terminated: Vec<bool>,
    /// Whatever else the algorithm needs to know of each.
    pub(super) notes: Vec<f32>,
    /// The transition that continues the episode. It shares its `obs` with this `next_obs`.
    successor: Vec<u32>,
}

impl Store {
    /// The most transitions that the pool's 32-bit rows can serve.
    pub(crate) const LIMIT: usize = (u32::MAX / 2) as usize;

    /// A ring of `size` transitions.
    pub(crate) fn replay(layout: &Layout, size: usize, is_prioritized: bool) -> Self {
        let priorities = is_prioritized.then(|| Priorities::new(size));
        Self { capacity: size, is_replay: true, priorities, ..Self::rollout(layout, size) }
    }

    /// Sets aside address space for `size` transitions. Memory is used only as they come.
    pub(crate) fn rollout(layout: &Layout, size: usize) -> Self {
        let mut pool = Observations::new(layout.shape(), 0);
        pool.reserve(size + Self::spare(size));
        Self {
            capacity: Self::LIMIT,
            is_replay: false,
            action_size: layout.action().size(),
            note_size: 0,
            notes: Vec::new(),
            oldest: 0,
            pushed: 0,
            priorities: None,
            masked: false,
            pool,
            free: Vec::new(),
            newest: Vec::new(),
            obs: Vec::with_capacity(size),
            next_obs: Vec::with_capacity(size),
            action: Vec::with_capacity(size * layout.action().size()),
            reward: Vec::with_capacity(size),
            cost: None,
            terminated: Vec::with_capacity(size),
            successor: Vec::with_capacity(size),
        }
    }

    /// The same, with `size` numbers noted for each transition.
    pub(crate) fn with_notes(self, size: usize) -> Self {
        Self { note_size: size, notes: Vec::with_capacity(size * self.obs.capacity()), ..self }
    }

    /// The same, with each transition's cost if that is `needed`.
    pub(crate) fn with_costs(self, needed: bool) -> Self {
        Self { cost: needed.then(|| Vec::with_capacity(self.obs.capacity())), ..self }
    }

    /// Rows for the final observations of episodes.
    fn spare(size: usize) -> usize {
        size / 16 + 16
    }

    pub(crate) fn bytes_a_transition(layout: &Layout) -> f64 {
        let shape = layout.shape();
        let obs = 4 * shape.vector + shape.pixels + shape.mask;
        obs as f64 * 17.0 / 16.0
            + (4 * layout.action().size() + 21) as f64
            + Priorities::BYTES_A_TRANSITION
    }

    pub(crate) fn is_replay(&self) -> bool {
        self.is_replay
    }

    pub(crate) fn is_masked(&self) -> bool {
        self.masked
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn len(&self) -> usize {
        self.obs.len()
    }

    #[inline]
    pub(super) fn successor(&self, transition: usize) -> Option<usize> {
        Some(self.successor[transition]).filter(|&next| next != NONE).map(|next| next as usize)
    }

    pub(super) fn serial(&self, transition: usize) -> u64 {
        let newer = (self.oldest + self.len() - 1 - transition) % self.len();
        self.pushed.wrapping_sub(newer as u64 + 1)
    }

    /// Adds the transitions of `step`, as seen in `obs`, `next_obs` and `rewards`, with a row of
    /// `notes` for each. Its rows continue the episodes of the environments from `first_env` on.
    pub(crate) fn push(
        &mut self,
        step: &Step,
        [obs, next_obs]: [&Observations; 2],
        rewards: &[f64],
        notes: &[f32],
        first_env: usize,
    ) {
        self.newest.resize(self.newest.len().max(first_env + step.rows()), NONE);
        self.masked |= obs.mask.contains(&false) || next_obs.mask.contains(&false);
        for row in step.transitions() {
            let slot = self.vacate();
            let newest = std::mem::replace(&mut self.newest[first_env + row], NONE);
            let before = (newest != NONE && !step.first[row]).then_some(newest as usize);
            let (vector, pixels, mask) = obs.row(row);
            let shared = before.filter(|&t| {
                let kept = self.pool.row(self.next_obs[t] as usize);
                (kept.0, kept.1) == (vector, pixels)
            });
            self.obs[slot] = match shared {
                Some(before) => {
                    self.successor[before] = slot as u32;
                    // A caller may know a state's mask only once it has to act there.
                    if mask.contains(&false) {
                        self.pool.row_mut(self.next_obs[before] as usize).2.copy_from_slice(mask);
                    }
                    self.next_obs[before]
                }
                None => self.keep(obs, row),
            };
            self.next_obs[slot] = self.keep(next_obs, row);
            self.action[slot * self.action_size..][..self.action_size]
                .copy_from_slice(step.action_of(row));
            for (i, &note) in notes[row * self.note_size..][..self.note_size].iter().enumerate() {
                self.notes[slot * self.note_size + i] = note;
            }
            self.reward[slot] = rewards[row] as f32;
            self.cost.iter_mut().for_each(|cost| cost[slot] = step.cost[row].unwrap_or(0.0) as f32);
            self.terminated[slot] = step.terminated[row];
            self.successor[slot] = NONE;
            self.priorities.iter_mut().for_each(|priorities| priorities.renew(slot));
            self.pushed = self.pushed.wrapping_add(1);
            if !step.ended(row) {
                self.newest[first_env + row] = slot as u32;
            }
        }
    }

    /// A slot for one more transition.
    fn vacate(&mut self) -> usize {
        let len = self.len();
        if len < self.capacity {
            self.resize(len + 1);
            return len;
        }
        let slot = self.oldest;
        self.oldest = (slot + 1) % len;
        self.free.push(self.obs[slot]);
        if self.successor[slot] == NONE {
            self.free.push(self.next_obs[slot]);
            self.newest.iter_mut().filter(|t| **t == slot as u32).for_each(|t| *t = NONE);
        }
        slot
    }

    fn keep(&mut self, from: &Observations, row: usize) -> u32 {
        let kept = self.free.pop().unwrap_or_else(|| {
            let rows = self.pool.rows();
            if self.is_replay && self.pool.is_full() {
                self.pool.reserve(Self::spare(self.capacity));
            }
            self.pool.resize(rows + 1);
            rows as u32
        });
        self.pool.copy_row(kept as usize, from, row);
        kept
    }

    #[inline]
    fn resize(&mut self, len: usize) {
        self.obs.resize(len, 0);
        self.next_obs.resize(len, 0);
        self.action.resize(len * self.action_size, 0.0);
        self.reward.resize(len, 0.0);
        self.cost.iter_mut().for_each(|cost| cost.resize(len, 0.0));
        self.notes.resize(len * self.note_size, 0.0);
        self.terminated.resize(len, false);
        self.successor.resize(len, NONE);
    }

    pub(crate) fn clear(&mut self) {
        self.resize(0);
        self.pool.resize(0);
        self.free.clear();
        self.newest.fill(NONE);
        self.oldest = 0;
    }

    /// Whether every index is in range, as it is unless a file was made by other means.
    pub(crate) fn is_sound(&self) -> bool {
        let (len, rows) = (self.len(), self.pool.rows());
        let lens =
            [self.next_obs.len(), self.reward.len(), self.terminated.len(), self.successor.len()];
        lens == [len; 4]
            && len <= self.capacity
            && self.priorities.iter().all(|priorities| priorities.is_sound(len))
            && self.cost.iter().all(|cost| cost.len() == len)
            && self.oldest < len.max(1)
            && self.notes.len() == len * self.note_size
            && self.action.len() == len * self.action_size
            && self.obs.iter().chain(&self.next_obs).chain(&self.free).all(|&r| (r as usize) < rows)
            && self.successor.iter().chain(&self.newest).all(|&t| t == NONE || (t as usize) < len)
    }
}

impl State for Store {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("oldest", &mut self.oldest);
        visitor.value("pushed", &mut self.pushed);
        visitor.value("masked", &mut self.masked);
        visitor.value("newest", &mut self.newest);
        self.priorities.iter_mut().for_each(|priorities| visitor.part("priorities", priorities));
        visitor.column("free", &mut self.free);
        visitor.column("obs", &mut self.obs);
        visitor.column("next_obs", &mut self.next_obs);
        visitor.column("successor", &mut self.successor);
        visitor.column("action", &mut self.action);
        visitor.column("reward", &mut self.reward);
        self.cost.iter_mut().for_each(|cost| visitor.column("cost", cost));
        visitor.column("notes", &mut self.notes);
        visitor.column("vector", &mut self.pool.vector);
        visitor.column("pixels", &mut self.pool.pixels);
        visitor.column("mask", &mut self.pool.mask);
        visitor.column("terminated", &mut self.terminated);
        let shape = self.pool.shape();
        let values = self.pool.vector.len() + self.pool.pixels.len();
        self.pool.resize(values / (shape.vector + shape.pixels));
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::{Outcome, Rng, Space, Spaces};

    use super::*;

    /// Three counters with random episode lengths and idle steps, through a ring that wraps often.
    #[test]
    fn every_transition_keeps_its_true_successor_and_each_observation_is_stored_once() {
        let layout = Layout::new(Spaces::new(Space::unbounded(1), Space::discrete(2))).unwrap();
        for capacity in [1, 2, 7, 50] {
            let (mut store, mut rng) = (Store::replay(&layout, capacity, false), Rng::new(0));
            let (mut step, mut counters) = (Step::new(&layout, 3, &[]), [0.0, 1e5, 2e5]);
            (0..3).for_each(|row| step.start(&layout, row, &[counters[row]].into()).unwrap());
            let mut history = Vec::new();
            for _ in 0..400 {
                step.begin();
                for (row, counter) in counters.iter_mut().enumerate() {
                    if rng.below(8) == 0 {
                        continue;
                    }
                    *counter += 1.0;
                    let outcome = Outcome::new(*counter, false).truncated(rng.below(4) == 0);
                    step.finish(&layout, row, &[*counter].into(), outcome).unwrap();
                    if outcome.ended() {
                        *counter += 100.0;
                        step.start(&layout, row, &[*counter].into()).unwrap();
                    }
                }
                store.push(&step, [&step.obs, &step.next_obs], &step.reward, &[], 0);
                history.extend(step.transitions().map(|row| step.reward[row] as f32));

                let value = |row: u32| store.pool.vector[row as usize];
                for t in 0..store.len() {
                    assert_eq!(value(store.obs[t]) + 1.0, store.reward[t]);
                    assert_eq!(value(store.next_obs[t]), store.reward[t]);
                    assert_eq!(history[store.serial(t) as usize], store.reward[t]);
                    let next = (0..store.len()).find(|&u| value(store.obs[u]) == store.reward[t]);
                    assert_eq!(store.successor(t), next);
                }
                let ends = (0..store.len()).filter(|&t| store.successor(t).is_none()).count();
                assert_eq!(store.pool.rows() - store.free.len(), store.len() + ends);
                assert!(store.is_sound());
            }
            assert_eq!(store.len(), capacity);
        }
    }
}
