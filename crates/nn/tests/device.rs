//! The GPU against the CPU, which `gradients.rs` and `layers.rs` check against independent references.

mod drawn;

use drawn::Case;
use kestrel_nn::{
    Activation, Block, Conv, Device, Filter, Gradients, Init, Layer, Mode, Optimizer, Pixels, Rule,
    Stack, Tape, Var, Window,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

fn gpu() -> Option<Device> {
    match Device::gpu() {
        Err(error) if std::env::var_os("CI").is_none() => {
            eprintln!("skipped: {error}; Debian's mesa-vulkan-drivers has one in software");
            None
        }
        opened => Some(opened.unwrap()),
    }
}

fn tape_on(device: Option<&Device>) -> Tape {
    let mut tape = Tape::default();
    tape.place_on(device, 1);
    tape
}

fn noise(len: usize, seed: u64) -> Vec<f32> {
    let rng = &mut Rng::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn stack(widths: &[usize], activation: Activation, seed: u64) -> Stack {
    Stack::new(widths, activation, Init::Uniform, &mut Rng::seed_from_u64(seed))
}

fn weights(block: &Block) -> Vec<Vec<f32>> {
    let mut all = Vec::new();
    block.update(|_, _, values| all.push(values.to_vec()));
    all
}

/// The distance between two tensors, as a share of the second one's norm.
fn distance(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    let apart: f32 = ours.iter().zip(theirs).map(|(a, b)| (a - b).powi(2)).sum();
    (apart / theirs.iter().map(|x| x * x).sum::<f32>().max(1e-30)).sqrt()
}

#[track_caller]
fn assert_close(what: &str, ours: &[Vec<f32>], theirs: &[Vec<f32>], tolerance: f32) {
    assert_eq!(ours.len(), theirs.len());
    for (i, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        let distance = distance(ours, theirs);
        assert!(distance < tolerance, "{what} {i} is {distance} off");
    }
}

trait Network {
    fn blocks(&self) -> Vec<&Block>;
    fn forward<'t>(&self, tape: &'t Tape) -> Var<'t>;
}

fn loss(y: Var) -> Var {
    let [rows, cols] = y.shape();
    (y - y.tape().constant(&noise(rows * cols, 9), cols)).square().mean()
}

/// What a network gives, and then its gradients.
fn passes(network: impl Network, device: Option<&Device>) -> Vec<Vec<f32>> {
    let tape = tape_on(device);
    let (y, mut wanted) = (network.forward(&tape), Gradients::new(network.blocks()));
    loss(y).backward(&mut wanted);
    let mut all = vec![y.values().to_vec()];
    wanted.update(|_, _, gradient| all.push(gradient.to_vec()));
    all
}

/// The norms of ten steps of each rule, and how far they move each tensor.
fn moves<N: Network>(make: impl Fn() -> N, device: Option<&Device>) -> Vec<Vec<f32>> {
    let (tape, mut moves) = (&mut tape_on(device), Vec::new());
    let rules = [(Rule::adam(1e-5), None), (Rule::RmsProp { epsilon: 1e-4 }, Some(0.01))];
    for (rule, max_grad_norm) in rules {
        let network = make();
        let all = || network.blocks().into_iter().flat_map(weights).collect::<Vec<_>>();
        let (before, mut optimizer) = (all(), Optimizer::new(rule, network.blocks()));
        let step = |_| {
            let loss = loss(network.forward(tape.cleared()));
            optimizer.minimize(loss, 1e-4, max_grad_norm).unwrap().grad_norm
        };
        moves.push((0..10).map(step).collect());
        let moved =
            |(new, old): (Vec<f32>, Vec<f32>)| new.iter().zip(old).map(|(a, b)| a - b).collect();
        moves.extend(all().into_iter().zip(before).map(moved));
    }
    moves
}

#[track_caller]
fn assert_passes_agree<N: Network>(make: impl Fn() -> N) {
    let Some(device) = gpu() else { return };
    let (ours, theirs) = (passes(make(), Some(&device)), passes(make(), None));
    assert!(device.is_used() && device.check().is_ok(), "{:?}", device.check());
    assert_close("output", &ours[..1], &theirs[..1], 1e-5);
    assert_close("gradient", &ours[1..], &theirs[1..], 2e-4);
}

#[track_caller]
fn assert_agrees<N: Network>(make: impl Fn() -> N) {
    assert_passes_agree(&make);
    let Some(device) = gpu() else { return };
    // A ReLU that rounding tips the other way changes a few steps outright.
    assert_close("move", &moves(&make, Some(&device)), &moves(&make, None), 1e-2);
    device.check().unwrap();
}

/// Twins on a learned input, the first of which is used twice.
struct Twins {
    input: Block,
    stacks: [Stack; 2],
}

impl Twins {
    fn new(activation: Activation) -> Self {
        let input = Block::filled("input", 9, 21, 0.0);
        input.update(|_, _, values| values.copy_from_slice(&noise(9 * 21, 0)));
        Self { input, stacks: [1, 2].map(|seed| stack(&[21, 403, 333, 3], activation, seed)) }
    }
}

impl Network for Twins {
    fn blocks(&self) -> Vec<&Block> {
        vec![&self.input, self.stacks[0].block(), self.stacks[1].block()]
    }

    fn forward<'t>(&self, tape: &'t Tape) -> Var<'t> {
        let x = tape.parameter(&self.input);
        let [first, second] = Stack::forward_each(&self.stacks, x);
        first.concat(second) + self.stacks[0].forward(x.square()).tile(2)
    }
}

