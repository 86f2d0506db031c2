//! Every operation's value against its definition, and its gradient against finite differences.

use kestrel_nn::{
    Activation, Block, Gradients, Init, Layer, Mode, Optimizer, Rule, Stack, Tape, Var,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

fn random_block(rows: usize, cols: usize, rng: &mut Rng) -> Block {
    let block = Block::filled("x", rows, cols, 0.0);
    block.update(|_, _, values| values.fill_with(|| rng.random_range(-2.0..2.0)));
    block
}

fn flat(block: &Block) -> Vec<f32> {
    let mut all = Vec::new();
    block.update(|_, _, values| all.extend_from_slice(values));
    all
}

fn set(block: &Block, all: &[f32]) {
    let mut all = all.iter();
    block.update(|_, _, values| values.fill_with(|| *all.next().unwrap()));
}

/// Checks some entries of the gradient of a randomly weighted sum of the outputs of `f`.
fn check(name: &str, blocks: &[&Block], rng: &mut Rng, f: impl Fn(&Tape) -> Var) {
    const H: f32 = 4e-3;
    let tape = Tape::default();
    let output = f(&tape);
    let [rows, cols] = output.shape();
    let weights: Vec<f32> = (0..rows * cols).map(|_| rng.random_range(-1.0..1.0)).collect();
    let loss = (output * tape.constant(&weights, cols)).sum();
    let gradients = blocks.iter().map(|&block| {
        let (mut gradients, mut all) = (Gradients::new([block]), Vec::new());
        loss.backward(&mut gradients);
        gradients.update(|_, _, values| all.extend_from_slice(values));
        all
    });
    let gradients: Vec<_> = gradients.collect();

    for (block, gradient) in blocks.iter().zip(gradients) {
        let values = flat(block);
        let mut compared = 0;
        for _ in 0..24 {
            let i = rng.random_range(0..values.len());
            let [below, here, above] = [-H, 0.0, H].map(|nudge| {
                let mut nudged = values.clone();
                nudged[i] += nudge;
                set(block, &nudged);
                let tape = Tape::default();
                let output = f(&tape).values();
                output.iter().zip(&weights).map(|(&y, &w)| f64::from(y) * f64::from(w)).sum::<f64>()
            });
            set(block, &values);
            let (left, right) = ((here - below) / f64::from(H), (above - here) / f64::from(H));
            let (got, want) = (f64::from(gradient[i]), (left + right) / 2.0);
            let tolerance = 5e-3 * (1.0 + want.abs());
            // Across a kink the two sides differ, and neither is the derivative.
            if (left - right).abs() < 2.0 * tolerance {
                compared += 1;
                assert!(
                    (got - want).abs() < 2.0 * tolerance,
                    "{name} {rows}x{cols}: {got}, {want}"
                );
            }
        }
        assert!(compared >= 12, "{name} {rows}x{cols}: only {compared} entries were smooth");
    }
}

type Formula = for<'t> fn(Var<'t>, Var<'t>) -> Var<'t>;
type Definition = fn(f64, f64) -> f64;

const ELEMENTWISE: &[(&str, Formula, Definition)] = &[
    ("add", |a, b| a + b, |a, b| a + b),
    ("sub", |a, b| a - b, |a, b| a - b),
    ("mul", |a, b| a * b, |a, b| a * b),
    ("div", |a, b| a / (b + 4.0), |a, b| a / (b + 4.0)),
    ("min", |a, b| a.min(b), f64::min),
    ("max", |a, b| a.max(b), f64::max),
    ("numbers", |a, _| 2.0 * (-a / 4.0 - 1.0) * 3.0, |a, _| 6.0 * (-a / 4.0 - 1.0)),
    ("reused", |a, b| a * a + a * b, |a, b| a * a + a * b),
    ("square", |a, _| a.square(), |a, _| a * a),
    ("abs", |a, _| a.abs(), |a, _| a.abs()),
    ("exp", |a, _| a.exp(), |a, _| a.exp()),
    ("ln", |a, _| (a + 3.0).ln(), |a, _| (a + 3.0).ln()),
    ("relu", |a, _| a.relu(), |a, _| a.max(0.0)),
    ("tanh", |a, _| a.tanh(), |a, _| a.tanh()),
    ("sigmoid", |a, _| a.sigmoid(), |a, _| 1.0 / (1.0 + (-a).exp())),
    ("softplus", |a, _| a.softplus(), |a, _| a.exp().ln_1p()),
    ("clamp", |a, _| a.clamp(-0.5, 1.0), |a, _| a.clamp(-0.5, 1.0)),
    (
        "huber",
        |a, _| a.huber(0.5),
        |a, _| if a.abs() < 0.5 { a * a / 2.0 } else { a.abs() / 2.0 - 0.125 },
    ),
];

const SHAPED: &[(&str, Formula)] = &[
    ("sum", |a, _| (a * 0.1).sum()),
    ("mean", |a, _| a.mean() * 5.0),
    ("sum_cols", |a, _| a.sum_cols()),
    ("log_softmax", |a, _| a.log_softmax()),
    ("avg_l1_norm", |a, _| a.avg_l1_norm()),
    ("max_cols", |a, _| a.max_cols()),
    ("pick", |a, b| a.pick(b.argmax().detach()) + b.sum_cols()),
    ("reshape", |a, b| a.reshape(1) * b.reshape(1)),
    ("tile", |a, _| a.tile(3)),
    ("repeat_each", |a, _| a.repeat_each(2)),
    ("mean_of_groups", |a, b| a.concat(b.square()).mean_of_groups(2)),
    ("pick_group", |a, b| {
        a.concat(b).pick_group(a.tape().constant_with(a.shape()[0], 1, alternate), a.shape()[1])
    }),
    ("quantile_huber", |a, b| {
        let [rows, cols] = a.shape();
        let targets = |y: &mut [f32]| (0_u8..).zip(y).for_each(|(i, y)| *y = f32::from(i).sin());
        let fractions = a.tape().constant_with(rows, cols, |tau| tau.fill(0.3));
        (a + b).quantile_huber(fractions, a.tape().constant_with(rows, 5, targets), 0.7)
    }),
    ("concat", |a, b| a.concat(b.cols(0..1)).concat(b)),
    ("cols", |a, _| a.cols(a.shape()[1] / 2..a.shape()[1])),
];

fn alternate(values: &mut [f32]) {
    values.iter_mut().enumerate().for_each(|(i, x)| *x = (i % 2) as f32);
}

fn shapes(rng: &mut Rng) -> Vec<(usize, usize)> {
    let mut shapes = vec![(3, 1), (5, 2), (17, 3), (2, 4), (4, 16), (1, 67)];
    shapes.extend((0..4).map(|_| (rng.random_range(1..20), rng.random_range(2..40))));
    shapes
}

#[test]
fn elementwise_operations() {
    let rng = &mut Rng::seed_from_u64(1);
    for &(name, formula, definition) in ELEMENTWISE {
        for (rows, cols) in shapes(rng) {
            let (a, b) = (random_block(rows, cols, rng), random_block(rows, cols, rng));
            let tape = Tape::default();
            let output = formula(tape.parameter(&a), tape.parameter(&b));
            for ((&got, a), b) in output.values().iter().zip(flat(&a)).zip(flat(&b)) {
                assert!((f64::from(got) - definition(a.into(), b.into())).abs() < 1e-5, "{name}");
            }
            check(name, &[&a, &b], rng, |t| formula(t.parameter(&a), t.parameter(&b)));
        }
    }
}

#[test]
fn operations_on_rows_and_columns() {
    let rng = &mut Rng::seed_from_u64(2);
    for (rows, cols) in shapes(rng) {
        let (a, b) = (random_block(rows, cols, rng), random_block(rows, cols, rng));
        for &(name, formula) in SHAPED {
            check(name, &[&a, &b], rng, |t| formula(t.parameter(&a), t.parameter(&b)));
        }
        let row = random_block(1, cols, rng);
        check("repeat_rows", &[&row], rng, |t| t.parameter(&row).repeat_rows(rows));
    }
}

#[test]
fn operations_across_rows() {
    let rng = &mut Rng::seed_from_u64(7);
    for (rows, cols) in [(1, 1), (3, 20), (18, 5)] {
        let (a, b) = (random_block(rows, cols, rng), random_block(rows + 2, cols, rng));
        check("dot_rows", &[&a, &b], rng, |tape| tape.parameter(&a).dot_rows(tape.parameter(&b)));
        check("pick_rows", &[&b], rng, |tape| tape.parameter(&b).pick_rows([2, 0, 2].into_iter()));
    }
}

#[test]
fn values_of_operations_on_rows_and_columns() {
    let tape = Tape::default();
    let x = tape.constant(&[1.0, 3.0, 3.0, -1e30, 0.0, 0.0], 3);
    assert_eq!(*x.argmax().values(), [1.0, 1.0]);
    assert_eq!(*x.max_cols().values(), [3.0, 0.0]);
    assert_eq!(*x.cols(1..3).sum_cols().values(), [6.0, 0.0]);
    assert_eq!(*x.cols(2..3).concat(x.cols(0..2)).values(), [3.0, 1.0, 3.0, 0.0, -1e30, 0.0]);
    assert_eq!(*x.cols(1..3).mean().repeat_rows(2).values(), [1.5, 1.5]);
    let want = [0.063379, 0.468311, 0.468311, 0.0, 0.5, 0.5];
    for (got, want) in x.log_softmax().exp().values().iter().zip(want) {
        assert!((got - want).abs() < 1e-6);
    }
}

#[test]
fn dense_stacks() {
    let rng = &mut Rng::seed_from_u64(3);
    for case in 0..40 {
        let layers = 2 + case % 3;
        let mut widths: Vec<usize> = (0..layers).map(|_| rng.random_range(1..80)).collect();
        if case % 4 < 2 {
            (widths[0], widths[layers - 1]) = (rng.random_range(1..7), rng.random_range(1..7));
        }
        let activation = [Activation::Tanh, Activation::Relu][case % 2];
        let stack = Stack::new(&widths, activation, Init::Uniform, rng);
        let input = random_block(rng.random_range(1..24), widths[0], rng);
        // Used twice, so that parameter and input gradients must both accumulate.
        check(&format!("{activation:?} {widths:?}"), &[stack.block(), &input], rng, |tape| {
            let x = tape.parameter(&input);
            stack.forward(x) + stack.forward(x * 0.5)
        });
    }
}

#[test]
fn no_gradient_passes_a_detached_value() {
    let x = Block::filled("x", 1, 1, 3.0);
    let tape = Tape::default();
    let mut gradients = Gradients::new([&x]);
    (tape.parameter(&x) * tape.parameter(&x).detach()).backward(&mut gradients);
    gradients.update(|_, _, gradient| assert_eq!(gradient, [3.0]));
}

#[test]
#[should_panic(expected = "shape mismatch: [1, 2] against [2, 1]")]
fn shapes_do_not_broadcast() {
    let tape = Tape::default();
    let _ = tape.constant(&[1.0, 2.0], 1) + tape.constant(&[1.0, 2.0], 2);
}

#[test]
fn threads_change_no_bit() {
    for (widths, rows) in
        [([23, 256, 256, 6], 256), ([40, 420, 390, 3], 131), ([900, 300, 9, 2], 5)]
    {
        let trained = [1, 2, 3].map(|threads| {
            let rng = &mut Rng::seed_from_u64(4);
            let stack = Stack::new(&widths, Activation::Relu, Init::Uniform, rng);
            let input = random_block(rows, widths[0], rng);
            let mut optimizer = Optimizer::new(Rule::adam(1e-8), [stack.block()]);
            let mut tape = Tape::with_threads(threads);
            for _ in 0..3 {
                let loss = stack.forward(tape.cleared().parameter(&input)).square().mean();
                optimizer.minimize(loss, 1e-3, None).unwrap();
            }
            flat(stack.block())
        });
        assert!(trained[0] == trained[1] && trained[0] == trained[2], "{widths:?}");
    }
}

#[test]
fn a_stack_that_is_begun_once_and_completed_often_gives_the_same_outputs() {
    let rng = &mut Rng::seed_from_u64(0);
    for (widths, threads) in [(&[7, 1][..], 1), (&[7, 20, 9, 2], 1), (&[7, 200, 200, 1], 3)] {
        for activation in [Activation::Relu, Activation::Tanh] {
            let (stack, tape) =
                (Stack::new(widths, activation, Init::Uniform, rng), Tape::with_threads(threads));
            let [start, rest] = [(37, 5), (37 * 25, 2)]
                .map(|(rows, cols)| tape.parameter(&random_block(rows, cols, rng)));
            let whole = stack.forward(start.repeat_each(25).concat(rest));
            let error = (stack.complete(stack.begin(start), rest) - whole).abs();
            assert!(error.values().iter().all(|&error| error < 1e-5), "{widths:?}");
        }
    }
}

#[test]
fn a_large_layer_gives_a_few_rows_what_it_gives_them_among_many() {
    let (rng, tape) = (&mut Rng::seed_from_u64(0), Tape::default());
    let stack = Stack::new(&[900, 300, 2], Activation::Tanh, Init::Uniform, rng);
    let input = tape.parameter(&random_block(40, 900, rng)).relu();
    let error = stack.forward(input.pick_rows(0..5)) - stack.forward(input).pick_rows(0..5);
    assert!(error.values().iter().all(|error| error.abs() < 1e-5));
}

#[test]
fn groups_lie_side_by_side() {
    let tape = Tape::default();
    let x = tape.constant(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], 4);
    assert_eq!(*x.mean_of_groups(2).values(), [2.0, 3.0, 6.0, 7.0]);
    assert_eq!(*x.pick_group(tape.constant(&[1.0, 0.0], 1), 2).values(), [3.0, 4.0, 5.0, 6.0]);
    let repeated = x.cols(0..2).repeat_each(2);
    assert_eq!(repeated.shape(), [4, 2]);
    assert_eq!(*repeated.values(), [1.0, 2.0, 1.0, 2.0, 5.0, 6.0, 5.0, 6.0]);
}

