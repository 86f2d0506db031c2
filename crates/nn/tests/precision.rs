//! Passes in bf16, against the same in f32.

use kestrel_nn::{
    Activation, Block, Conv, Filter, Gradients, Init, Layer, Mode, Precision, Stack, Tape, Var,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

/// The outputs, and the gradient of each tensor.
fn results(output: Var, blocks: &[&Block]) -> Vec<Vec<f32>> {
    let mut all = vec![output.values().to_vec()];
    let mut gradients = Gradients::new(blocks.iter().copied());
    output.square().mean().backward(&mut gradients);
    gradients.update(|_, _, values| all.push(values.to_vec()));
    all
}

/// Checks that bf16 changes each result by less than `tolerance` of its norm, and that threads change no bit.
/// Returns whether the outputs were rounded.
fn compare(bf16: Precision, tolerance: f32, pass: impl Fn(&Tape) -> Vec<Vec<f32>>) -> bool {
    let [exact, rounded, on_two, on_five] = [(Precision::F32, 1), (bf16, 1), (bf16, 2), (bf16, 5)]
        .map(|(precision, threads)| {
            let mut tape = Tape::with_threads(threads);
            tape.set_precision(precision);
            let first = pass(&tape);
            assert!(pass(tape.cleared()) == first, "a pass leaves something behind");
            first
        });
    assert!(rounded == on_two && rounded == on_five);
    for (index, (exact, rounded)) in exact.iter().zip(&rounded).enumerate() {
        let error: f32 = exact.iter().zip(rounded).map(|(a, b)| (a - b).powi(2)).sum();
        let norm: f32 = exact.iter().map(|a| a * a).sum();
        assert!(error <= tolerance.powi(2) * norm, "{index}: {}", (error / norm).sqrt());
    }
    exact[0] != rounded[0]
}

fn bf16() -> Option<Precision> {
    Precision::bf16().or_else(|| {
        eprintln!("skipped: this processor has no AVX-512 BF16");
        None
    })
}

fn random_block(rows: usize, cols: usize, rng: &mut Rng) -> Block {
    let block = Block::filled("x", rows, cols, 0.0);
    block.update(|_, _, values| values.fill_with(|| rng.random_range(-1.0..1.0)));
    block
}

#[test]
fn large_dense_layers_are_rounded_and_small_ones_are_not() {
    let Some(bf16) = bf16() else { return };
    let rng = &mut Rng::seed_from_u64(0);
    for (widths, rows, is_large) in [
        (&[23, 256, 256, 6][..], 256, true),
        (&[348, 129, 77], 131, true),
        (&[1100, 300], 33, true),
        (&[23, 256, 256, 6], 31, false),
        (&[4, 64, 64, 2], 256, false),
    ] {
        // Rounding takes a few ReLU units across zero, which changes their whole gradient.
        for (activation, tolerance) in
            [(Activation::Tanh, 0.01), (Activation::Silu, 0.01), (Activation::Relu, 0.08)]
        {
            let stack = Stack::new(widths, activation, Init::Uniform, rng);
            let input = random_block(rows, widths[0], rng);
            let pass = |tape: &Tape| {
                results(stack.forward(tape.parameter(&input)), &[stack.block(), &input])
            };
            assert_eq!(compare(bf16, tolerance, pass), is_large, "{widths:?} at {rows}");
        }
    }
}

#[test]
fn twins_with_norms_and_residual_blocks() {
    let Some(bf16) = bf16() else { return };
    let rng = &mut Rng::seed_from_u64(1);
    let (dense, tanh) = (Layer::Dense(128), Layer::Activation(Activation::Tanh));
    let layers = [dense, tanh, dense, Layer::LayerNorm, tanh, Layer::Residual(3), Layer::Dense(64)];
    let twins = [(); 2].map(|()| Stack::of(70, &layers, Init::Uniform, rng));
    let input = random_block(80, 70, rng);
    assert!(compare(bf16, 0.01, |tape| {
        let (x, rng) = (tape.parameter(&input), &mut Rng::seed_from_u64(0));
        let [first, second] = Stack::forward_each_in(Mode::Training, &twins, x, rng);
        results(first - second, &[twins[0].block(), twins[1].block(), &input])
    }));
}

#[test]
fn a_stack_that_is_begun_once_and_completed_often() {
    let Some(bf16) = bf16() else { return };
    let rng = &mut Rng::seed_from_u64(2);
    let stack = Stack::new(&[7, 200, 200, 3], Activation::Relu, Init::Uniform, rng);
    let [start, rest] = [(41, 5), (41 * 25, 2)].map(|(rows, cols)| random_block(rows, cols, rng));
    assert!(compare(bf16, 0.01, |tape| {
        let output = stack.complete(stack.begin(tape.parameter(&start)), tape.parameter(&rest));
        vec![output.values().to_vec()]
    }));
}

#[test]
fn convolutions_with_large_and_small_layers() {
    let Some(bf16) = bf16() else { return };
    for (rows, image, filters) in [
        (9, [84, 84, 4], &[[32, 8, 4], [64, 4, 2], [64, 3, 1]][..]),
        (3, [31, 26, 3], &[[21, 3, 1], [50, 3, 2], [5, 2, 1], [7, 2, 1]]),
        (1, [20, 23, 9], &[[37, 5, 1], [9, 2, 1], [110, 3, 2]]),
    ] {
        let filter = |&[channels, kernel, stride]: &[usize; 3]| Filter { channels, kernel, stride };
        let filters: Vec<_> = filters.iter().map(filter).collect();
        let conv = Conv::new(image, &filters, Init::Uniform, &mut Rng::seed_from_u64(3));
        let paint = |bytes: &mut [u8]| Rng::seed_from_u64(4).fill(bytes);
        let pass = |tape: &Tape| results(conv.forward(tape, rows, paint), &[conv.block()]);
        assert!(compare(bf16, 0.05, pass), "{image:?}");
    }
}
