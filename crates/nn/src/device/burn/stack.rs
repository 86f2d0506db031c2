//! The forward and the backward pass of each layer on the GPU.

use std::f32::consts::{FRAC_1_SQRT_2, TAU};

use burn_tensor::{Tensor, TensorData};

use super::grids::{self, Patches, by_image};
use super::tensors::{array, join, layer_gradient, matrix, relu_slope, split};
use crate::device::{Array, Pass, Slopes};
use crate::kernel::dropout;
use crate::kernel::norm::{self, CONSTANT, D_MAX, R_MAX};
use crate::layer::{Activation, Layer, Mode};
use crate::stack::plan::{Context, Plan, Stage};

/// Beyond this, tanh is 1 in `f32`, and some drivers overflow while computing it.
const SATURATED: f32 = 10.0;

type Matrix = Tensor<2>;

/// What one stage's backward pass needs.
struct Record {
    stage: Stage,
    input: Matrix,
    tensors: Vec<Matrix>,
    /// A norm's normalized input and inverse deviation, or dropout's mask. Renormalization multiplies the
    /// second by r, and adds r n + d.
    kept: Vec<Matrix>,
    /// 0 if batch norm cancels its bias, and otherwise 1.
    bias_share: f32,
}

struct Kept {
    mode: Mode,
    records: Vec<Record>,
}

pub(super) fn forward(plan: &Plan, parameters: &Array, input: &Array, context: Context) -> Pass {
    let (mut x, is_training) = (matrix(input, plan.stages[0].inputs), context.mode.is_training());
    let mut all = split(&plan.layout.tensors, parameters).into_iter();
    let (mut records, mut is_tracked): (Vec<Record>, _) = (Vec::new(), false);
    for (index, stage) in plan.stages.iter().enumerate() {
        let mut tensors: Vec<_> = all.by_ref().take(stage.tensors.len()).collect();
        let (input, mut kept) = (x.clone(), Vec::new());
        let inverse_root = |x: Matrix| x.sqrt().recip();
        let affine = |n: Matrix, tensors: &[Matrix]| n * tensors[0].clone() + tensors[1].clone();
        x = match stage.layer {
            Layer::Dense(_) => x.matmul(tensors[0].clone()) + tensors[1].clone(),
            Layer::Activation(function) => activate(function, x),
            Layer::LayerNorm => {
                let centred = x.clone() - x.mean_dim(1);
                let scale = inverse_root(centred.clone().square().mean_dim(1) + Layer::EPSILON);
                kept = vec![centred * scale.clone(), scale];
                affine(kept[0].clone(), &tensors)
            }
            Layer::BatchNorm { momentum, epsilon } if context.mode != Mode::Inference => {
                let (mean, rows) = (x.clone().mean_dim(0), x.dims()[0]);
                let centred = x - mean.clone();
                let variance = centred.clone().square().mean_dim(0);
                let scale = inverse_root(variance.clone() + epsilon);
                let is_constant = variance.clone().lower_equal(mean.clone().square() * CONSTANT);
                kept = vec![centred * scale.clone(), scale.clone().mask_fill(is_constant, 0.0)];
                if context.mode == Mode::Renormalizing {
                    let running = inverse_root(tensors[3].clone() + epsilon);
                    let r = (running.clone() / scale).clamp(1.0 / R_MAX, R_MAX);
                    let d = (mean.clone() - tensors[2].clone()) * running;
                    kept[1] = kept[1].clone() * r.clone();
                    kept.push(kept[0].clone() * r + d.clamp(-D_MAX, D_MAX));
                }
                for (i, batch) in [(2, mean), (3, variance * norm::unbiasing(rows))] {
                    let moved = (batch - tensors[i].clone()) * momentum + tensors[i].clone();
                    let is_finite = moved.clone().abs().lower_elem(f32::MAX);
                    tensors[i] = tensors[i].clone().mask_where(is_finite, moved);
                }
                is_tracked = is_training;
                affine(kept.get(2).unwrap_or(&kept[0]).clone(), &tensors)
            }
            Layer::BatchNorm { epsilon, .. } => {
                let scale = inverse_root(tensors[3].clone() + epsilon);
                kept = vec![(x - tensors[2].clone()) * scale.clone(), scale];
                affine(kept[0].clone(), &tensors)
            }
            Layer::Dropout(probability) if is_training => {
                let mut mask = vec![0.0; x.shape().num_elements()];
                dropout::draw(&mut mask, probability, context.seed_of(index));
                kept = vec![Tensor::from_data(TensorData::new(mask, x.dims()), &x.device())];
                x * kept[0].clone()
            }
            Layer::Dropout(_) => x,
            Layer::Residual(_) => {
                let start = stage.block_start.expect("it ends a block");
                x + records.get(start).map_or(&input, |start| &start.input).clone()
            }
            Layer::Shortcut(..) => {
                let start = stage.block_start.expect("it follows a block");
                records.get(start).map_or(&input, |start| &start.input).clone()
            }
            Layer::Conv(_, window) => {
                Patches::new(stage, window).convolve(x, &tensors[0]) + tensors[1].clone()
            }
            Layer::Pool(pooling, window) => Patches::new(stage, window).pool(pooling, x),
            Layer::GlobalPool(pooling) => grids::pool(pooling, by_image(x, stage.pixels())),
            Layer::Attention(heads) => grids::attend(x, stage.pixels(), heads),
            Layer::Reshape(_) => x.reshape([-1, stage.outputs as i64]),
            Layer::Transpose => {
                by_image(x, stage.pixels()).transpose().reshape([-1, stage.outputs as i64])
            }
            Layer::Embedding { .. } => unreachable!("it stays on the CPU"),
        };
        if let Some(function) = stage.fused {
            x = activate(function, x);
        }
        let bias_share = f32::from(context.mode == Mode::Inference || !plan.cancels_bias(index));
        records.push(Record { stage: stage.clone(), input, tensors, kept, bias_share });
    }
    let tracked = is_tracked.then(|| join(records.iter().flat_map(|own| own.tensors.clone())));
    Pass { output: array(x), tracked, kept: Box::new(Kept { mode: context.mode, records }) }
}