#[test]
fn noisy_stacks_have_gradients_and_noise_of_the_stated_size() {
    let rng = &mut Rng::seed_from_u64(5);
    let (stack, x) =
        (Stack::new(&[3, 9, 2], Activation::Tanh, Init::Noisy, rng), random_block(4, 3, rng));
    check("noisy", &[stack.block(), &x], rng, |tape| {
        stack.forward_in(Mode::Inference, tape.parameter(&x), Some(&mut Rng::seed_from_u64(0)))
    });

    // Each f(e) has the variance E|e| = sqrt(2 / pi), and sigma is 0.5 / sqrt(4).
    let (layer, tape) = (Stack::new(&[4, 1], Activation::Relu, Init::Noisy, rng), Tape::default());
    let ones = tape.constant(&[1.0; 4], 4);
    let mean = layer.forward(ones).item();
    let squares = (0..20_000)
        .map(|_| (layer.forward_in(Mode::Inference, ones, Some(rng)).item() - mean).powi(2));
    let (variance, of_f) = (squares.sum::<f32>() / 20_000.0, std::f32::consts::FRAC_2_PI.sqrt());
    assert!((variance / (0.0625 * of_f * (4.0 * of_f + 1.0)) - 1.0).abs() < 0.06, "{variance}");
}

#[test]
fn units_that_are_off_for_a_whole_batch_leave_the_gradient_that_its_rows_add_up_to() {
    let rng = &mut Rng::seed_from_u64(9);
    for widths in [[3, 64, 64, 32, 2], [5, 20, 35, 70, 1], [4, 256, 200, 128, 3]] {
        let (stack, rows) = (Stack::new(&widths, Activation::Relu, Init::Uniform, rng), 130);
        stack.block().update(|name, _, values| {
            if ["1.bias", "2.bias"].contains(&name) {
                values.iter_mut().step_by(3).for_each(|bias| *bias = -100.0);
            }
        });
        let inputs = flat(&random_block(rows, widths[0], rng));
        let gradient = |rows: usize, threads| {
            let (mut gradients, mut all) = (Gradients::new([stack.block()]), Vec::new());
            for batch in inputs.chunks(rows * widths[0]) {
                let tape = Tape::with_threads(threads);
                stack
                    .forward(tape.constant(batch, widths[0]))
                    .square()
                    .sum()
                    .backward(&mut gradients);
            }
            gradients.update(|_, _, values| all.extend_from_slice(values));
            all
        };
        let (whole, by_rows) = (gradient(rows, 1), gradient(1, 1));
        assert!(whole.iter().zip(by_rows).all(|(a, b)| (a - b).abs() < 1e-5 * (1.0 + b.abs())));
        assert!(whole == gradient(rows, 3));
    }
}

