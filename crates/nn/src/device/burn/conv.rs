//! Convolutions as products of patches, in the CPU's layout: a row for each pixel of each image.
//!
//! Without autotuning, Burn's own convolution is a plain loop for each result, which for the gradient of
//! a weight runs over the whole batch.

use burn_tensor::{Int, Tensor, TensorData};

use super::tensors::{Gpu, array, join, layer_gradient, matrix, relu_slope, split};
use crate::conv::{Filter, Layer};
use crate::device::{Array, Convolutions, Pass};
use crate::pixels::Pixels;

/// About the most values in the patches of the images that go through together.
const PATCHES: usize = 1 << 26;
/// The most groups that a gradient is summed in.
const GROUPS: usize = 64;

struct Kept {
    /// Each layer's weight and bias.
    parameters: Vec<Tensor<2>>,
    /// For each share of the batch, every layer's input and then the output.
    shares: Vec<Vec<Tensor<2>>>,
}

pub(super) fn forward(gpu: &Gpu, conv: Convolutions, parameters: &Array, images: &[u8]) -> Pass {
    let parameters = split(conv.tensors, parameters);
    let most = conv.layers.iter().enumerate().map(|(i, layer)| room(layer, i > 0)).max();
    let at_once = (PATCHES.min(gpu.largest) / most.unwrap_or(1)).max(1);
    let pass = |images: &[u8]| {
        let mut activations = vec![widen(gpu, conv, images)];
        for (layer, [weight, bias]) in conv.layers.iter().zip(parameters.as_chunks().0) {
            let x = patches(activations[activations.len() - 1].clone(), layer.input, layer.filter);
            activations.push((x.matmul(weight.clone()) + bias.clone()).clamp_min(0.0));
        }
        activations
    };
    // A power of two leaves the usual batches in equal shares, which need the same kernels.
    let shares: Vec<_> = images.chunks(bytes(conv) << at_once.ilog2()).map(pass).collect();
    let mut outputs: Vec<_> = shares.iter().map(|share| share[share.len() - 1].clone()).collect();
    let output = if outputs.len() == 1 { outputs.remove(0) } else { Tensor::cat(outputs, 0) };
    Pass { output: array(output), tracked: None, kept: Box::new(Kept { parameters, shares }) }
}

pub(super) fn backward(conv: Convolutions, pass: &Pass, dy: &Array) -> Array {
    let Kept { parameters, shares } =
        pass.kept.downcast_ref().expect("the pass is a convolution's");
    let (layers, mut start) = (conv.layers, 0);
    let dy = matrix(dy, layers[layers.len() - 1].filter.channels);
    let each = shares.iter().map(|activations| {
        let rows = activations[layers.len()].dims()[0];
        let (mut dy, mut gradients) = (dy.clone().narrow(0, start, rows), Vec::new());
        start += rows;
        for (i, layer) in layers.iter().enumerate().rev() {
            dy = relu_slope(dy, &activations[i + 1]);
            let x = patches(activations[i].clone(), layer.input, layer.filter);
            let images = dy.dims()[0] / layer.positions();
            let groups = (1..=GROUPS).rfind(|&groups| images.is_multiple_of(groups)).unwrap_or(1);
            gradients.push(layer_gradient(x, dy.clone(), groups));
            if i > 0 {
                dy = input_gradient(layer, parameters[2 * i].clone(), dy);
            }
        }
        gradients.into_iter().rev().flatten().collect::<Vec<_>>()
    });
    let sum = each.reduce(|sum, share| sum.into_iter().zip(share).map(|(a, b)| a + b).collect());
    join(sum.into_iter().flatten())
}

/// Those of one image.
fn bytes(conv: Convolutions) -> usize {
    conv.layers[0].input.iter().product::<usize>() * conv.pixels.size()
}

/// The most values that a layer holds in one tensor for an image.
fn room(layer: &Layer, has_input_gradient: bool) -> usize {
    let (Filter { channels, kernel, stride }, [height, width, _]) = (layer.filter, layer.input);
    let cells = height.div_ceil(stride) * width.div_ceil(stride);
    let back = cells * kernel.div_ceil(stride).pow(2) * channels * usize::from(has_input_gradient);
    let forth = layer.positions() * layer.patch().max(channels);
    forth.max(back).max(layer.input.iter().product())
}

