//! A stack on many inputs that begin alike, such as one state beside each of many actions.
//!
//! They run in inference mode. No gradient passes through them, so their hidden layers need not be kept, and stay in the cache.

use super::Var;
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::product;
use crate::layer::Layer;
use crate::stack::Stack;
use crate::stack::dense::activated_product;
use crate::stack::forward::Forward;
use crate::stack::plan::{Context, Stage, WORTH_A_THREAD};
use crate::workspace::Workspace;

/// About as many rows as are taken through the layers together.
const CHUNK: usize = 200;

impl Stack {
    /// What the first columns of an input, and the bias, add to the first layer. For a device it is
    /// those columns themselves, since one more trip would cost more than the product.
    #[track_caller]
    #[doc(hidden)]
    pub fn begin<'t>(&self, start: Var<'t>) -> Var<'t> {
        let (first @ &Stage { inputs, outputs, .. }, [rows, cols]) =
            (self.first_layer(), start.shape());
        assert!(cols < inputs, "{cols} columns leave none of {inputs} to come");
        if self.device(start.tape, rows).is_some() {
            return start.detach();
        }
        start.tape.constant_from([start], [rows, outputs], |[x], out| {
            let stored = self.block().read();
            let (weight, bias) =
                (first.weight(stored.data()).rows(0..cols), first.bias(stored.data()));
            product(out, Onto::Row(bias), Matrix::new(x, rows, cols), weight, Then::Nothing);
        })
    }

    /// The outputs for the other columns in `rest`, an equal run of which continues each row of
    /// what was `begun`.
    #[track_caller]
    #[doc(hidden)]
    pub fn complete<'t>(&self, begun: Var<'t>, rest: Var<'t>) -> Var<'t> {
        assert!(rest.rows.is_multiple_of(begun.rows), "{} rows for {}", rest.rows, begun.rows);
        let (run, outputs) = (rest.rows / begun.rows, self.outputs());
        if self.device(begun.tape, begun.rows).is_some() {
            let starts = begun.repeat_each(run);
            return self.forward(starts.concat(rest)).detach();
        }
        begun.expect_shape([begun.rows, self.first_layer().outputs]);
        assert!(rest.cols < self.plan().inputs(), "{} columns leave none to have begun", rest.cols);
        let starts = CHUNK.div_ceil(run);
        begun.tape.constant_from([begun, rest], [rest.rows, outputs], |[shared, own], out| {
            let (stored, workspace) = (self.block().read(), &mut *begun.tape.workspace());
            let values = stored.data();
            let threads = workspace.pool.share(rest.rows * values.len(), WORTH_A_THREAD);
            let (pool, apart) = workspace.apart(threads);
            let band = begun.rows.div_ceil(starts).div_ceil(threads) * starts;
            let bands = shared.chunks(band * begun.cols).zip(own.chunks(band * run * rest.cols));
            let bands = bands.zip(out.chunks_mut(band * run * outputs)).zip(apart);
            pool.for_each(bands, |(((shared, own), out), workspace)| {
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
        output: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let (plan, [rows, cols]) = (self.plan(), rest.shape());
        let (first, mut buffer) = (&plan.stages[0], std::mem::take(&mut workspace.deltas[0]));
        let hidden = buffer.first(plan.hidden_len(rows));
        let (width, is_only) = (first.outputs, plan.stages.len() == 1);
        let y = if is_only { &mut *output } else { &mut hidden[..rows * width] };
        for (run, begun) in
            y.chunks_mut(rows / (begun.len() / width) * width).zip(begun.chunks(width))
        {
            run.chunks_exact_mut(width).for_each(|row| row.copy_from_slice(begun));
        }
        let weight = first.weight(values).rows(first.inputs - cols..first.inputs);
        activated_product(first, y, Onto::Output, rest, weight);
        let pass = Forward {
            context: Context::INFERENCE,
            values,
            input: &[],
            counts: &[],
            hidden,
            output,
        };
        plan.forward(1, pass, workspace);
        workspace.deltas[0] = buffer;
    }

    /// The dense layer that takes the input, and that nothing else takes it past.
    #[track_caller]
    fn first_layer(&self) -> &Stage {
        let first = &self.plan().stages[0];
        assert!(
            matches!(first.layer, Layer::Dense(_)) && !first.starts_block,
            "it starts otherwise"
        );
        first
    }
}