/// One of each layer, with `activation` and `width` units.
fn every_layer(activation: Activation, width: usize) -> [Layer; 11] {
    use Layer::{BatchNorm, Dense, Dropout, LayerNorm, Residual};
    let (then, batch) =
        (Layer::Activation(activation), BatchNorm { momentum: 0.1, epsilon: Layer::EPSILON });
    let dense = Dense(width);
    [dense, batch, then, dense, LayerNorm, then, Dropout(0.3), dense, Residual(5), then, Dense(2)]
}

#[test]
fn every_layer_has_its_gradient_in_each_mode_and_under_noise() {
    let rng = &mut Rng::seed_from_u64(1);
    for mode in [Mode::Training, Mode::Target, Mode::Inference] {
        for (activation, init) in
            [(Activation::Tanh, Init::Noisy), (Activation::Silu, Init::Uniform)]
        {
            let (stack, x) =
                (Stack::of(3, &every_layer(activation, 7), init, rng), random_block(6, 3, rng));
            // Running statistics change what inference gives, and yet are not learned.
            let blocks = if mode != Mode::Inference { vec![stack.block(), &x] } else { vec![&x] };
            check("every layer", &blocks, rng, |tape| {
                stack.forward_in(mode, tape.parameter(&x), Some(&mut Rng::seed_from_u64(0)))
            });
        }
    }
}

