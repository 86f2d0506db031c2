//! Recurrent cells over sequences of unequal lengths, which are one operation on the tape.
//!
//! Sequences are packed: the first row of each, from the longest to the shortest, then the second
//! row of each that has one, and so on. No row is padding.

use rand::Rng;

use crate::block::Block;
use crate::init::Init;
use crate::kernel::finish::Then;
use crate::kernel::maths::Maths;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::product;
use crate::kernel::vectorized;
use crate::layer::Layer;
use crate::stack::Stack;
use crate::stack::plan::Stage;
use crate::workspace::Workspace;

/// The equations of a [`Cell`], with the gates in PyTorch's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CellKind {
    /// Cho et al. (2014). The state is h.
    Gru,
    /// Hochreiter and Schmidhuber (1997). The state is h, and then c.
    Lstm,
}

/// A recurrent layer. `clone` shares the parameters, and [`Cell::duplicate`] copies them.
#[derive(Clone)]
pub struct Cell {
    kind: CellKind,
    /// From the input to each gate.
    pub input: Stack,
    /// From h to each gate.
    pub hidden: Stack,
}

/// What a pass over some sequences read and kept.
pub(crate) struct Unrolled<'a> {
    /// How many sequences have a first row, a second, and so on.
    pub(crate) counts: &'a [f32],
    /// For each row the state that it started from, and then for each four values of each unit.
    pub(crate) kept: &'a [f32],
    pub(crate) states: &'a [f32],
}

/// A row as `N` equal parts.
#[inline(always)]
fn parts<const N: usize>(row: &[f32], len: usize) -> [&[f32]; N] {
    std::array::from_fn(|i| &row[i * len..][..len])
}

#[inline(always)]
fn parts_mut<const N: usize>(mut row: &mut [f32], len: usize) -> [&mut [f32]; N] {
    std::array::from_fn(|_| row.split_off_mut(..len).expect("the row has as many parts"))
}

impl Cell {
    /// A cell of `units`. An LSTM's forget gate starts open.
    pub fn new(
        kind: CellKind,
        inputs: usize,
        units: usize,
        init: Init,
        rng: &mut impl Rng,
    ) -> Self {
        let gates = units * if kind == CellKind::Gru { 3 } else { 4 };
        let [input, hidden] =
            [inputs, units].map(|from| Stack::of(from, &[Layer::Dense(gates)], init, rng));
        if kind == CellKind::Lstm {
            input.block().update(|name, _, values| {
                values[units..2 * units].iter_mut().for_each(|x| *x += f32::from(name == "0.bias"));
            });
        }
        Self { kind, input, hidden }
    }

    /// The one dense layer of `hidden`.
    fn recurrence(&self) -> &Stage {
        &self.hidden.plan().stages[0]
    }

    /// The width of h.
    pub fn units(&self) -> usize {
        self.recurrence().inputs
    }

    /// The width of the whole state.
    pub fn state_size(&self) -> usize {
        self.units() * if self.kind == CellKind::Gru { 1 } else { 2 }
    }

    /// The parameters.
    pub fn blocks(&self) -> [&Block; 2] {
        [self.input.block(), self.hidden.block()]
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        Self { kind: self.kind, input: self.input.duplicate(), hidden: self.hidden.duplicate() }
    }

    pub(crate) fn kept(&self, rows: usize) -> usize {
        rows * (self.state_size() + 4 * self.units())
    }

