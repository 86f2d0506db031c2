//! The forward pass of each layer on the CPU.

use super::plan::{Context, Plan, WORTH_A_THREAD};
use super::{attention, conv, dense, embedding, pooling};
use crate::kernel::norm::{self, Affine};
use crate::kernel::transpose::transpose;
use crate::kernel::{activation, dropout, vectorized};
use crate::layer::{Activation, Layer};
use crate::workspace::Workspace;

/// What a forward pass reads and fills.
pub(crate) struct Forward<'a> {
    pub(crate) context: Context,
    pub(crate) values: &'a [f32],
    pub(crate) input: &'a [f32],
    /// If the rows are members of sets, how many each set has, one set after another. Otherwise it is empty.
    pub(crate) counts: &'a [f32],
    pub(crate) hidden: &'a mut [f32],
    pub(crate) output: &'a mut [f32],
}

impl Plan {
    /// Runs the stages from `first` on. The outputs of earlier ones are in `hidden` already.
    #[inline]
    pub(crate) fn forward(&self, first: usize, pass: Forward, workspace: &mut Workspace) {
        let Forward { context, values, input, counts, hidden, output } = pass;
        let rows = if counts.is_empty() {
            output.len() / self.outputs()
        } else {
            input.len() / self.inputs()
        };
        let threads = workspace.pool.share(rows * values.len(), WORTH_A_THREAD);
        let is_training = context.mode.is_training();
        for (index, stage) in self.stages.iter().enumerate().skip(first) {
            let (earlier, own) = hidden.split_at_mut(stage.kept.at(rows));
            let (kept, later) = own.split_at_mut(stage.output.at(rows) - earlier.len());
            let is_last = index + 1 == self.stages.len();
            let y = if is_last { &mut *output } else { &mut later[..rows * stage.len] };
            let x = self.input_of(index, rows, input, earlier);
            let affine = || Affine {
                gain: stage.tensor(0, values),
                bias: stage.tensor(1, values),
                relu: stage.fused == Some(Activation::Relu),
            };
            match stage.layer {
                Layer::Dense(_) => {
                    dense::forward(stage, values, x, y, threads, workspace);
                    continue;
                }
                Layer::Activation(function) => activation::forward(function, y, x),
                Layer::LayerNorm => norm::layer_norm(y, x, affine(), kept),
                Layer::BatchNorm { epsilon, .. } => {
                    let running = [2, 3].map(|i| stage.tensor(i, values));
                    norm::batch_norm(y, x, affine(), running, epsilon, context.mode, kept);
                }
                Layer::Dropout(probability) if is_training => {
                    let mask = &mut kept[..x.len()];
                    dropout::draw(mask, probability, context.seed_of(index));
                    dropout::apply(y, x, mask);
                }
                Layer::Dropout(_) | Layer::Reshape(_) => y.copy_from_slice(x),
                Layer::Residual(_) => {
                    let start = stage.block_start.expect("it ends a block");
                    let skipped = self.input_of(start, rows, input, earlier);
                    vectorized!(for (y, (x, skipped)) in y.iter_mut().zip(x.iter().zip(skipped)) {
                        *y = x + skipped;
                    });
                }
                Layer::Shortcut(..) => {
                    let start = stage.block_start.expect("it follows a block");
                    y.copy_from_slice(self.input_of(start, rows, input, earlier));
                }
                Layer::Conv(_, window) => conv::forward(stage, window, values, x, y, workspace),
                Layer::Pool(..) | Layer::GlobalPool(_) => {
                    pooling::forward(stage, rows, counts, x, y)
                }
                Layer::Embedding { size, .. } => {
                    embedding::forward(stage.tensor(0, values), size, x, y)
                }
                Layer::Attention(heads) => {
                    let sets = stage.sets(rows, counts);
                    attention::forward([stage.outputs, heads], sets, x, y, &mut workspace.scratch);
                }
                Layer::Transpose => {
                    for (y, x) in y.chunks_mut(stage.len).zip(x.chunks(stage.len)) {
                        transpose(y, x, stage.pixels(), stage.inputs);
                    }
                }
            }
            if stage.fused == Some(Activation::Tanh) {
                activation::tanh_in_place(y);
            }
        }
    }

    /// Moves the running statistics in `values` towards those of a training pass of so many rows.
    pub(crate) fn track_statistics(&self, values: &mut [f32], hidden: &[f32], rows: usize) {
        for stage in &self.stages {
            if let Layer::BatchNorm { momentum, .. } = stage.layer {
                let places = [2, 3].map(|i| stage.tensors[i].clone());
                let running = values.get_disjoint_mut(places).expect("tensors lie apart");
                norm::track(
                    running,
                    &hidden[stage.kept.at(rows)..],
                    rows * stage.pixels(),
                    momentum,
                );
            }
        }
    }
}
