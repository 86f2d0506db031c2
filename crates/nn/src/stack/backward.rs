//! The backward pass of each layer on the CPU.

use super::plan::{Plan, Stage, WORTH_A_THREAD};
use super::{attention, conv, dense, embedding, pooling};
use crate::buffer::Buffer;
use crate::kernel::finish::{Then, finish};
use crate::kernel::norm::{self, Normed};
use crate::kernel::transpose::transpose;
use crate::kernel::{activation, add, dropout};
use crate::layer::{Layer, Mode};
use crate::workspace::Workspace;

/// What a backward pass reads, and the gradients that it adds to. `None` is not computed.
pub(crate) struct Backward<'a> {
    pub(crate) mode: Mode,
    pub(crate) input: &'a [f32],
    pub(crate) counts: &'a [f32],
    pub(crate) hidden: &'a [f32],
    pub(crate) output_gradient: &'a [f32],
    pub(crate) input_gradient: Option<&'a mut [f32]>,
    pub(crate) parameter_gradient: Option<&'a mut [f32]>,
}

impl Plan {
    /// Each stage takes the gradient from before its own fused activation, and leaves the same for the
    /// stage before it.
    pub(crate) fn backward(&self, values: &[f32], mut pass: Backward, workspace: &mut Workspace) {
        let [mut delta, mut earlier] = std::mem::take(&mut workspace.deltas);
        let rows = pass.input.len() / self.inputs();
        let threads = workspace.pool.share(rows * values.len(), WORTH_A_THREAD);
        let (is_training, uses_batch) = (pass.mode.is_training(), pass.mode != Mode::Inference);
        for (index, stage) in self.stages.iter().enumerate().rev() {
            let x = self.input_of(index, rows, pass.input, pass.hidden);
            let before = index.checked_sub(1).and_then(|before| self.stages[before].fused);
            let (len, is_last) = (rows * stage.len, index + 1 == self.stages.len());
            let gradient = pass.parameter_gradient.as_deref_mut();
            let is_unwanted = pass.input_gradient.is_none()
                && !stage.starts_block
                && matches!(stage.layer, Layer::Conv(..));
            let is_deferred = index == 0 && (self.defers_input_gradient() || is_unwanted);
            let dx = earlier.first(if is_deferred { 0 } else { x.len() });
            let dy = if is_last { pass.output_gradient } else { &delta[..len] };
            let kept = &pass.hidden[stage.kept.at(rows)..];
            let normed = || Normed { x, dy, gain: stage.tensor(0, values), kept };
            match stage.layer {
                Layer::Dense(_) => {
                    let dy = match is_last {
                        true => dense::Delta::Given(pass.output_gradient),
                        false => dense::Delta::Own(&mut delta[..len]),
                    };
                    let slope = before.filter(|_| !stage.starts_block);
                    let dx = (!is_deferred).then_some((&mut *dx, slope));
                    let has_bias = !(uses_batch && self.cancels_bias(index));
                    let wanted = dense::Wanted { dx, gradient, has_bias };
                    dense::backward(stage, values, x, dy, wanted, threads, workspace);
                }
                Layer::Activation(function) => activation::backward(function, dx, dy, x),
                Layer::LayerNorm => {
                    let sums = workspace.scratch.first(2 * stage.inputs);
                    norm::layer_norm_backward(dx, sums, normed());
                    add_to_gain_and_bias(stage, gradient, sums);
                }
                Layer::BatchNorm { .. } => {
                    let sums = workspace.scratch.first(2 * stage.inputs);
                    norm::batch_norm_backward(dx, sums, normed(), uses_batch);
                    if uses_batch && self.cancels_bias(index) {
                        sums[stage.inputs..].fill(0.0);
                    }
                    add_to_gain_and_bias(stage, gradient, sums);
                }
                Layer::Dropout(_) if is_training => dropout::apply(dx, dy, kept),
                Layer::Dropout(_) | Layer::Reshape(_) => dx.copy_from_slice(dy),
                Layer::Residual(_) => {
                    dx.copy_from_slice(dy);
                    skipped(stage, rows, &mut workspace.skipped).copy_from_slice(dy);
                }
                Layer::Shortcut(..) => {
                    dx.fill(0.0);
                    skipped(stage, rows, &mut workspace.skipped).copy_from_slice(dy);
                }
                Layer::Conv(_, window) => {
                    let has_bias = !(uses_batch && self.cancels_bias(index));
                    let wanted = conv::Wanted { dx, gradient, has_bias };
                    conv::backward(stage, window, values, [x, dy], wanted, workspace);
                }
                Layer::Pool(..) | Layer::GlobalPool(_) => {
                    pooling::backward(stage, rows, pass.counts, [x, dy], dx)
                }
                Layer::Embedding { size, .. } => {
                    dx.fill(0.0);
                    if let Some(gradient) = gradient {
                        embedding::backward(&mut gradient[stage.tensors[0].clone()], size, x, dy);
                    }
                }
                Layer::Attention(heads) => {
                    let (sets, scratch) = (stage.sets(rows, pass.counts), &mut workspace.scratch);
                    attention::backward([stage.outputs, heads], sets, [x, dy], dx, scratch);
                }
                Layer::Transpose => {
                    for (dx, dy) in dx.chunks_mut(stage.len).zip(dy.chunks(stage.len)) {
                        transpose(dx, dy, stage.inputs, stage.pixels());
                    }
                }
            }
            if stage.starts_block {
                for end in self.stages.iter().filter(|end| end.block_start == Some(index)) {
                    add(dx, skipped(end, rows, &mut workspace.skipped));
                }
            }
            if before.is_some() && (stage.starts_block || !matches!(stage.layer, Layer::Dense(_))) {
                finish(dx, Then::slope(before, x));
            }
            if !is_deferred {
                std::mem::swap(&mut delta, &mut earlier);
            }
        }
        workspace.deltas = [delta, earlier];
        if let Some(gradient) = pass.input_gradient {
            self.add_input_gradient(values, pass.output_gradient, gradient, workspace);
        }
    }

