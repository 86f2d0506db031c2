//! A batch's rows as steps of sequences, which a recurrent policy needs.
//!
//! The rows themselves are only the steps that are trained, so a loss needs no mask for padding.

use std::cell::RefCell;
use std::cmp::Reverse;

use kestrel_nn::{Tape, Var};

use super::store::Store;
use crate::model::EncoderNetwork;

const ABSENT: u32 = u32::MAX;
const UNPLACED: u32 = u32::MAX - 1;

/// Consecutive steps of one episode.
#[derive(Clone, Copy)]
struct Window {
    /// The transition whose stored recurrent state it starts from.
    first: usize,
    /// How many steps from there on are only burn-in.
    burn_in: usize,
    /// The transition that follows them.
    start: usize,
}

/// Observations in the order that a cell takes them.
#[derive(Default)]
struct Packing {
    /// The observations that each window needs.
    lengths: Vec<usize>,
    /// The windows from the longest down, each with the transition that it has come to.
    order: Vec<(usize, usize)>,
    /// The place of each window in that order.
    ranks: Vec<usize>,
    /// For each step, how many windows have it, and the first of its rows.
    counts: Vec<usize>,
    starts: Vec<usize>,
    /// Rows of the pool.
    rows: Vec<u32>,
}

impl Packing {
    /// Lays out `lengths` of each window's observations, from its `start` on.
    fn pack(&mut self, store: &Store, start: impl Fn(usize) -> usize) {
        let Self { lengths, order, ranks, counts, starts, rows } = self;
        order.clear();
        order.extend((0..lengths.len()).map(|window| (window, start(window))));
        order.sort_unstable_by_key(|&(window, _)| (Reverse(lengths[window]), window));
        ranks.resize(lengths.len(), 0);
        order.iter().enumerate().for_each(|(rank, &(window, _))| ranks[window] = rank);
        counts.clear();
        starts.clear();
        rows.clear();
        for step in 0..lengths[order[0].0] {
            starts.push(rows.len());
            for (_, t) in order.iter_mut().take_while(|(window, _)| lengths[*window] > step) {
                if step > 1 {
                    *t = store.successor(*t).expect("a window stays within what is stored");
                }
                rows.push(if step == 0 { store.obs[*t] } else { store.next_obs[*t] });
            }
            counts.push(rows.len() - starts[step]);
        }
    }

    fn row(&self, window: usize, step: usize) -> usize {
        self.starts[step] + self.ranks[window]
    }

    /// The features and the state of each row, from a state for each window.
    fn unroll<'t>(
        &self,
        network: &EncoderNetwork,
        seen: Var<'t>,
        initial: Var<'t>,
    ) -> [Var<'t>; 2] {
        let windows = self.order[..self.counts[0]].iter().map(|&(window, _)| window);
        network.remember(seen, initial.pick_rows(windows), &self.counts)
    }
}

#[derive(Default)]
pub(super) struct Sequences {
    windows: Vec<Window>,
    /// For each row of the batch, its window and its step from that one's `start`.
    places: Vec<[u32; 2]>,
    /// The same for each transition of the store, while a batch's links are followed.
    by_transition: Vec<[u32; 2]>,
    packing: RefCell<Packing>,
}

impl Sequences {
    /// Puts up to `length` steps in the place of each of `rows`, and lets up to `burn_in` lead to them.
    pub(super) fn extend(
        &mut self,
        rows: &mut Vec<u32>,
        store: &Store,
        length: usize,
        burn_in: usize,
    ) {
        self.windows.clear();
        self.windows.extend(rows.drain(..).map(|start| {
            let earlier = std::iter::successors(Some(start as usize), |&t| store.predecessor(t));
            let (burn_in, first) = earlier.take(burn_in + 1).enumerate().last().expect("itself");
            Window { first, burn_in, start: start as usize }
        }));
        self.places.clear();
        for (window, &Window { start, .. }) in (0..).zip(&self.windows) {
            for (step, t) in (0..).zip(store.onwards(start).take(length)) {
                rows.push(t as u32);
                self.places.push([window, step]);
            }
        }
    }

    /// Joins any of `rows` that follow each other.
    pub(super) fn join(&mut self, rows: &[u32], store: &Store) {
        let Self { windows, places, by_transition: found, .. } = self;
        found.resize(store.len(), [ABSENT; 2]);
        rows.iter().for_each(|&t| found[t as usize][0] = UNPLACED);
        windows.clear();
        for start in rows.iter().map(|&t| t as usize) {
            let is_head = store.predecessor(start).is_none_or(|before| found[before][0] == ABSENT);
            if is_head && found[start][0] == UNPLACED {
                for (step, t) in (0..).zip(store.onwards(start)) {
                    if found[t][0] != UNPLACED {
                        break;
                    }
                    found[t] = [windows.len() as u32, step];
                }
                windows.push(Window { first: start, burn_in: 0, start });
            }
        }
        places.clear();
        places.extend(rows.iter().map(|&t| found[t as usize]));
        rows.iter().for_each(|&t| found[t as usize] = [ABSENT; 2]);
    }

    /// The rows of each window that [`Sequences::extend`] made.
    pub(super) fn spans(&self) -> impl Iterator<Item = usize> {
        self.places.chunk_by(|a, b| a[0] == b[0]).map(<[_]>::len)
    }

    /// The features of the observation that lies `ahead(row)` steps after each row's. `see` gives
    /// those of some rows of the pool before the recurrent cell.
    pub(super) fn features<'t>(
        &self,
        (store, network, tape): (&Store, &EncoderNetwork, &'t Tape),
        is_stored: bool,
        ahead: impl Fn(usize) -> usize,
        see: impl Fn(&[u32]) -> Var<'t>,
    ) -> Var<'t> {
        let (packing, size) = (&mut *self.packing.borrow_mut(), network.state_size());
        let mut initial = tape.constant_with(self.windows.len(), size, |out| {
            for (out, window) in out.chunks_exact_mut(size).zip(&self.windows) {
                if is_stored {
                    out.copy_from_slice(store.memory(window.first))
                } else {
                    out.fill(0.0)
                }
            }
        });

        packing.lengths.clear();
        packing.lengths.extend(self.windows.iter().map(|window| window.burn_in));
        packing.pack(store, |window| self.windows[window].first);
        if !packing.rows.is_empty() {
            let [_, states] = packing.unroll(network, see(&packing.rows), initial);
            initial =
                tape.constant_from([initial, states], initial.shape(), |[stored, states], out| {
                    for (window, out) in out.chunks_exact_mut(size).enumerate() {
                        let last = packing.lengths[window].checked_sub(1);
                        let from = last.map_or(&stored[window * size..], |step| {
                            &states[packing.row(window, step) * size..]
                        });
                        out.copy_from_slice(&from[..size]);
                    }
                });
        }

        let wanted = self
            .places
            .iter()
            .enumerate()
            .map(|(row, &[window, step])| (window as usize, step as usize + ahead(row)));
        packing.lengths.fill(0);
        for (window, step) in wanted.clone() {
            packing.lengths[window] = packing.lengths[window].max(step + 1);
        }
        packing.pack(store, |window| self.windows[window].start);
        let [features, _] = packing.unroll(network, see(&packing.rows), initial);
        features.pick_rows(wanted.map(|(window, step)| packing.row(window, step)))
    }
}
