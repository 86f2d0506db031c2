//! Kestrel's side of `layers.py`. For each name on its input, it prints the seconds of a forward pass, and of
//! that with a backward pass.

use std::time::Instant;

use kestrel_nn::{
    Activation, Block, Gradients, Grid, Init, Layer, Mode, Pooling, Stack, Tape, Window,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

fn square(kernel: usize, stride: usize, padding: usize, dilation: usize) -> Window {
    Window {
        kernel: [kernel; 2],
        stride: [stride; 2],
        padding: [padding; 2],
        dilation: [dilation; 2],
    }
}

/// The batch, the input and the layers.
fn case(name: &str) -> (usize, Grid, Vec<Layer>) {
    use Layer::*;
    let (same, relu) = (square(3, 1, 1, 1), Activation(self::Activation::Relu));
    let attention = vec![Dense(192), Attention(4), Dense(64)];
    match name {
        "conv2d 16" => (64, [42, 42, 16], vec![Conv(16, same)]),
        "conv2d 32" => (64, [21, 21, 32], vec![Conv(32, same)]),
        "conv2d dilated" => (64, [42, 42, 16], vec![Conv(32, square(3, 2, 2, 2))]),
        "conv2d grid" => (256, [7, 7, 24], vec![Conv(32, square(2, 1, 0, 1))]),
        "conv1d" => {
            (256, [1, 90, 16], vec![Conv(32, Window { kernel: [1, 5], padding: [0, 2], ..same })])
        }
        "max_pool2d" => (64, [42, 42, 32], vec![Pool(Pooling::Max, square(3, 2, 1, 1))]),
        "avg_pool2d" => (64, [42, 42, 32], vec![Pool(Pooling::Mean, square(2, 2, 0, 1))]),
        "global_max_pool" => (256, [1, 16, 64], vec![GlobalPool(Pooling::Max)]),
        "global_avg_pool" => (64, [21, 21, 32], vec![GlobalPool(Pooling::Mean)]),
        "residual" => {
            (64, [21, 21, 32], vec![relu, Conv(32, same), relu, Conv(32, same), Residual(4)])
        }
        "batch_norm" => {
            (64, [21, 21, 32], vec![BatchNorm { momentum: 0.1, epsilon: Layer::EPSILON }])
        }
        "layer_norm" => (256, [1, 16, 64], vec![LayerNorm]),
        "dropout" => (256, [1, 16, 64], vec![Dropout(0.1)]),
        "embedding grid" => (256, [7, 7, 3], vec![Embedding { count: 11, size: 8 }]),
        "embedding large" => (256, [1, 1, 1], vec![Embedding { count: 10_000, size: 32 }]),
        "attention" => (256, [1, 16, 64], attention),
        "attention masked" => (256 * 8, [1, 1, 64], attention),
        other => panic!("there is no case {other}"),
    }
}

/// The best of a few rounds.
fn seconds(mut work: impl FnMut()) -> f64 {
    let round = |_| {
        let (start, mut count) = (Instant::now(), 0.0);
        while start.elapsed().as_secs_f64() < 0.03 {
            work();
            count += 1.0;
        }
        start.elapsed().as_secs_f64() / count
    };
    (0..5).map(round).fold(f64::INFINITY, f64::min)
}

fn main() {
    for name in std::io::stdin().lines().map_while(Result::ok) {
        let ((rows, grid, layers), rng) = (case(&name), &mut Rng::seed_from_u64(0));
        let stack = Stack::on(grid, &layers, Init::Uniform, rng);
        let codes = if let Layer::Embedding { count, .. } = layers[0] { Some(count) } else { None };
        let (block, tape) = (Block::filled("x", rows, stack.inputs(), 0.0), Tape::default());
        let mut draw = || {
            codes
                .map(|count| rng.random_range(0..count) as f32)
                .unwrap_or_else(|| rng.random_range(-1.0..1.0))
        };
        block.update(|_, _, values| values.fill_with(&mut draw));
        let mut gradients =
            Gradients::new([stack.block()].into_iter().chain(codes.is_none().then_some(&block)));
        let (x, counts) = (tape.parameter(&block), tape.constant(&[8.0; 256], 1));
        let mut forward = || match name.ends_with("masked") {
            true => stack.forward_sets(Mode::Training, x, counts, Some(&mut *rng)),
            false => stack.forward_in(Mode::Training, x, Some(&mut *rng)),
        };
        let alone = seconds(|| tape.scope(|| _ = forward()));
        println!("{alone} {}", seconds(|| tape.scope(|| forward().sum().backward(&mut gradients))));
    }
}