#[test]
fn threads_change_no_bit_of_twins_with_every_layer() {
    let trained = [1, 2, 5].map(|threads| {
        let rng = &mut Rng::seed_from_u64(4);
        let twins =
            [(); 2].map(|()| Stack::of(9, &every_layer(Activation::Relu, 128), Init::Uniform, rng));
        let (input, mut tape) = (random_block(200, 9, rng), Tape::with_threads(threads));
        let blocks = [twins[0].block(), twins[1].block(), &input];
        let mut optimizer = Optimizer::new(Rule::adam(1e-8), blocks).with_weight_decay(0.1);
        for _ in 0..3 {
            let [first, second] = Stack::forward_each_in(
                Mode::Training,
                &twins,
                tape.cleared().parameter(&input),
                rng,
            );
            optimizer.minimize((first - second).square().mean(), 1e-3, None).unwrap();
        }
        blocks.map(flat)
    });
    assert!(trained[0] == trained[1] && trained[0] == trained[2]);
}

#[test]
fn a_stack_with_every_layer_can_be_begun_and_completed() {
    let (rng, tape) = (&mut Rng::seed_from_u64(0), Tape::default());
    let stack = Stack::of(7, &every_layer(Activation::Gelu, 20), Init::Uniform, rng);
    let [start, rest] =
        [(37, 5), (37 * 25, 2)].map(|(rows, cols)| tape.parameter(&random_block(rows, cols, rng)));
    let whole = stack.forward(start.repeat_each(25).concat(rest));
    let error = (stack.complete(stack.begin(start), rest) - whole).abs();
    assert!(error.values().iter().all(|&error| error < 1e-5));
}
