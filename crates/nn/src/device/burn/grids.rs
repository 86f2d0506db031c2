//! The layers that take several pixels together, on matrices with a row for each pixel of each image.

use burn_tensor::activation::softmax;
use burn_tensor::{Int, Tensor, TensorData};

use super::tensors::layer_gradient;
use crate::layer::Pooling;
use crate::stack::plan::Stage;
use crate::window::Window;

type Matrix = Tensor<2>;

/// About the most values in the patches of the images that go through together. Every adapter holds as many.
const PATCHES: usize = 1 << 25;

/// What lies under a window at each of its places.
pub(super) struct Patches {
    taps: usize,
    channels: usize,
    /// The pixels of an input and of an output.
    pixels: [usize; 2],
    /// For each place and tap its pixel, or the one after the last for padding.
    forth: Vec<i32>,
    /// For each pixel and tap, the entry of `forth` that names it, or the one after the last.
    back: Vec<i32>,
}

impl Patches {
    pub(super) fn new(&Stage { grids: [input, output], .. }: &Stage, window: Window) -> Self {
        let (taps, pixels) = (window.taps(), [input, output].map(|grid| grid[0] * grid[1]));
        let mut forth = vec![pixels[0] as i32; pixels[1] * taps];
        let mut back = vec![forth.len() as i32; pixels[0] * taps];
        for (entry, out) in forth.iter_mut().enumerate() {
            let (place, tap) = (entry / taps, entry % taps);
            let along = |axis: usize, place: usize, tap: usize| {
                let padded = place * window.stride[axis] + tap * window.dilation[axis];
                padded.checked_sub(window.padding[axis]).filter(|&at| at < input[axis])
            };
            let y = along(0, place / output[1], tap / window.kernel[1]);
            if let Some((y, x)) = y.zip(along(1, place % output[1], tap % window.kernel[1])) {
                *out = (y * input[1] + x) as i32;
                back[*out as usize * taps + tap] = entry as i32;
            }
        }
        Self { taps, channels: input[2], pixels, forth, back }
    }

    /// The rows of an input or an output, by its `side`, in shares whose patches fit in a tensor.
    fn shares(&self, all: Matrix, side: usize) -> Vec<Matrix> {
        let each = self.forth.len().max(self.back.len()) * self.channels;
        all.split(self.pixels[side] << (PATCHES / each).max(1).ilog2(), 0)
    }

    /// `[places, taps, channels]`, with `padding` beyond the edges.
    fn of(&self, x: Matrix, padding: f32) -> Tensor<3> {
        self.picked(
            x.reshape([-1, self.pixels[0] as i64, self.channels as i64]),
            &self.forth,
            padding,
        )
    }

    /// The gradient of the input, from that of its patches.
    fn summed(&self, patches: Tensor<3>) -> Matrix {
        let entries = patches.reshape([-1, self.forth.len() as i64, self.channels as i64]);
        self.picked(entries, &self.back, 0.0).sum_dim(1).squeeze_dim(1)
    }

    fn picked(&self, images: Tensor<3>, index: &[i32], other: f32) -> Tensor<3> {
        let (device, [count, _, channels]) = (images.device(), images.dims());
        let index =
            Tensor::<1, Int>::from_data(TensorData::new(index.to_vec(), [index.len()]), &device);
        let longer =
            Tensor::cat(vec![images, Tensor::full([count, 1, channels], other, &device)], 1);
        longer.select(1, index).reshape([-1, self.taps as i64, channels as i64])
    }

    pub(super) fn convolve(&self, x: Matrix, weight: &Matrix) -> Matrix {
        let each = self
            .shares(x, 0)
            .into_iter()
            .map(|x| self.of(x, 0.0).flatten::<2>(1, 2).matmul(weight.clone()));
        Tensor::cat(each.collect(), 0)
    }

    /// The gradients of the weight and the bias.
    pub(super) fn gradients(&self, x: Matrix, dy: Matrix) -> [Matrix; 2] {
        let each = self.shares(x, 0).into_iter().zip(self.shares(dy, 1)).map(|(x, dy)| {
            let images = x.dims()[0] / self.pixels[0];
            layer_gradient(self.of(x, 0.0).flatten::<2>(1, 2), dy, images)
        });
        each.reduce(|[weight, bias], [dw, db]| [weight + dw, bias + db]).expect("there is an image")
    }