    /// Fills `kept` and `states`, from what the input adds to each gate and the `initial` states.
    pub(crate) fn run(
        &self,
        values: &[f32],
        [of_input, initial, counts]: [&[f32]; 3],
        kept: &mut [f32],
        states: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let (units, gates, size) = (self.units(), self.recurrence().outputs, self.state_size());
        let (befores, opened) = kept.split_at_mut(states.len());
        let (weight, bias) = (self.recurrence().weight(values), self.recurrence().bias(values));
        let (mut row, mut last) = (0, None);
        for count in counts.iter().map(|&count| count as usize) {
            let before = &mut befores[row * size..][..count * size];
            before.copy_from_slice(
                &last.map_or(initial, |last: usize| &states[last * size..])[..count * size],
            );
            let of_hidden = workspace.scratch.first(count * gates);
            product(
                of_hidden,
                Onto::Row(bias),
                Matrix::strided(before, count, units, size),
                weight,
                Then::Nothing,
            );
            vectorized!(|maths| for i in 0..count {
                let sums = [&of_input[(row + i) * gates..], &of_hidden[i * gates..]];
                let (opened, after) =
                    (&mut opened[(row + i) * 4 * units..], &mut states[(row + i) * size..]);
                match self.kind {
                    CellKind::Gru => gru(maths, units, sums, &before[i * size..], opened, after),
                    CellKind::Lstm => lstm(maths, units, sums, &before[i * size..], opened, after),
                }
            });
            (row, last) = (row + count, Some(row));
        }
    }

    /// Adds the gradients of what the input adds to each gate, and of the hidden parameters.
    pub(crate) fn run_backward(
        &self,
        version: u64,
        Unrolled { counts, kept, states }: Unrolled,
        dy: &[f32],
        mut of_input: Option<&mut [f32]>,
        of_parameters: Option<&mut [f32]>,
        workspace: &mut Workspace,
    ) {
        let values = self.hidden.block().read();
        assert_eq!(values.version, version, "the weights changed after the forward pass");
        let Workspace { scratch, partial, deltas: [of_hidden, through], .. } = workspace;
        let (units, gates, size) = (self.units(), self.recurrence().outputs, self.state_size());
        let (rows, widest) = (states.len() / size, counts[0] as usize);
        let (befores, opened) = kept.split_at(states.len());
        let weight = self.recurrence().weight(values.data()).transposed().as_right_operand(scratch);
        let (of_hidden, through) = (of_hidden.first(rows * gates), through.first(widest * units));
        // The gradient of each sequence's state, from the rows after this one.
        let (carried, own) = partial.first(widest * size + gates).split_at_mut(widest * size);
        carried.fill(0.0);

        let mut end = rows;
        for count in counts.iter().rev().map(|&count| count as usize) {
            let start = end - count;
            vectorized!(|maths| for (row, carried) in
                (start..end).zip(carried.chunks_exact_mut(size))
            {
                carried.iter_mut().zip(&dy[row * size..]).for_each(|(sum, dy)| *sum += dy);
                let (opened, before) = (&opened[row * 4 * units..], &befores[row * size..]);
                let of_hidden = &mut of_hidden[row * gates..][..gates];
                match self.kind {
                    CellKind::Gru => gru_backward(units, opened, before, carried, [own, of_hidden]),
                    CellKind::Lstm => {
                        lstm_backward(
                            maths,
                            units,
                            opened,
                            [before, &states[row * size..]],
                            carried,
                            own,
                        );
                        of_hidden.copy_from_slice(own);
                    }
                }
                if let Some(of_input) = &mut of_input {
                    of_input[row * gates..]
                        .iter_mut()
                        .zip(&*own)
                        .for_each(|(sum, own)| *sum += own);
                }
            });
            let step = Matrix::new(&of_hidden[start * gates..end * gates], count, gates);
            product(&mut through[..count * units], Onto::Zero, step, weight, Then::Nothing);
            vectorized!(for (carried, through) in
                carried.chunks_exact_mut(size).zip(through[..count * units].chunks_exact(units))
            {
                carried.iter_mut().zip(through).for_each(|(sum, through)| *sum += through);
            });
            end = start;
        }

        if let Some(gradient) = of_parameters {
            let [weight, bias] = [0, 1].map(|i| self.hidden.block().tensors()[i].range.clone());
            let (h, dy) =
                (Matrix::strided(befores, rows, units, size), Matrix::new(of_hidden, rows, gates));
            product(&mut gradient[weight], Onto::Output, h.transposed(), dy, Then::Nothing);
            product(&mut gradient[bias], Onto::Output, Matrix::ones(rows), dy, Then::Nothing);
        }
    }
}

