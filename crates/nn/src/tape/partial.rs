//! A stack on many inputs that begin alike, such as one state beside each of many actions.
//!
//! No gradient passes through these, so their hidden layers need not be kept, and stay in the cache.

use super::Var;
use crate::kernel::finish::Then;
use crate::kernel::product::{Matrix, Onto, product};
use crate::stack::{Stack, WORTH_A_THREAD};
use crate::workspace::Workspace;

/// About as many rows as are taken through the layers together.
const CHUNK: usize = 200;

impl Stack {
    /// What the first columns of an input, and the bias, add to the first layer. For a device it is
    /// those columns themselves, since one more trip would cost more than the product.
    #[track_caller]
    #[doc(hidden)]
    pub fn begin<'t>(&self, start: Var<'t>) -> Var<'t> {
        let ((inputs, outputs), [rows, cols]) = (self.shape(0), start.shape());
        assert!(cols < inputs, "{cols} columns leave none of {inputs} to come");
        if self.device(start.tape, rows).is_some() {
            return start.detach();
        }
        start.tape.constant_from([start], [rows, outputs], |[x], out| {
            let values = &self.block().read().data;
            let (weight, bias) = (self.weight(0, values).rows(0..cols), self.bias(0, values));
            product(out, Onto::Row(bias), Matrix::new(x, rows, cols), weight, Then::Nothing);
        })
    }

    /// The outputs for the other columns in `rest`, an equal run of which continues each row of
    /// what was `begun`.
    #[track_caller]
    #[doc(hidden)]
    pub fn complete<'t>(&self, begun: Var<'t>, rest: Var<'t>) -> Var<'t> {
        assert!(rest.rows.is_multiple_of(begun.rows), "{} rows for {}", rest.rows, begun.rows);
        let (run, outputs) = (rest.rows / begun.rows, self.shape(self.depth() - 1).1);
        if self.device(begun.tape, begun.rows).is_some() {
            let starts = begun.repeat_each(run);
            return self.forward(starts.concat(rest)).detach();
        }
        begun.expect_shape([begun.rows, self.shape(0).1]);
        assert!(rest.cols < self.shape(0).0, "{} columns leave none to have begun", rest.cols);
        let starts = CHUNK.div_ceil(run);
        begun.tape.constant_from([begun, rest], [rest.rows, outputs], |[shared, own], out| {
            let (values, workspace) = (&self.block().read().data, &mut *begun.tape.workspace());
            let threads = workspace.team.share(rest.rows * values.len(), WORTH_A_THREAD);
            let (team, apart) = workspace.apart(threads);
            let band = begun.rows.div_ceil(starts).div_ceil(threads) * starts;
            let bands = shared.chunks(band * begun.cols).zip(own.chunks(band * run * rest.cols));
            let bands = bands.zip(out.chunks_mut(band * run * outputs)).zip(apart);
            team.for_each(bands, |(((shared, own), out), workspace)| {
                let chunks =
                    shared.chunks(starts * begun.cols).zip(own.chunks(starts * run * rest.cols));
                for ((shared, own), out) in chunks.zip(out.chunks_mut(starts * run * outputs)) {
                    let own = Matrix::new(own, own.len() / rest.cols, rest.cols);
                    self.complete_chunk(values, shared, own, out, workspace);
                }
            });
        })
    }

    fn complete_chunk(
        &self,
        values: &[f32],
        begun: &[f32],
        rest: Matrix,
        out: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let Workspace { scratch, deltas: [x, y], .. } = workspace;
        let ([rows, cols], (inputs, width)) = (rest.shape(), self.shape(0));
        let first = y.first(rows * width);
        for (run, begun) in
            first.chunks_mut(rows / (begun.len() / width) * width).zip(begun.chunks(width))
        {
            run.chunks_exact_mut(width).for_each(|row| row.copy_from_slice(begun));
        }
        self.layer(
            0,
            first,
            Onto::Output,
            rest,
            self.weight(0, values).rows(inputs - cols..inputs),
        );
        for layer in 1..self.depth() {
            std::mem::swap(x, y);
            let (inputs, outputs) = self.shape(layer);
            let (x, weight) =
                (Matrix::new(&x[..rows * inputs], rows, inputs), self.weight(layer, values));
            let bias = Onto::Row(self.bias(layer, values));
            self.layer(layer, y.first(rows * outputs), bias, x, weight.as_right_operand(scratch));
        }
        out.copy_from_slice(&y[..out.len()]);
    }
}
