//! The inputs and the digests that the scripts in `fixtures` use too.

use kestrel_nn::{Block, Gradients, Var};

pub fn wave(number: usize) -> impl Iterator<Item = f64> {
    (1_u32..).map(f64::from).map(move |step| (step * step * (0.37 + number as f64) % 97.0).sin())
}

pub fn fill(values: &mut [f32], number: usize, scale: f64) {
    values.iter_mut().zip(wave(number)).for_each(|(value, x)| *value = (scale * x) as f32);
}

pub fn waving(number: usize, rows: usize, cols: usize) -> Block {
    let block = Block::filled("x", rows, cols, 0.0);
    block.update(|_, _, values| fill(values, number, 1.0));
    block
}

/// The outputs, and then the gradient of each tensor of `blocks`.
pub fn results(outputs: Var, blocks: &[&Block]) -> Vec<Vec<f32>> {
    let ([rows, cols], mut gradients) = (outputs.shape(), Gradients::new(blocks.iter().copied()));
    let weights = outputs.tape().constant_with(rows, cols, |out| fill(out, 40, 1.0));
    (outputs * weights).sum().backward(&mut gradients);
    let mut all = vec![outputs.values().to_vec()];
    gradients.update(|_, _, gradient| all.push(gradient.to_vec()));
    all
}

/// A tensor whose norm is under `floor` is held to the tolerance of one that has that norm.
pub fn assert_matches(floor: f64, case: &str, ours: &[Vec<f32>], digests: &serde_json::Value) {
    let theirs: Vec<[f64; 4]> = serde_json::from_value(digests.clone()).unwrap();
    assert_eq!(ours.len(), theirs.len());
    for (tensor, (ours, [norm, products @ ..])) in ours.iter().zip(theirs).enumerate() {
        for (k, theirs) in products.into_iter().enumerate() {
            let ours: f64 = ours.iter().zip(wave(50 + k)).map(|(&x, w)| f64::from(x) * w).sum();
            assert!(
                (ours - theirs).abs() < 2e-5 * norm.max(floor),
                "{case} {tensor}: {ours} against {theirs}"
            );
        }
    }
}