struct Cnn {
    conv: Conv,
    dense: Stack,
    head: Stack,
    rows: usize,
    is_float: bool,
}

impl Cnn {
    fn new(image: [usize; 3], layers: &[[usize; 3]], rows: usize) -> Self {
        let filter = |&[channels, kernel, stride]: &[usize; 3]| Filter { channels, kernel, stride };
        let filters: Vec<_> = layers.iter().map(filter).collect();
        let conv = Conv::new(image, &filters, Init::Uniform, &mut Rng::seed_from_u64(3))
            .reading(&Pixels::between([0.0, 255.0], image[2], false).into());
        let dense = stack(&[conv.outputs(), 20], Activation::Relu, 4);
        Self { conv, dense, head: stack(&[20, 8, 2], Activation::Tanh, 5), rows, is_float: false }
    }
}

impl Network for Cnn {
    fn blocks(&self) -> Vec<&Block> {
        vec![self.conv.block(), self.dense.block(), self.head.block()]
    }

    fn forward<'t>(&self, tape: &'t Tape) -> Var<'t> {
        let fill = |images: &mut [u8]| {
            Rng::seed_from_u64(6).fill(images);
            let floats = images.as_chunks_mut::<4>().0.iter_mut().filter(|_| self.is_float);
            floats.for_each(|pixel| *pixel = f32::from(pixel[0]).to_ne_bytes());
        };
        self.head.forward(self.conv.forward_through(&self.dense, tape, self.rows, fill))
    }
}

#[test]
fn wide_stacks_with_relu() {
    assert_agrees(|| Twins::new(Activation::Relu));
}

#[test]
fn wide_stacks_with_tanh() {
    assert_agrees(|| Twins::new(Activation::Tanh));
}

#[test]
fn the_nature_cnn() {
    assert_agrees(|| Cnn::new([84, 84, 4], &[[32, 8, 4], [64, 4, 2], [64, 3, 1]], 2));
}

#[test]
fn planes_with_ranges_of_their_own_in_bytes_and_in_floats() {
    for is_float in [false, true] {
        let planes = vec![[100.0, 0.02], [0.0, 0.0], [-5.0, 0.004]];
        let pixels = Pixels { is_float, planes, clip: 1.5 }.into();
        assert_passes_agree(|| {
            let cnn = Cnn::new([13, 15, 3], &[[3, 8, 4]], 3);
            Cnn { conv: cnn.conv.reading(&pixels), is_float, ..cnn }
        });
    }
}

/// The bytes fill no whole word, strides leave pixels over, and one skips pixels altogether.
#[test]
fn convolutions_of_awkward_shapes() {
    assert_agrees(|| Cnn::new([29, 23, 3], &[[5, 2, 1], [7, 3, 2], [6, 2, 3], [3, 1, 1]], 7));
}