    /// Whether a later batch norm takes a stage's bias off again, with the batch's mean. Its gradient is then
    /// only rounding, which Adam would follow.
    #[inline]
    pub(crate) fn cancels_bias(&self, stage: usize) -> bool {
        let next = self.stages.get(stage + 1).filter(|_| self.stages[stage].fused.is_none());
        next.filter(|next| !next.starts_block).is_some_and(|next| match next.layer {
            Layer::BatchNorm { .. } => true,
            Layer::Dense(_) => self.cancels_bias(stage + 1),
            _ => false,
        })
    }

    /// Whether the first stage's product for the input's gradient waits until that is asked for.
    #[inline]
    fn defers_input_gradient(&self) -> bool {
        matches!(self.stages[0], Stage { layer: Layer::Dense(_), starts_block: false, .. })
    }

    /// The last step of a backward pass, from the gradient that it left in `workspace`.
    pub(crate) fn add_input_gradient(
        &self,
        values: &[f32],
        output_gradient: &[f32],
        gradient: &mut [f32],
        workspace: &mut Workspace,
    ) {
        if !self.defers_input_gradient() {
            return add(gradient, &workspace.deltas[0]);
        }
        let delta = std::mem::take(&mut workspace.deltas[0]);
        let (first, rows) = (&self.stages[0], gradient.len() / self.inputs());
        let dy = if self.stages.len() == 1 { output_gradient } else { &delta[..rows * first.len] };
        let threads = workspace.pool.share(rows * values.len(), WORTH_A_THREAD);
        dense::add_input_gradient(first, values, dy, gradient, threads, workspace);
        workspace.deltas[0] = delta;
    }
}

/// Where the gradient that skips a residual block waits for the block's first stage.
fn skipped<'a>(end: &Stage, rows: usize, buffer: &'a mut Buffer) -> &'a mut [f32] {
    let start = end.output.at(rows);
    &mut buffer.first(start + rows * end.len)[start..]
}

fn add_to_gain_and_bias(stage: &Stage, gradient: Option<&mut [f32]>, sums: &[f32]) {
    let Some(gradient) = gradient else { return };
    for (place, sums) in stage.tensors.iter().zip(sums.chunks(stage.inputs)) {
        add(&mut gradient[place.clone()], sums);
    }
}
