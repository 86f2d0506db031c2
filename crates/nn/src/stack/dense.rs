//! A dense layer's products, with an activation or its slope fused into them.

use super::dense_bf16::Products;
use super::plan::Stage;
use crate::buffer::{Buffer, LINE};
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::panels::Panels;
use crate::kernel::pool::ThreadPool;
use crate::kernel::product::product;
use crate::kernel::transpose::transpose;
use crate::kernel::{activation, add};
use crate::layer::Activation;
use crate::workspace::Workspace;

#[inline]
pub(super) fn forward(
    stage: &Stage,
    values: &[f32],
    x: &[f32],
    y: &mut [f32],
    threads: usize,
    workspace: &mut Workspace,
) {
    let rows = x.len() / stage.inputs;
    let x = Matrix::new(x, rows, stage.inputs);
    if let Some(mut in_bf16) = Products::of(stage, rows, workspace) {
        return in_bf16.forward(values, x, y);
    }
    let Workspace { pool, scratch, partial, .. } = workspace;
    let (weight, bias) = (stage.weight(values).as_right_operand(scratch), stage.bias(values));
    if let Some(panels) = Panels::of(x, weight) {
        let (x, weight) = panels.add_all_but_last(y, bias, pool, partial);
        return activated_product(stage, y, Onto::Output, x, weight);
    }
    by_rows(pool, threads, y, stage.outputs, |rows, y| {
        activated_product(stage, y, Onto::Row(bias), x.rows(rows), weight);
    });
}

/// `y = onto + x weight`, and then the stage's fused activation.
#[inline]
pub(crate) fn activated_product(
    stage: &Stage,
    y: &mut [f32],
    onto: Onto,
    x: Matrix,
    weight: Matrix,
) {
    let then = if stage.fused == Some(Activation::Relu) { Then::Relu } else { Then::Nothing };
    product(y, onto, x, weight, then);
    if stage.fused == Some(Activation::Tanh) {
        activation::tanh_in_place(y);
    }
}