/// Patches start a whole vector apart, but the lines of the image do not.
#[test]
fn lines_that_are_no_whole_number_of_vectors() {
    for (image, layers) in [
        ([42, 42, 1], &[[8, 8, 4], [4, 4, 2]][..]),
        ([13, 15, 3], &[[3, 8, 4]]),
        ([9, 11, 1], &[[1, 4, 2], [2, 2, 2]]),
    ] {
        assert_passes_agree(|| Cnn::new(image, layers, 3));
    }
}

#[test]
fn convolutions_of_random_shapes() {
    let rng = &mut Rng::seed_from_u64(0);
    for _ in 0..20 {
        let mut up_to = |most: usize| rng.random_range(1..=most);
        let layers = [[up_to(8), up_to(8), up_to(4)], [2 + up_to(6), up_to(4), up_to(3)]];
        let least = layers[0][1] + layers[0][2] * (layers[1][1] - 1) - 1;
        let (image, rows) = ([least + up_to(20), least + up_to(20), up_to(4)], up_to(5));
        println!("{rows} of {image:?} through {layers:?}");
        assert_passes_agree(|| Cnn::new(image, &layers, rows));
    }
}

#[test]
fn a_batch_whose_patches_exceed_one_tensor() {
    assert_passes_agree(|| Cnn::new([64, 64, 1], &[[1, 32, 1]], 67));
}

#[test]
fn targets_and_moments_cross_in_both_directions() {
    let Some(device) = gpu() else { return };
    let run = |device: Option<&Device>, looks: bool| {
        let (twins, tape) = (Twins::new(Activation::Tanh), &mut tape_on(device));
        let (online, target) = (&twins.stacks[0], twins.stacks[1].duplicate());
        let mut optimizer = Optimizer::new(Rule::adam(1e-5), [online.block()]);
        for step in 0..6 {
            let x = tape.cleared().parameter(&twins.input);
            let loss = (online.forward(x) - target.forward(x) - 1.0).square().mean();
            optimizer.minimize(loss, 1e-3, None).unwrap();
            target.block().move_toward(online.block(), if step == 1 { 1.0 } else { 0.3 });
            if step == 3 {
                online.block().update(|_, _, values| values.iter_mut().for_each(|x| *x *= 0.5));
                optimizer.update_moments(|_, _, values| values.iter_mut().for_each(|x| *x *= 2.0));
            } else if looks {
                drop([online.block(), target.block()].map(weights));
                optimizer.update_moments(|_, _, _| {});
            }
        }
        let mut all = [weights(online.block()), weights(&target.block().duplicate())].concat();
        optimizer.update_moments(|_, _, values| all.push(values.to_vec()));
        all
    };
    let ours = run(Some(&device), false);
    assert_close("tensor", &ours, &run(None, false), 1e-3);
    assert!(ours == run(Some(&device), true), "looking at the weights changed them");
}

#[test]
fn inputs_that_begin_alike() {
    let Some(device) = gpu() else { return };
    let [ours, theirs] = [Some(&device), None].map(|device| {
        let (critic, tape) = (stack(&[21, 403, 333, 3], Activation::Relu, 1), tape_on(device));
        let begun = critic.begin(tape.constant(&noise(3 * 19, 2), 19));
        vec![critic.complete(begun, tape.constant(&noise(9 * 2, 3), 2)).values().to_vec()]
    });
    assert!(device.is_used());
    assert_close("output", &ours, &theirs, 1e-5);
}

#[test]
fn small_or_noisy_stacks_and_few_rows_stay_on_the_cpu() {
    let Some(device) = gpu() else { return };
    let (mut tape, rng) = (Tape::default(), &mut Rng::seed_from_u64(0));
    tape.place_on(Some(&device), 9);
    let (x, wide) = (tape.constant(&noise(9 * 21, 0), 21), [21, 403, 333, 3]);
    stack(&[21, 256, 256, 3], Activation::Relu, 0).forward(x);
    Stack::new(&wide, Activation::Relu, Init::Noisy, rng).forward(x);
    stack(&wide, Activation::Relu, 0).forward(x.pick_rows(0..8));
    Cnn::new([5, 5, 1], &[[2, 3, 1]], 8).forward(&tape);
    assert!(!device.is_used());
    stack(&wide, Activation::Relu, 0).forward(x);
    assert!(device.is_used());
}

