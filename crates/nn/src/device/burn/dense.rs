//! A stack of dense layers.

use burn_tensor::Tensor;

use super::{array, join, layer_gradient, matrix, relu_slope, split};
use crate::device::{Array, Pass, Slopes};
use crate::stack::{Activation, Stack};

/// Beyond this, tanh is 1 in `f32`, and some drivers overflow while computing it.
const SATURATED: f32 = 10.0;

struct Kept {
    activation: Activation,
    /// Each layer's input and weight.
    layers: Vec<[Tensor<2>; 2]>,
}

pub(super) fn forward(stack: &Stack, parameters: &Array, input: &Array) -> Pass {
    let (mut x, activation) = (matrix(input, stack.shape(0).0), stack.activation);
    let mut layers = Vec::new();
    for [weight, bias] in split(stack.block(), parameters).as_chunks().0 {
        x = match activation {
            _ if layers.is_empty() => x,
            Activation::Relu => x.clamp_min(0.0),
            Activation::Tanh => x.clamp(-SATURATED, SATURATED).tanh(),
        };
        layers.push([x.clone(), weight.clone()]);
        x = x.matmul(weight.clone()) + bias.clone();
    }
    Pass { output: array(x), kept: Box::new(Kept { activation, layers }) }
}

pub(super) fn backward(pass: &Pass, dy: &Array, wanted: Slopes<bool>) -> Slopes<Option<Array>> {
    let Kept { activation, layers } = pass.kept.downcast_ref().expect("the pass is a stack's");
    let mut dy = matrix(dy, layers[layers.len() - 1][1].dims()[1]);
    let mut gradients = Vec::new();
    for (layer, [x, weight]) in layers.iter().enumerate().rev() {
        if wanted.parameters {
            gradients.push(layer_gradient(x.clone(), dy.clone(), 1));
        }
        if layer > 0 || wanted.input {
            dy = dy.matmul(weight.clone().transpose());
        }
        dy = match activation {
            _ if layer == 0 => dy,
            Activation::Relu => relu_slope(dy, x),
            Activation::Tanh => dy * (1.0 - x.clone().square()),
        };
    }
    Slopes {
        input: wanted.input.then(|| array(dy)),
        parameters: wanted.parameters.then(|| join(gradients.into_iter().rev().flatten())),
    }
}