/// The gradient of a layer's outputs.
pub(super) enum Delta<'a> {
    Given(&'a [f32]),
    /// The pass's own, which may be rearranged.
    Own(&'a mut [f32]),
}

pub(super) struct Wanted<'a> {
    /// Where the input's gradient is written, with the activation whose slope it is multiplied by.
    pub(super) dx: Option<(&'a mut [f32], Option<Activation>)>,
    /// The block's gradient, to add to.
    pub(super) gradient: Option<&'a mut [f32]>,
    /// Whether the bias has any effect.
    pub(super) has_bias: bool,
}

#[inline]
pub(super) fn backward(
    stage: &Stage,
    values: &[f32],
    x: &[f32],
    dy: Delta,
    Wanted { dx, mut gradient, has_bias }: Wanted,
    threads: usize,
    workspace: &mut Workspace,
) {
    let Stage { inputs, outputs, .. } = *stage;
    let (rows, weight) = (x.len() / inputs, stage.weight(values));
    let whole = match &dy {
        Delta::Given(dy) => Matrix::new(dy, rows, outputs),
        Delta::Own(dy) => Matrix::new(dy, rows, outputs),
    };
    if let Some(gradient) = gradient.as_mut().filter(|_| has_bias) {
        let db = &mut gradient[stage.tensors[1].clone()];
        product(db, Onto::Output, Matrix::ones(rows), whole, Then::Nothing);
    }
    if let Some(mut in_bf16) = Products::of(stage, rows, workspace) {
        return in_bf16.backward(values, x, whole, gradient, dx);
    }

    let Workspace { pool, scratch, active, transposed, .. } = workspace;
    let may_pack = dx.is_some()
        && stage.fused == Some(Activation::Relu)
        && inputs >= LINE
        && !weight.is_large();
    // Taken whether or not this batch needs it, so that no later one allocates.
    let transposed = transposed.first(if may_pack { inputs * outputs } else { 0 });
    let (packed, dy) = match dy {
        Delta::Given(dy) => (None, dy),
        Delta::Own(dy) => (may_pack.then(|| active.pack(dy, outputs)).flatten(), &*dy),
    };
    let units = packed.unwrap_or(outputs);
    let dy = Matrix::new(&dy[..rows * units], rows, units);

    if let Some(gradient) = gradient {
        let (dw, x) = (&mut gradient[stage.tensors[0].clone()], Matrix::new(x, rows, inputs));
        if packed.is_some() {
            by_rows(pool, threads, &mut transposed[..units * inputs], inputs, |rows, out| {
                product(out, Onto::Zero, dy.transposed().rows(rows), x, Then::Nothing);
            });
            active.unpack_rows(transposed, inputs);
            let whole = scratch.first(dw.len());
            transpose(whole, transposed, outputs, inputs);
            add(dw, whole);
        } else if weight.is_thin() {
            add_thin_gradient(dw, outputs, x, dy, scratch);
        } else {
            by_rows(pool, threads, dw, outputs, |rows, dw| {
                product(dw, Onto::Output, x.transposed().rows(rows), dy, Then::Nothing);
            });
        }
    }

    let Some((dx, before)) = dx else { return };
    let weight = if packed.is_some() {
        transpose(transposed, stage.tensor(0, values), inputs, outputs);
        active.pack_rows(transposed, inputs);
        Matrix::new(&transposed[..units * inputs], units, inputs)
    } else {
        weight.transposed().as_right_operand(scratch)
    };
    by_rows(pool, threads, dx, inputs, |rows, dx| {
        let slope = Then::slope(before, &x[rows.start * inputs..rows.end * inputs]);
        product(dx, Onto::Zero, dy.rows(rows), weight, slope);
    });
}

/// `dx += dy weight^T`
#[inline]
pub(super) fn add_input_gradient(
    stage: &Stage,
    values: &[f32],
    dy: &[f32],
    dx: &mut [f32],
    threads: usize,
    workspace: &mut Workspace,
) {
    let rows = dx.len() / stage.inputs;
    let dy = Matrix::new(dy, rows, stage.outputs);
    if let Some(mut in_bf16) = Products::of(stage, rows, workspace) {
        return in_bf16.add_input_gradient(values, dy, dx);
    }
    let Workspace { pool, scratch, .. } = workspace;
    let weight = stage.weight(values).transposed().as_right_operand(scratch);
    by_rows(pool, threads, dx, stage.inputs, |rows, dx| {
        product(dx, Onto::Output, dy.rows(rows), weight, Then::Nothing);
    });
}

/// `dw += x^T dy`, computed as its transpose, whose rows are long enough to fill vectors.
fn add_thin_gradient(dw: &mut [f32], outputs: usize, x: Matrix, dy: Matrix, scratch: &mut Buffer) {
    let transposed = scratch.first(dw.len());
    product(transposed, Onto::Zero, dy.transposed(), x, Then::Nothing);
    for (output, column) in transposed.chunks_exact(dw.len() / outputs).enumerate() {
        dw.chunks_exact_mut(outputs).zip(column).for_each(|(row, g)| row[output] += g);
    }
}

/// Gives each of `threads` threads a band of the rows of `out`.
#[inline]
fn by_rows(
    pool: &mut ThreadPool,
    threads: usize,
    out: &mut [f32],
    cols: usize,
    work: impl Fn(std::ops::Range<usize>, &mut [f32]) + Sync,
) {
    let rows = out.len() / cols;
    if threads == 1 {
        return work(0..rows, out);
    }
    // Bands of under eight rows would send `gemm` to kernels that round differently.
    let band = rows.div_ceil(threads).next_multiple_of(8);
    let band = if (1..8).contains(&(rows % band)) { rows } else { band };
    pool.for_each(out.chunks_mut(band * cols).enumerate(), |(i, out)| {
        work(i * band..i * band + out.len() / cols, out);
    });
}
