//! Every kind of layer, and AdamW, against PyTorch's, as `fixtures/layers.py` computes them.

mod common;

use common::{assert_matches, fill, results, wave, waving};
use kestrel_nn::{
    Activation, Cell, CellKind, Conv, Filter, Init, Layer, Mode, Optimizer, Pixels, Rule, Size,
    Stack, Tape,
};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

fn assert_agrees(case: &str, ours: &[Vec<f32>]) {
    assert_agrees_above(0.0, case, ours);
}

fn assert_agrees_above(floor: f64, case: &str, ours: &[Vec<f32>]) {
    let fixture: serde_json::Value =
        serde_json::from_str(include_str!("fixtures/layers.json")).unwrap();
    assert_matches(floor, case, ours, &fixture[case]);
}

fn convolved(
    rows: usize,
    image: [usize; 3],
    filters: &[[usize; 3]],
    threads: usize,
    is_float: bool,
) -> Vec<Vec<f32>> {
    let filters: Vec<_> = filters
        .iter()
        .map(|&[channels, kernel, stride]| Filter { channels, kernel, stride })
        .collect();
    let conv = Conv::new(image, &filters, Init::Uniform, &mut Rng::seed_from_u64(0))
        .reading(&Pixels::between([0.0, 255.0], image[2], is_float).into());
    let mut numbers = 0..;
    conv.block().update(|_, shape, values| {
        let scale = if let [_, _, _, outputs] = shape {
            2.0 / ((values.len() / outputs) as f64).sqrt()
        } else {
            0.1
        };
        fill(values, numbers.next().unwrap(), scale);
    });
    let tape = Tape::with_threads(threads);
    let paint = |bytes: &mut [u8]| {
        let pixels = wave(30).map(|x| (127.0 * (x + 1.0)) as u8);
        match is_float {
            true => (bytes.as_chunks_mut().0.iter_mut().zip(pixels))
                .for_each(|(out, x)| *out = f32::from(x).to_ne_bytes()),
            false => bytes.iter_mut().zip(pixels).for_each(|(out, x)| *out = x),
        }
    };
    results(conv.forward(&tape, rows, paint), &[conv.block()])
}

const NATURE: [[usize; 3]; 3] = [[32, 8, 4], [64, 4, 2], [64, 3, 1]];

#[test]
fn convolutions() {
    for is_float in [false, true] {
        assert_agrees("nature", &convolved(5, [84, 84, 4], &NATURE, 1, is_float));
        assert_agrees("odd", &convolved(9, [13, 10, 5], &[[7, 3, 2], [3, 2, 1]], 1, is_float));
        assert_agrees("single", &convolved(1, [3, 4, 1], &[[16, 3, 1]], 1, is_float));
    }
}

#[test]
fn threads_change_no_bit_of_a_convolution() {
    let [one, two, five] =
        [1, 2, 5].map(|threads| convolved(70, [40, 44, 3], &NATURE, threads, false));
    assert!(one == two && one == five);
}

#[test]
fn cells_over_sequences_of_unequal_lengths() {
    for (case, kind) in [("gru", CellKind::Gru), ("lstm", CellKind::Lstm)] {
        let (cell, mut numbers) =
            (Cell::new(kind, 5, 19, Init::Uniform, &mut Rng::seed_from_u64(0)), 0..);
        for block in cell.blocks() {
            block.update(|_, _, values| fill(values, numbers.next().unwrap(), 0.4));
        }
        let (tape, x, initial) =
            (Tape::default(), waving(30, 17, 5), waving(31, 4, cell.state_size()));
        let states = cell.unroll(tape.parameter(&x), tape.parameter(&initial), &[4, 3, 3, 3, 2, 2]);
        assert_agrees(case, &results(states, &[cell.blocks()[0], cell.blocks()[1], &x]));
    }
}

#[test]
fn layer_norm() {
    let (tape, x, gain, bias) =
        (Tape::default(), waving(0, 7, 21), waving(1, 1, 21), waving(2, 1, 21));
    assert_agrees(
        "layer_norm",
        &results(tape.parameter(&x).layer_norm(&gain, &bias), &[&x, &gain, &bias]),
    );
}

