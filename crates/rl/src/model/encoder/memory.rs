//! An encoder's memory: one recurrent cell, or one for each agent of a team that is a single row.

use std::cmp::Reverse;
use std::ops::Range;

use kestrel_env::{Layout, Rng};
use kestrel_nn::{Block, Cell, CellKind, Init, Var};

use super::{EncoderShape, Recurrent};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(super) struct Memory {
    cell: Cell,
    /// The features that it reads.
    inputs: [Range<usize>; 2],
    /// The feature that says whether its agent is in the episode.
    presence: Option<usize>,
}

impl Memory {
    /// All that an encoder of this `shape` has.
    pub(super) fn all(
        shape: &EncoderShape,
        layout: &Layout,
        init: Init,
        rng: &mut Rng,
    ) -> Vec<Self> {
        let kind = match shape.recurrent {
            Recurrent::None => return Vec::new(),
            Recurrent::Gru => CellKind::Gru,
            Recurrent::Lstm => CellKind::Lstm,
        };
        let vector = shape.vector(layout);
        let new = |(agent, inputs): (usize, [Range<usize>; 2])| Self {
            cell: Cell::new(kind, inputs[0].len() + inputs[1].len(), shape.memory_size, init, rng),
            presence: layout
                .members()
                .get(agent)
                .and_then(|own| Some(vector.before(own.presence?))),
            inputs,
        };
        shape.remembered(layout).into_iter().enumerate().map(new).collect()
    }

    pub(super) fn state_size(&self) -> usize {
        self.cell.state_size()
    }

    pub(super) fn blocks(&self) -> [&Block; 2] {
        self.cell.blocks()
    }

    pub(super) fn duplicate(&self) -> Self {
        Self { cell: self.cell.duplicate(), ..self.clone() }
    }

    /// The h and the whole state after each row of packed sequences. An absent agent's stay as they were.
    pub(super) fn unroll<'t>(
        &self,
        seen: Var<'t>,
        initial: Var<'t>,
        counts: &[usize],
    ) -> [Var<'t>; 2] {
        let parts = self.inputs.iter().filter(|part| !part.is_empty());
        let input = parts.map(|part| some_cols(seen, part.clone())).reduce(Var::concat);
        let input = input.expect("it sees something");
        let presence = self.presence.map(|flag| seen.cols(flag..flag + 1).detach().abs());
        let has_absences = |presence: &Var| presence.values().contains(&0.0);
        let states = match presence.filter(has_absences) {
            None => self.cell.unroll(input, initial, counts),
            Some(presence) if counts.len() == 1 => {
                let kept = initial.pick_rows(0..counts[0]);
                either(presence, self.cell.unroll(input, initial, counts), kept)
            }
            Some(presence) => self.unroll_where(presence, input, initial, counts),
        };
        [states.cols(0..self.cell.units()), states]
    }

    /// Packs the rows with a `presence` of 1 anew, so that a gradient passes over the others.
    fn unroll_where<'t>(
        &self,
        presence: Var<'t>,
        input: Var<'t>,
        initial: Var<'t>,
        counts: &[usize],
    ) -> Var<'t> {
        // The rows that each sequence keeps, and for each row its sequence and how many of those it has passed.
        let (mut kept, mut places) = (vec![Vec::new(); counts[0]], Vec::new());
        let sequences = counts.iter().flat_map(|&count| 0..count);
        for (row, (sequence, &flag)) in sequences.zip(&*presence.values()).enumerate() {
            kept[sequence].extend((flag != 0.0).then_some(row));
            places.push((sequence, kept[sequence].len()));
        }
        let untouched = initial.pick_rows(places.iter().map(|&(sequence, _)| sequence));
        let mut order: Vec<_> = (0..kept.len()).filter(|&own| !kept[own].is_empty()).collect();
        order.sort_by_key(|&own| Reverse(kept[own].len()));
        let Some(&longest) = order.first() else { return untouched };

        let (mut rows, mut counts, mut moved) = (Vec::new(), Vec::new(), vec![0; places.len()]);
        for step in 0..kept[longest].len() {
            counts.push(order.partition_point(|&own| kept[own].len() > step));
            rows.extend(order[..counts[step]].iter().map(|&own| kept[own][step]));
        }
        rows.iter().enumerate().for_each(|(to, &from)| moved[from] = to);
        let starts = initial.pick_rows(order.into_iter());
        let states = self.cell.unroll(input.pick_rows(rows.into_iter()), starts, &counts);
        let latest = |&(sequence, passed): &(usize, usize)| kept[sequence][..passed].last();
        let has_begun = input.tape().constant_with(places.len(), 1, |out| {
            out.iter_mut().zip(&places).for_each(|(out, own)| *out = f32::from(own.1 > 0));
        });
        let states =
            states.pick_rows(places.iter().map(|own| latest(own).map_or(0, |&row| moved[row])));
        either(has_begun, states, untouched)
    }
}

