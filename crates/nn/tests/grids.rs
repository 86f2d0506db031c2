//! Layers on images, sequences and sets of random shapes, against PyTorch's, as `fixtures/grids.py` computes them.

mod common;
mod drawn;

use common::{assert_matches, fill, results, waving};
use drawn::Case;
use kestrel_nn::{Init, Layer, Mode, Size, Stack, Tape};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

fn computed(case: &Case, tape: &Tape) -> Vec<Vec<f32>> {
    let (stack, mut numbers) =
        (Stack::on(case.grid, &case.layers, Init::Uniform, &mut Rng::seed_from_u64(0)), 0..);
    let mut weights = 0;
    stack.block().update(|_, shape, values| {
        weights += values.len();
        let fan_in = values.len() / shape[shape.len() - 1];
        fill(values, numbers.next().unwrap(), (fan_in as f64).sqrt().recip());
    });
    assert_eq!(Size::on(case.grid, &case.layers).unwrap().weights, weights as f64);
    let x = waving(30, case.rows, stack.inputs());
    if matches!(case.layers[0], Layer::Embedding { .. }) {
        x.update(|_, _, values| values.iter_mut().for_each(|x| *x = (5.0 * *x + 5.5).floor()));
    }
    let (input, rng) = (tape.parameter(&x), None::<&mut Rng>);
    let outputs = match &case.counts {
        Some(counts) => stack.forward_sets(Mode::Training, input, tape.constant(counts, 1), rng),
        None => stack.forward_in(Mode::Training, input, rng),
    };
    results(outputs, &[stack.block(), &x])
}

#[test]
fn each_agrees_forward_and_backward_whatever_an_earlier_pass_has_left_behind() {
    let tape = &mut Tape::default();
    for case in Case::all() {
        assert_matches(
            1.0,
            &format!("{:?} on {:?}", case.layers, case.grid),
            &computed(&case, tape.cleared()),
            &case.digests,
        );
    }
}

#[test]
fn threads_change_no_bit() {
    for case in Case::all().iter().rev().take(3) {
        let [one, two, five] =
            [1, 2, 5].map(|threads| computed(case, &Tape::with_threads(threads)));
        assert!(one == two && one == five);
    }
}

#[test]
fn a_code_without_a_row_gives_zeros_and_gets_no_gradient() {
    let (tape, layers) = (Tape::default(), [Layer::Embedding { count: 2, size: 3 }]);
    let stack = Stack::of(4, &layers, Init::Uniform, &mut Rng::seed_from_u64(0));
    let [outputs, gradient] =
        &results(stack.forward(tape.constant(&[-1.0, 2.0, 1e30, 1.0], 4)), &[stack.block()])[..]
    else {
        panic!()
    };
    assert!(outputs[..9] == [0.0; 9] && !outputs[9..].contains(&0.0));
    assert!(gradient[..3] == [0.0; 3] && !gradient[3..].contains(&0.0));
}