fn waving_stack(inputs: usize, layers: &[Layer]) -> Stack {
    let (stack, mut numbers) =
        (Stack::of(inputs, layers, Init::Uniform, &mut Rng::seed_from_u64(0)), 0..);
    stack.block().update(|name, _, values| {
        fill(values, numbers.next().unwrap(), 0.4);
        values.iter_mut().for_each(|x| *x += f32::from(name.ends_with("running_variance")));
    });
    stack
}

/// The outputs, the gradients of the parameters and of the input, and the running statistics.
fn stacked(mode: Mode, rows: usize, inputs: usize, layers: &[Layer]) -> Vec<Vec<f32>> {
    let (stack, tape, x) =
        (waving_stack(inputs, layers), Tape::default(), waving(30, rows, inputs));
    x.update(|_, _, values| values.iter_mut().for_each(|x| *x = 3.0 * *x + 1.0));
    let outputs = stack.forward_in(mode, tape.parameter(&x), None::<&mut Rng>);
    let (mut all, mut place, mut count) = (results(outputs, &[stack.block(), &x]), 1, 0);
    stack.block().update(|name, _, values| {
        count += values.len();
        if name.contains("running") {
            assert!(all.remove(place).iter().all(|&gradient| gradient == 0.0));
            all.push(values.to_vec());
        } else {
            place += 1;
        }
    });
    assert_eq!(Size::of(inputs, layers).unwrap().weights, count as f64);
    all
}

#[test]
fn activations_after_a_dense_layer_after_a_norm_and_at_the_end() {
    use Activation::*;
    for function in [Relu, Tanh, Silu, Gelu, Elu, LeakyRelu] {
        let (then, dense) = (Layer::Activation(function), Layer::Dense);
        let layers = [dense(19), then, dense(35), Layer::LayerNorm, then, dense(21), then];
        let case = format!("{function:?}").to_lowercase();
        assert_agrees(&case, &stacked(Mode::Inference, 7, 5, &layers));
    }
}

#[test]
fn batch_norm_in_each_mode() {
    let (norm, relu) = (
        |momentum| Layer::BatchNorm { momentum, epsilon: Layer::EPSILON },
        Layer::Activation(Activation::Relu),
    );
    let layers = [norm(0.1), Layer::Dense(35), norm(0.3), relu, Layer::Dense(3), norm(0.1)];
    assert_agrees("batch_norm false", &stacked(Mode::Inference, 9, 5, &layers));
    // A bias before a norm of the batch has no gradient, apart from rounding.
    assert_agrees_above(1.0, "batch_norm true", &stacked(Mode::Training, 9, 5, &layers));
}

#[test]
fn batch_renormalization_within_its_bounds_and_at_them() {
    use Layer::Dense;
    let [relu, tanh] = [Activation::Relu, Activation::Tanh].map(Layer::Activation);
    let norm = Layer::BatchNorm { momentum: 0.3, epsilon: 1e-3 };
    let layers = [Dense(199), relu, Dense(35), norm, tanh, Dense(3), norm];
    assert_agrees_above(1.0, "renorm", &stacked(Mode::Renormalizing, 9, 5, &layers));
}

#[test]
fn a_running_statistic_that_would_overflow_stays_as_it_was() {
    let layers = [Layer::BatchNorm { momentum: 0.5, epsilon: Layer::EPSILON }];
    let (tape, rng) = (Tape::default(), &mut Rng::seed_from_u64(0));
    let stack = Stack::of(1, &layers, Init::Uniform, rng);
    stack.forward_in(Mode::Training, tape.constant(&[-1e30, 1e30], 1), Some(rng));
    assert!((stack.forward(tape.constant(&[2.0], 1)).item() - 2.0).abs() < 1e-4);
}

#[test]
fn the_mean_and_the_cross_entropy_of_a_softmax() {
    let (tape, x, atoms, targets) =
        (Tape::default(), waving(0, 7, 37), waving(1, 1, 37), waving(2, 7, 37));
    let (logits, targets) = (30.0 * tape.parameter(&x), (3.0 * tape.parameter(&targets)).probs());
    let mean = logits.softmax_mean(tape.parameter(&atoms));
    assert_agrees(
        "categorical",
        &results(mean.concat(0.01 * logits.cross_entropy(targets)), &[&x]),
    );
}