/// Without a copy, if they are all of them.
#[inline]
pub(super) fn some_cols(all: Var<'_>, range: Range<usize>) -> Var<'_> {
    if range.len() == all.shape()[1] { all } else { all.cols(range) }
}

/// The rows of `on` where a `[B, 1]` flag is 1, and of `off` where it is 0.
fn either<'t>(flag: Var<'t>, on: Var<'t>, off: Var<'t>) -> Var<'t> {
    let flag = flag.tile(on.shape()[1]);
    on * flag - off * (flag - 1.0)
}

impl State for Memory {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("input", &mut self.cell.input);
        visitor.part("hidden", &mut self.cell.hidden);
    }
}

#[cfg(test)]
mod tests {
    use kestrel_nn::{Optimizer, Rule, Tape};

    use super::*;

    /// The states after these rows of an input and a flag, before and after a step on the sum of the `last` ones.
    fn trained(
        memory: Memory,
        rows: &[[f32; 2]],
        counts: &[usize],
        starts: &[f32],
        last: [usize; 2],
    ) -> [Vec<f32>; 2] {
        let (mut optimizer, tape) =
            (Optimizer::new(Rule::adam(1.0), memory.blocks()), Tape::default());
        [(); 2].map(|()| {
            let initial =
                starts.iter().flat_map(|&x| vec![x; memory.state_size()]).collect::<Vec<_>>();
            let (seen, initial) = (
                tape.constant(rows.as_flattened(), 2),
                tape.constant(&initial, memory.state_size()),
            );
            let [_, states] = memory.unroll(seen, initial, counts);
            let values = states.values().to_vec();
            optimizer.minimize(states.pick_rows(last.into_iter()).mean(), 1.0, None).unwrap();
            values
        })
    }

    #[test]
    fn steps_without_its_agent_change_neither_the_state_nor_the_gradient() {
        for kind in [CellKind::Gru, CellKind::Lstm] {
            let cell = Cell::new(kind, 1, 3, Init::Uniform, &mut Rng::new(0));
            let memory = Memory { cell, inputs: [0..1, 0..0], presence: Some(1) };
            // The first sequence has a gap, the second joins late and leaves, and the third is never there.
            let (away, size) = ([9.0, 0.0], memory.state_size());
            let counts = [3, 3, 2, 2, 2];
            let steps: [&[[f32; 2]]; 5] = [
                &[[0.1, 1.0], away, away],
                &[away, [0.2, 1.0], away],
                &[away, [0.5, 1.0]],
                &[[0.4, 1.0], [0.6, -1.0]],
                &[away, away],
            ];
            let rows = steps.concat();
            let ours = trained(memory.duplicate(), &rows, &counts, &[0.7, -0.7, 0.3], [10, 11]);
            let plain = [[0.2, 1.0], [0.1, 1.0], [0.5, 1.0], [0.4, 1.0], [0.6, 1.0]];
            let theirs = trained(memory, &plain, &[2, 2, 1], &[-0.7, 0.7], [3, 4]);
            assert_ne!(theirs[0], theirs[1]);
            for (ours, theirs) in ours.iter().zip(theirs) {
                let theirs = [theirs, vec![-0.7; size], vec![0.3; size]].concat();
                for (own, row) in ours.chunks(size).zip([1, 5, 6, 1, 0, 6, 1, 2, 3, 4, 3, 4]) {
                    assert!(
                        own.iter().zip(&theirs[row * size..]).all(|(a, b)| (a - b).abs() < 1e-6),
                        "{kind:?}"
                    );
                }
            }
        }
    }
}