pub(super) fn backward(pass: &Pass, dy: &Array, wanted: Slopes<bool>) -> Slopes<Option<Array>> {
    let Kept { mode, records } = pass.kept.downcast_ref().expect("the pass is a stack's");
    let mut dy = matrix(dy, records[records.len() - 1].stage.outputs);
    let (mut gradients, mut skipped) = (Vec::new(), Vec::new());
    for (index, Record { stage, input, tensors, kept, bias_share }) in
        records.iter().enumerate().rev()
    {
        match stage.layer {
            Layer::Dense(_) => {
                if wanted.parameters {
                    let [weight, bias] = layer_gradient(input.clone(), dy.clone(), 1);
                    gradients.push(vec![weight, bias * *bias_share]);
                }
                if index > 0 || wanted.input || stage.starts_block {
                    dy = dy.matmul(tensors[0].clone().transpose());
                }
            }
            Layer::Activation(function) => dy = dy * slope(function, input.clone()),
            Layer::LayerNorm | Layer::BatchNorm { .. } => {
                let (normalized, scale) = (kept[0].clone(), kept[1].clone());
                if wanted.parameters {
                    let scaled = kept.get(2).unwrap_or(&normalized).clone();
                    let sums =
                        [dy.clone() * scaled, dy.clone() * *bias_share].map(|x| x.sum_dim(0));
                    let of_statistics = tensors[2..].iter().map(Tensor::zeros_like);
                    gradients.push(sums.into_iter().chain(of_statistics).collect());
                }
                let (mut g, axis) =
                    (dy * tensors[0].clone(), usize::from(stage.layer == Layer::LayerNorm));
                if stage.layer == Layer::LayerNorm || *mode != Mode::Inference {
                    let tilt = (g.clone() * normalized.clone()).mean_dim(axis);
                    g = g.clone() - g.mean_dim(axis) - normalized * tilt;
                }
                dy = g * scale;
            }
            Layer::Dropout(_) => dy = kept.iter().fold(dy, |dy, mask| dy * mask.clone()),
            Layer::Residual(_) => skipped.push((stage.block_start, dy.clone())),
            Layer::Shortcut(..) => {
                skipped.push((stage.block_start, std::mem::replace(&mut dy, input.zeros_like())));
            }
            Layer::Conv(_, window) => {
                let patches = Patches::new(stage, window);
                if wanted.parameters {
                    let [weight, bias] = patches.gradients(input.clone(), dy.clone());
                    gradients.push(vec![weight, bias * *bias_share]);
                }
                if index > 0 || wanted.input || stage.starts_block {
                    dy = patches.input_gradient(dy, &tensors[0]);
                }
            }
            Layer::Pool(pooling, window) => {
                dy = Patches::new(stage, window).pool_backward(pooling, input.clone(), dy);
            }
            Layer::GlobalPool(pooling) => {
                let x = by_image(input.clone(), stage.pixels());
                dy = grids::pool_backward(pooling, x, dy).reshape(input.dims());
            }
            Layer::Attention(heads) => {
                dy = grids::attend_backward(input.clone(), dy, stage.pixels(), heads)
            }
            Layer::Reshape(_) => dy = dy.reshape(input.dims()),
            Layer::Transpose => dy = by_image(dy, stage.inputs).transpose().reshape(input.dims()),
            Layer::Embedding { .. } => unreachable!("it stays on the CPU"),
        }
        for (_, gradient) in skipped.iter().filter(|(start, _)| *start == Some(index)) {
            dy = dy + gradient.clone();
        }
        dy = match index.checked_sub(1).and_then(|before| records[before].stage.fused) {
            None => dy,
            Some(Activation::Tanh) => dy * (1.0 - input.clone().square()),
            Some(_) => relu_slope(dy, input),
        };
    }
    Slopes {
        input: wanted.input.then(|| array(dy)),
        parameters: wanted.parameters.then(|| join(gradients.into_iter().rev().flatten())),
    }
}