#[test]
fn residual_blocks_at_the_input_within_each_other_and_at_the_end() {
    use Layer::{Dense, LayerNorm, Residual};
    let [relu, tanh] = [Activation::Relu, Activation::Tanh].map(Layer::Activation);
    let layers = [
        &[Dense(6), relu, Residual(2), Dense(18), relu][..],
        &[Dense(40), tanh, Dense(18), Residual(3), LayerNorm, Residual(5)],
        &[Dense(18), tanh, Dense(18), Residual(2)],
    ];
    assert_agrees("residual", &stacked(Mode::Inference, 11, 6, &layers.concat()));
}

#[test]
fn adam_with_other_betas_and_weight_decay() {
    let relu = Layer::Activation(Activation::Relu);
    let stack = waving_stack(5, &[Layer::Dense(19), Layer::LayerNorm, relu, Layer::Dense(2)]);
    let rule = Rule::Adam { betas: [0.5, 0.8], epsilon: 1e-3 };
    let mut optimizer = Optimizer::new(rule, [stack.block()]).with_weight_decay(0.7);
    let (tape, x, mut all) = (&mut Tape::default(), waving(30, 7, 5), Vec::new());
    for _ in 0..5 {
        let loss = stack.forward(tape.cleared().parameter(&x)).square().mean();
        optimizer.minimize(loss, 0.05, None).unwrap();
    }
    stack.block().update(|_, _, values| all.push(values.to_vec()));
    assert_agrees("adamw", &all);
}

#[test]
fn dropout_keeps_the_mean_with_independent_masks_and_only_in_training() {
    let (rng, tape) = (&mut Rng::seed_from_u64(0), Tape::default());
    let ones = tape.constant(&[1.0; 200], 200).repeat_rows(200);
    let once = Stack::of(200, &[Layer::Dropout(0.25)], Init::Uniform, rng);
    assert!(once.forward(ones).values().iter().all(|&y| y == 1.0));

    let [first, second] = [(); 2].map(|()| once.forward_in(Mode::Training, ones, Some(rng)));
    assert!(first.values().iter().all(|&y| y == 0.0 || y == 1.0 / 0.75));
    // The mean of a product of masks is 1 only if they are independent.
    let twice = Stack::of(200, &[Layer::Dropout(0.25); 2], Init::Uniform, rng);
    for product in [
        first,
        first * second,
        first.cols(0..199) * first.cols(1..200),
        first.pick_rows(0..199) * first.pick_rows(1..200),
        twice.forward_in(Mode::Training, ones, Some(rng)),
    ] {
        assert!((product.mean().item() - 1.0).abs() < 0.02);
    }
}

#[test]
fn a_target_takes_the_batchs_statistics_but_drops_nothing_and_moves_nothing() {
    let layers = [Layer::BatchNorm { momentum: 0.5, epsilon: Layer::EPSILON }, Layer::Dropout(0.5)];
    let (tape, rng) = (Tape::default(), &mut Rng::seed_from_u64(0));
    let (stack, x) = (Stack::of(1, &layers, Init::Uniform, rng), tape.constant(&[2.0, 6.0], 1));
    for (mode, expected) in [(Mode::Target, [-1.0, 1.0]), (Mode::Inference, [2.0, 6.0])] {
        let y = stack.forward_in(mode, x, Some(rng));
        assert!(y.values().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{mode:?}");
    }
}

#[test]
fn no_gradient_passes_a_batch_norm_whose_rows_are_all_the_same() {
    let norm = Layer::BatchNorm { momentum: 0.1, epsilon: 1e-3 };
    let (stack, tape, x) =
        (waving_stack(5, &[Layer::Dense(35), norm]), Tape::default(), waving(30, 1, 5));
    let rows = tape.parameter(&x).repeat_rows(100);
    let all = results(stack.forward_in(Mode::Training, rows, None::<&mut Rng>), &[&x]);
    assert_eq!(all[1], [0.0; 5]);
}