/// Uploads images, and makes the first layer's input of them.
fn widen(gpu: &Gpu, conv: Convolutions, images: &[u8]) -> Tensor<2> {
    let (Pixels { is_float, planes, clip }, count) = (conv.pixels, images.len() / bytes(conv));
    let values: Tensor<1> = if *is_float {
        let values = images.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes));
        Tensor::from_data(TensorData::new(values.collect(), [images.len() / 4]), &gpu.device)
    } else {
        // Four to a word, since WGSL has no smaller type.
        let mut words = vec![0_i32; images.len().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut words)[..images.len()].copy_from_slice(images);
        let shape = [words.len(), 1];
        let words = Tensor::<2, Int>::from_data(TensorData::new(words, shape), &gpu.device);
        let shifts = Tensor::<2, Int>::from_data([[0, 8, 16, 24]], &gpu.device);
        let bytes = words.bitwise_right_shift(shifts).bitwise_and_scalar(255);
        bytes.float().reshape([-1]).narrow(0, 0, images.len())
    };
    let [height, width, channels] = conv.layers[0].input;
    let [shift, scale] = [0, 1].map(|i| {
        let row = planes.iter().map(|plane| plane[i]).collect();
        Tensor::<2>::from_data(TensorData::new(row, [1, channels]), &gpu.device)
    });
    let planes = values.reshape([count, channels, height * width]);
    let pixels = planes.transpose().reshape([count * height * width, channels]);
    ((pixels - shift) * scale).clamp(-clip, *clip)
}

/// A row for each patch of images of this height, width and number of channels.
fn patches(x: Tensor<2>, [height, width, channels]: [usize; 3], filter: Filter) -> Tensor<2> {
    let Filter { kernel, stride, .. } = filter;
    let images = x.dims()[0] / (height * width);
    // Burn copies a view in vectors that suit its two shortest strides, whatever its others are. A line
    // that ends with its last patch is a whole number of any such vectors.
    let line = (width - (width - kernel) % stride) * channels;
    let lines = x.reshape([images * height, width * channels]).narrow(1, 0, line);
    let lines = lines.reshape([-1]).reshape([images, height, line]);
    let bands: Tensor<4> = lines.unfold(1, kernel, stride);
    let patches: Tensor<5> = bands.unfold(2, kernel * channels, stride * channels);
    patches.reshape([-1, (kernel * kernel * channels) as i64])
}

/// The input's gradient, as a convolution of the output's.
///
/// Cut the input into cells of `stride` by `stride` pixels. Pixel r of cell q was seen by output q - j
/// through the weight at `stride` j + r, for each j within `reach`. So the flipped kernel, with a cell's
/// pixels for channels, turns each patch of `dy` into one cell's gradient.
fn input_gradient(layer: &Layer, weight: Tensor<2>, dy: Tensor<2>) -> Tensor<2> {
    let Filter { channels: outputs, kernel, stride } = layer.filter;
    let ([height, width, inputs], reach) = (layer.input, kernel.div_ceil(stride));
    let (images, cells) =
        (dy.dims()[0] / layer.positions(), [height, width].map(|n| n.div_ceil(stride)));

    let weight = weight.reshape([1, kernel, kernel, inputs * outputs]);
    let weight = framed(weight, 0, [reach * stride; 2])
        .reshape([reach, stride, reach, stride, inputs, outputs]);
    let weight = weight.flip([0, 2]).permute([0, 2, 5, 1, 3, 4]);
    let weight = weight.reshape([reach * reach * outputs, stride * stride * inputs]);

    let [high, wide] = cells.map(|n| n + reach - 1);
    let dy = dy.reshape([images, layer.output[0], layer.output[1], outputs]);
    let dy = framed(dy, reach - 1, [high, wide]).reshape([images * high * wide, outputs]);
    let dy =
        patches(dy, [high, wide, outputs], Filter { kernel: reach, stride: 1, ..layer.filter });

    let dx = dy.matmul(weight).reshape([images * cells[0], cells[1], stride, stride * inputs]);
    let dx = dx.swap_dims(1, 2).reshape([images, cells[0] * stride, cells[1] * stride, inputs]);
    dx.slice([0..images, 0..height, 0..width, 0..inputs]).reshape([images * height * width, inputs])
}

/// Each image on a larger one of zeros, `margin` from its top and its left.
fn framed(images: Tensor<4>, margin: usize, [high, wide]: [usize; 2]) -> Tensor<4> {
    let [count, height, width, channels] = images.dims();
    if [height, width] == [high, wide] {
        return images;
    }
    let place = [0..count, margin..margin + height, margin..margin + width, 0..channels];
    Tensor::zeros([count, high, wide, channels], &images.device()).slice_assign(place, images)
}