    pub(super) fn input_gradient(&self, dy: Matrix, weight: &Matrix) -> Matrix {
        let of_share =
            |dy: Matrix| self.summed(dy.matmul(weight.clone().transpose()).unsqueeze_dim(1));
        Tensor::cat(self.shares(dy, 1).into_iter().map(of_share).collect(), 0)
    }

    pub(super) fn pool(&self, pooling: Pooling, x: Matrix) -> Matrix {
        let each =
            self.shares(x, 0).into_iter().map(|x| pool(pooling, self.of(x, padding(pooling))));
        Tensor::cat(each.collect(), 0)
    }

    pub(super) fn pool_backward(&self, pooling: Pooling, x: Matrix, dy: Matrix) -> Matrix {
        let each = self.shares(x, 0).into_iter().zip(self.shares(dy, 1));
        let each = each
            .map(|(x, dy)| self.summed(pool_backward(pooling, self.of(x, padding(pooling)), dy)));
        Tensor::cat(each.collect(), 0)
    }
}

fn padding(pooling: Pooling) -> f32 {
    if pooling == Pooling::Max { -1e38 } else { 0.0 }
}

/// `[images, pixels, channels]`
pub(super) fn by_image(x: Matrix, pixels: usize) -> Tensor<3> {
    let [rows, channels] = x.dims();
    x.reshape([rows / pixels, pixels, channels])
}

/// Over the middle axis.
pub(super) fn pool(pooling: Pooling, x: Tensor<3>) -> Matrix {
    let pooled = match pooling {
        Pooling::Max => x.max_dim(1),
        Pooling::Mean => x.mean_dim(1),
        Pooling::Sum => x.sum_dim(1),
    };
    pooled.squeeze_dim(1)
}

pub(super) fn pool_backward(pooling: Pooling, x: Tensor<3>, dy: Matrix) -> Tensor<3> {
    let (shape @ [_, count, _], dy) = (x.dims(), dy.unsqueeze_dim::<3>(1));
    match pooling {
        Pooling::Max => {
            // Of equal maxima, the first gets the gradient.
            let places = Tensor::<1, Int>::arange(0..count as i64, &x.device()).float();
            let places = places.reshape([1, count, 1]).expand(shape);
            let is_less = (x.clone() - x.max_dim(1)).lower_elem(0.0);
            let first = places.clone().mask_fill(is_less, count as f32).min_dim(1);
            (places - first).equal_elem(0.0).float() * dy
        }
        Pooling::Mean => dy.expand(shape) / count as f32,
        Pooling::Sum => dy.expand(shape),
    }
}

/// Q / sqrt(d), K and V as `[images, heads, pixels, d]`, and P.
fn attended(x: Matrix, pixels: usize, heads: usize) -> [Tensor<4>; 4] {
    let width = x.dims()[1] / 3;
    let [q, k, v] =
        [0, 1, 2].map(|part| by_head(x.clone().narrow(1, part * width, width), pixels, heads));
    let q = q / ((width / heads) as f32).sqrt();
    let probs = softmax(q.clone().matmul(k.clone().transpose()), 3);
    [q, k, v, probs]
}

fn by_head(x: Matrix, pixels: usize, heads: usize) -> Tensor<4> {
    let [rows, width] = x.dims();
    x.reshape([rows / pixels, pixels, heads, width / heads]).swap_dims(1, 2)
}

fn by_pixel(x: Tensor<4>) -> Matrix {
    let [images, heads, pixels, depth] = x.dims();
    x.swap_dims(1, 2).reshape([images * pixels, heads * depth])
}

pub(super) fn attend(x: Matrix, pixels: usize, heads: usize) -> Matrix {
    let [_, _, v, probs] = attended(x, pixels, heads);
    by_pixel(probs.matmul(v))
}

pub(super) fn attend_backward(x: Matrix, dy: Matrix, pixels: usize, heads: usize) -> Matrix {
    let ([q, k, v, probs], dy) = (attended(x, pixels, heads), by_head(dy, pixels, heads));
    let weighted = dy.clone().matmul(v.transpose()) * probs.clone();
    let slopes = weighted.clone() - probs.clone() * weighted.sum_dim(3);
    let dq = slopes.clone().matmul(k) / (q.dims()[3] as f32).sqrt();
    Tensor::cat(
        [dq, slopes.transpose().matmul(q), probs.transpose().matmul(dy)].map(by_pixel).into(),
        1,
    )
}
