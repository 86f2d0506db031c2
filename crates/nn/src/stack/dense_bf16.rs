//! A dense layer's products in bf16.

use std::ops::Range;

use super::plan::{Stage, WORTH_A_THREAD};
use crate::kernel::activation;
use crate::kernel::bf16::{Bf16, Operand, Output};
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::layer::Activation;
use crate::workspace::Workspace;

pub(super) struct Products<'a> {
    units: Bf16,
    stage: &'a Stage,
    workspace: &'a mut Workspace,
}

impl<'a> Products<'a> {
    /// Those of a pass of so many rows, if it takes this stage in bf16.
    #[inline]
    pub(super) fn of(stage: &'a Stage, rows: usize, workspace: &'a mut Workspace) -> Option<Self> {
        let units = workspace.precision.units_for(rows, stage.inputs, stage.outputs)?;
        Some(Self { units, stage, workspace })
    }

    pub(super) fn forward(&mut self, values: &[f32], x: Matrix, y: &mut [f32]) {
        let (stage, fused) = (self.stage, self.stage.fused);
        let then = if fused == Some(Activation::Relu) { Then::Relu } else { Then::Nothing };
        self.product(y, Onto::Row(stage.bias(values)), x, stage.weight(values), |_| then);
        if fused == Some(Activation::Tanh) {
            activation::tanh_in_place(y);
        }
    }

    /// Adds to the block's `gradient`, and writes `dx` times the slope of its activation.
    pub(super) fn backward(
        &mut self,
        values: &[f32],
        x: &[f32],
        dy: Matrix,
        gradient: Option<&mut [f32]>,
        dx: Option<(&mut [f32], Option<Activation>)>,
    ) {
        let (stage, [rows, _]) = (self.stage, dy.shape());
        if let Some(gradient) = gradient {
            let (dw, x) =
                (&mut gradient[stage.tensors[0].clone()], Matrix::new(x, rows, stage.inputs));
            self.product(dw, Onto::Output, x.transposed(), dy, |_| Then::Nothing);
        }
        if let Some((dx, before)) = dx {
            let weight = stage.weight(values).transposed();
            self.product(dx, Onto::Zero, dy, weight, |own| Then::slope(before, &x[own]));
        }
    }

    /// `dx += dy weight^T`
    pub(super) fn add_input_gradient(&mut self, values: &[f32], dy: Matrix, dx: &mut [f32]) {
        self.product(dx, Onto::Output, dy, self.stage.weight(values).transposed(), |_| {
            Then::Nothing
        });
    }

    /// `out = then(onto + a b)`, where `then` is given a range of `out`.
    fn product<'t>(
        &mut self,
        out: &mut [f32],
        onto: Onto,
        a: Matrix,
        b: Matrix,
        then: impl Fn(Range<usize>) -> Then<'t> + Sync,
    ) {
        let (units, [rows, depth], [_, cols]) = (self.units, a.shape(), b.shape());
        let threads = self.workspace.pool.share(rows * depth * cols, WORTH_A_THREAD);
        let mut room = std::mem::take(&mut self.workspace.packed);
        let (pool, apart) = self.workspace.apart(threads);
        let (b, shared) = (Operand::from(b), Some(&mut *pool).filter(|_| threads > 1));
        let b = units.pack(b, room.first(b.packed_len()), shared);
        let band = rows.div_ceil(threads).next_multiple_of(32);
        pool.for_each(
            out.chunks_mut(band * cols).zip(apart).enumerate(),
            |(i, (out, workspace))| {
                let own = i * band..i * band + out.len() / cols;
                let out = Output::rows(out, cols, onto, then(own.start * cols..own.end * cols));
                units.product(out, a.rows(own).into(), b, &mut workspace.scratch);
            },
        );
        self.workspace.packed = room;
    }
}