/// r, z = maths.sigmoid(x + s); n = tanh(x_n + r s_n); h' = n + z (h - n)
#[inline(always)]
fn gru(
    maths: Maths,
    units: usize,
    [x, s]: [&[f32]; 2],
    h: &[f32],
    opened: &mut [f32],
    after: &mut [f32],
) {
    opened[..2 * units]
        .iter_mut()
        .zip(x.iter().zip(s))
        .for_each(|(gate, (x, s))| *gate = maths.sigmoid(x + s));
    let ([_, _, x_n], [_, _, s_n], [r, z, n, kept]) =
        (parts(x, units), parts(s, units), parts_mut(opened, units));
    kept.copy_from_slice(s_n);
    for (n, (x, (r, s))) in n.iter_mut().zip(x_n.iter().zip(r.iter().zip(s_n))) {
        *n = maths.tanh(x + r * s);
    }
    for (after, (n, (z, h))) in after.iter_mut().zip(n.iter().zip(z.iter().zip(h))) {
        *after = n + z * (h - n);
    }
}

/// Writes the gradients of x and of s, and leaves in `dh` what reaches h other than through s.
#[inline(always)]
fn gru_backward(
    units: usize,
    opened: &[f32],
    h: &[f32],
    dh: &mut [f32],
    [dx, ds]: [&mut [f32]; 2],
) {
    let ([r, z, n, s_n], [dr, dz, dn]) = (parts(opened, units), parts_mut(dx, units));
    let (h, dh, ds_n) = (&h[..units], &mut dh[..units], &mut ds[2 * units..][..units]);
    for j in 0..units {
        dn[j] = dh[j] * (1.0 - z[j]) * (1.0 - n[j] * n[j]);
        dz[j] = dh[j] * (h[j] - n[j]) * z[j] * (1.0 - z[j]);
        dr[j] = dn[j] * s_n[j] * r[j] * (1.0 - r[j]);
        ds_n[j] = dn[j] * r[j];
        dh[j] *= z[j];
    }
    ds[..2 * units].copy_from_slice(&dx[..2 * units]);
}

/// i, f, o = maths.sigmoid(x + s); g = tanh(x_g + s_g); c' = f c + i g; h' = o tanh c'
#[inline(always)]
fn lstm(
    maths: Maths,
    units: usize,
    [x, s]: [&[f32]; 2],
    before: &[f32],
    opened: &mut [f32],
    after: &mut [f32],
) {
    let ([x, s], gates) = ([x, s].map(|sum| parts::<4>(sum, units)), parts_mut::<4>(opened, units));
    for k in [0, 1, 3] {
        gates[k]
            .iter_mut()
            .zip(x[k].iter().zip(s[k]))
            .for_each(|(gate, (x, s))| *gate = maths.sigmoid(x + s));
    }
    gates[2]
        .iter_mut()
        .zip(x[2].iter().zip(s[2]))
        .for_each(|(gate, (x, s))| *gate = maths.tanh(x + s));
    let ([i, f, g, o], [_, c], [next_h, next_c]) =
        (gates, parts(before, units), parts_mut(after, units));
    for j in 0..units {
        next_c[j] = f[j] * c[j] + i[j] * g[j];
        next_h[j] = o[j] * maths.tanh(next_c[j]);
    }
}

/// Writes the gradient of x + s, and leaves in `carried` what reaches the state other than through s.
#[inline(always)]
fn lstm_backward(
    maths: Maths,
    units: usize,
    opened: &[f32],
    states: [&[f32]; 2],
    carried: &mut [f32],
    sums: &mut [f32],
) {
    let ([i, f, g, o], [[_, c], [_, next_c]]) =
        (parts(opened, units), states.map(|state| parts(state, units)));
    let ([dh, dc], [di, df, dg, d_o]) = (parts_mut(carried, units), parts_mut(sums, units));
    for j in 0..units {
        let shown = maths.tanh(next_c[j]);
        let total = dc[j] + dh[j] * o[j] * (1.0 - shown * shown);
        di[j] = total * g[j] * i[j] * (1.0 - i[j]);
        df[j] = total * c[j] * f[j] * (1.0 - f[j]);
        dg[j] = total * i[j] * (1.0 - g[j] * g[j]);
        d_o[j] = dh[j] * shown * o[j] * (1.0 - o[j]);
        (dh[j], dc[j]) = (0.0, total * f[j]);
    }
}