fn tanh(x: Matrix) -> Matrix {
    x.clamp(-SATURATED, SATURATED).tanh()
}

fn sigmoid(x: Matrix) -> Matrix {
    (tanh(x * 0.5) + 1.0) * 0.5
}

fn normal_cdf(x: Matrix) -> Matrix {
    ((x * FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

fn activate(function: Activation, x: Matrix) -> Matrix {
    match function {
        Activation::Relu => x.clamp_min(0.0),
        Activation::Tanh => tanh(x),
        Activation::Silu => x.clone() * sigmoid(x),
        Activation::Gelu => x.clone() * normal_cdf(x),
        Activation::Elu => x.clone().clamp_min(0.0) + (x.clamp_max(0.0).exp() - 1.0),
        Activation::LeakyRelu => x.clone().clamp_min(0.0) + x.clamp_max(0.0) * Activation::LEAK,
    }
}

fn slope(function: Activation, x: Matrix) -> Matrix {
    let below_zero = |slope: f32| x.ones_like().mask_fill(x.clone().lower_equal_elem(0.0), slope);
    match function {
        Activation::Relu => below_zero(0.0),
        Activation::Tanh => 1.0 - tanh(x).square(),
        Activation::Silu => {
            let gate = sigmoid(x.clone());
            gate.clone() * (x * (1.0 - gate) + 1.0)
        }
        Activation::Gelu => {
            normal_cdf(x.clone()) + x.clone() * (x.square() * -0.5).exp() / TAU.sqrt()
        }
        Activation::Elu => x.clamp_max(0.0).exp(),
        Activation::LeakyRelu => below_zero(Activation::LEAK),
    }
}