/// One of each layer, wide enough for the GPU, on a learned input.
struct EveryLayer {
    input: Block,
    stack: Stack,
    mode: Mode,
}

impl EveryLayer {
    fn new(mode: Mode) -> Self {
        use Activation::{Elu, Gelu, LeakyRelu, Relu, Silu, Tanh};
        use Layer::{BatchNorm, Dense, Dropout, LayerNorm, Residual};
        // No bias comes right before batch norm, since its gradient would be only rounding.
        let then = Layer::Activation;
        let layers = [
            &[
                Dense(370),
                then(Silu),
                BatchNorm { momentum: 0.3, epsilon: Layer::EPSILON },
                then(Relu),
            ][..],
            &[Dense(370), LayerNorm, then(Tanh), Dropout(0.2), then(Gelu), Residual(5)],
            &[then(LeakyRelu), Dense(3), then(Elu)],
        ];
        let stack = Stack::of(21, &layers.concat(), Init::Uniform, &mut Rng::seed_from_u64(1));
        Self { input: Twins::new(Relu).input, stack, mode }
    }
}

impl Network for EveryLayer {
    fn blocks(&self) -> Vec<&Block> {
        vec![&self.input, self.stack.block()]
    }

    fn forward<'t>(&self, tape: &'t Tape) -> Var<'t> {
        self.stack.forward_in(
            self.mode,
            tape.parameter(&self.input),
            Some(&mut Rng::seed_from_u64(2)),
        )
    }
}

#[test]
fn every_layer_in_each_mode() {
    for mode in [Mode::Training, Mode::Renormalizing, Mode::Target, Mode::Inference] {
        assert_passes_agree(|| EveryLayer::new(mode));
    }
}

#[test]
fn running_statistics_weight_decay_and_betas() {
    let Some(device) = gpu() else { return };
    let [ours, theirs] = [Some(&device), None].map(|device| {
        let (network, tape) = (EveryLayer::new(Mode::Training), &mut tape_on(device));
        let rule = Rule::Adam { betas: [0.5, 0.8], epsilon: 1e-2 };
        let mut optimizer = Optimizer::new(rule, network.blocks()).with_weight_decay(5.0);
        for _ in 0..3 {
            optimizer.minimize(loss(network.forward(tape.cleared())), 0.01, None).unwrap();
        }
        weights(network.stack.block())
    });
    device.check().unwrap();
    assert_close("tensor", &ours, &theirs, 1e-3);
}

/// Layers on a learned input, and then a convolution, for which they all go to the device.
struct OnGrid {
    input: Block,
    stack: Stack,
}

impl OnGrid {
    fn new(Case { grid, rows, layers, .. }: &Case) -> Self {
        let window = Window { kernel: [1; 2], stride: [1; 2], padding: [0; 2], dilation: [1; 2] };
        let layers = [layers, &[Layer::Conv(2, window)][..]].concat();
        let stack = Stack::on(*grid, &layers, Init::Uniform, &mut Rng::seed_from_u64(1));
        let input = Block::filled("input", *rows, stack.inputs(), 0.0);
        input.update(|_, _, values| values.copy_from_slice(&noise(values.len(), 0)));
        Self { input, stack }
    }
}

impl Network for OnGrid {
    fn blocks(&self) -> Vec<&Block> {
        vec![&self.input, self.stack.block()]
    }

    fn forward<'t>(&self, tape: &'t Tape) -> Var<'t> {
        self.stack.forward_in(Mode::Training, tape.parameter(&self.input), None::<&mut Rng>)
    }
}

/// Each new shape takes a software adapter a second or so, so these are a few of the cases.
#[test]
fn layers_on_grids() {
    let all = Case::all();
    for case in [0, 2, 3, 5, 8, 9, 10, 17, 85, 86, 87].map(|place| &all[place]) {
        assert_passes_agree(|| OnGrid::new(case));
    }
}
