//! Convolutions, cells and layer norm against PyTorch's, as `fixtures/layers.py` computes them.

use kestrel_nn::{Block, Cell, CellKind, Conv, Filter, Gradients, Init, Pixels, Tape, Var};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

fn wave(number: usize) -> impl Iterator<Item = f64> {
    (1_u32..).map(f64::from).map(move |step| (step * step * (0.37 + number as f64) % 97.0).sin())
}

fn fill(values: &mut [f32], number: usize, scale: f64) {
    values.iter_mut().zip(wave(number)).for_each(|(value, x)| *value = (scale * x) as f32);
}

fn waving(number: usize, rows: usize, cols: usize) -> Block {
    let block = Block::filled("x", rows, cols, 0.0);
    block.update(|_, _, values| fill(values, number, 1.0));
    block
}

/// The outputs, and then the gradient of each tensor of `blocks`.
fn results(outputs: Var, blocks: &[&Block]) -> Vec<Vec<f32>> {
    let ([rows, cols], mut gradients) = (outputs.shape(), Gradients::new(blocks.iter().copied()));
    let weights = outputs.tape().constant_with(rows, cols, |out| fill(out, 40, 1.0));
    (outputs * weights).sum().backward(&mut gradients);
    let mut all = vec![outputs.values().to_vec()];
    gradients.update(|_, _, gradient| all.push(gradient.to_vec()));
    all
}

fn assert_agrees(case: &str, ours: &[Vec<f32>]) {
    let fixture: serde_json::Value =
        serde_json::from_str(include_str!("fixtures/layers.json")).unwrap();
    let theirs: Vec<[f64; 4]> = serde_json::from_value(fixture[case].clone()).unwrap();
    assert_eq!(ours.len(), theirs.len());
    for (tensor, (ours, [norm, products @ ..])) in ours.iter().zip(theirs).enumerate() {
        for (k, theirs) in products.into_iter().enumerate() {
            let ours: f64 = ours.iter().zip(wave(50 + k)).map(|(&x, w)| f64::from(x) * w).sum();
            assert!(
                (ours - theirs).abs() < 2e-5 * norm,
                "{case} {tensor}: {ours} against {theirs}"
            );
        }
    }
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
